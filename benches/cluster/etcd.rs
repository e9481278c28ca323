//! Writes objects straight to etcd, from where the API server sends its usual
//! events. Its own write path is too slow to share a core with what is measured.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::client;

pub struct Etcd(BufReader<TcpStream>);

impl Etcd {
    pub fn connect() -> Self {
        Self(BufReader::new(client::connect(
            ([127, 0, 0, 1], 2379).into(),
        )))
    }

    /// `folder` is the one below `/registry`.
    pub fn put(&mut self, folder: &str, object: &Value) {
        self.put_all(folder, [object.clone()]);
    }

    /// At most 128, in one transaction.
    pub fn put_all(&mut self, folder: &str, objects: impl IntoIterator<Item = Value>) {
        let put = |object: Value| {
            let id = ["namespace", "name"].map(|field| object["metadata"][field].as_str());
            let id = Vec::from_iter(id.into_iter().flatten()).join("/");
            let [key, value] = [format!("/registry/{folder}/{id}"), object.to_string()]
                .map(|text| BASE64_STANDARD.encode(text));
            json!({"requestPut": {"key": key, "value": value}})
        };
        let body = json!({"success": Value::from_iter(objects.into_iter().map(put))}).to_string();
        let request = format!(
            "POST /v3/kv/txn HTTP/1.1\r\nhost: etcd\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        self.0.get_mut().write_all(request.as_bytes()).unwrap();
        let lines = self.0.by_ref().lines().map(Result::unwrap);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        assert!(head[0].ends_with("200 OK"), "{head:?}");
        match (head.iter()).find_map(|line| line.strip_prefix("Content-Length: ")) {
            Some(len) => self
                .0
                .read_exact(&mut vec![0; len.parse().unwrap()])
                .unwrap(),
            // In chunks, whose JSON has no empty line.
            None => {
                let lines = self.0.by_ref().lines().map(Result::unwrap);
                lines.take_while(|line| !line.is_empty()).for_each(drop);
            }
        }
    }
}
