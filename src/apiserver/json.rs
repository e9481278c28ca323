//! The API server's JSON framing: a list is one document, and a watch has an
//! event on each line.

use std::io::{self, ErrorKind};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use super::shapes::ListMetadata;

/// One page of a list.
#[derive(Deserialize)]
pub struct List {
    pub metadata: ListMetadata,
    pub items: Vec<Value>,
}

/// One event of a watch.
#[derive(Deserialize)]
pub struct JsonEvent {
    /// `ADDED`, `MODIFIED`, `DELETED`, `BOOKMARK` or `ERROR`.
    pub r#type: String,
    pub object: Value,
}

/// Reads the whole body as one document.
pub async fn read<T: DeserializeOwned>(body: impl AsyncBufRead + Unpin) -> io::Result<T> {
    let mut bytes = Vec::new();
    body.take(MAX_LEN).read_to_end(&mut bytes).await?;
    parse(&bytes)
}

/// The next event of a watch, or nothing at its clean end.
pub async fn read_event(body: impl AsyncBufRead + Unpin) -> io::Result<Option<JsonEvent>> {
    let mut line = Vec::new();
    body.take(MAX_LEN).read_until(b'\n', &mut line).await?;
    if line.is_empty() {
        return Ok(None);
    }
    parse(&line).map(Some)
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    serde_json::from_slice(bytes).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
}

/// Room for a page of the largest objects that etcd stores.
const MAX_LEN: u64 = 256 << 20;
