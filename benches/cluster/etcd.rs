//! Writes objects straight to etcd, from where the API server sends its usual
//! events. Its own write path is too slow to share a core with what is measured.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::client;

/// A connection to etcd's JSON gateway.
pub struct Etcd(BufReader<TcpStream>);

impl Etcd {
    pub fn connect() -> Self {
        Self(BufReader::new(client::connect(
            ([127, 0, 0, 1], 2379).into(),
        )))
    }

    /// Writes one object. `folder` is the one below `/registry`.
    pub fn put(&mut self, folder: &str, object: &Value) {
        self.put_all(folder, [object.clone()]);
    }

    /// Writes at most 128 objects, in one transaction.
    pub fn put_all(&mut self, folder: &str, objects: impl IntoIterator<Item = Value>) {
        let puts = objects
            .into_iter()
            .map(|object| put_request(folder, &object));
        let body = json!({"success": Value::from_iter(puts)}).to_string();
        let request = format!(
            "POST /v3/kv/txn HTTP/1.1\r\nhost: etcd\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        self.0.get_mut().write_all(request.as_bytes()).unwrap();
        self.skip_response();
    }

    fn skip_response(&mut self) {
        let head = self.read_to_empty_line();
        assert!(head[0].ends_with("200 OK"), "{head:?}");

        let len = head
            .iter()
            .find_map(|line| line.strip_prefix("Content-Length: "));
        if let Some(len) = len {
            let mut body = vec![0; len.parse().unwrap()];
            self.0.read_exact(&mut body).unwrap();
        } else {
            // The body comes in chunks, and its JSON has no empty line.
            self.read_to_empty_line();
        }
    }

    fn read_to_empty_line(&mut self) -> Vec<String> {
        let lines = self.0.by_ref().lines().map(Result::unwrap);
        lines.take_while(|line| !line.is_empty()).collect()
    }
}

fn put_request(folder: &str, object: &Value) -> Value {
    let name = object["metadata"]["name"].as_str().unwrap();
    let key = match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("/registry/{folder}/{namespace}/{name}"),
        None => format!("/registry/{folder}/{name}"),
    };
    json!({"requestPut": {
        "key": BASE64_STANDARD.encode(key),
        "value": BASE64_STANDARD.encode(object.to_string()),
    }})
}
