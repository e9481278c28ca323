//! `/records`: every record, as a zone file, a hosts file or JSON.

use std::convert::Infallible;
use std::fmt::{self, Write};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::Admin;
use crate::answer::listing::{self, Listed};
use crate::mirror::Entries;
use crate::record::address;
use crate::snapshot::Snapshot;
use crate::wire::{NameRef, Type};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    pub ttl: u32,
    pub r#type: String,
    /// As a zone file writes it.
    pub data: String,
}

impl From<Listed> for Row {
    fn from(
        Listed {
            name,
            rtype,
            ttl,
            data,
        }: Listed,
    ) -> Self {
        let generic = || {
            data.iter()
                .fold(format!("\\# {} ", data.len()), |hex, byte| {
                    hex + &format!("{byte:02x}")
                })
        };
        Self {
            name: name.to_string(),
            ttl,
            r#type: rtype.to_string(),
            data: data_text(rtype, &data).unwrap_or_else(generic),
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} IN {} {}",
            self.name, self.ttl, self.r#type, self.data
        )
    }
}

pub(super) async fn get(State(admin): State<Arc<Admin>>, uri: Uri) -> Response {
    let format = super::parameters(&uri)
        .remove("format")
        .unwrap_or("zone".to_owned());
    let kind = match format.as_str() {
        "zone" | "hosts" => "text/plain; charset=utf-8",
        "json" => "application/json",
        _ => {
            return (
                StatusCode::BAD_REQUEST,
                "the format is zone, hosts or json\n",
            )
                .into_response();
        }
    };
    let Ok(turn) = Arc::clone(&admin.listings).try_acquire_owned() else {
        return (
            StatusCode::TOO_MANY_REQUESTS,
            "two listings are under way; try again\n",
        )
            .into_response();
    };
    let snapshot = admin.parts.current.load_full();
    if !snapshot.is_complete() {
        let text = "a source has not finished its first listing; see /ready\n";
        return (StatusCode::SERVICE_UNAVAILABLE, text).into_response();
    }
    // Streamed, since the text of a large cluster is larger than the server.
    let (sender, mut chunks) = mpsc::channel(1);
    tokio::task::spawn_blocking(move || {
        write(&snapshot, &format, |chunk| sender.blocking_send(chunk).ok());
        drop((snapshot, turn));
        crate::sys::release_free_memory();
    });
    let stream = futures::stream::poll_fn(move |cx| {
        chunks
            .poll_recv(cx)
            .map(|chunk| chunk.map(Ok::<_, Infallible>))
    });
    ([(header::CONTENT_TYPE, kind)], Body::from_stream(stream)).into_response()
}

pub(super) fn write(
    snapshot: &Snapshot,
    format: &str,
    mut send: impl FnMut(String) -> Option<()>,
) -> Option<()> {
    if format == "hosts" {
        let entries = Entries::chosen(snapshot, |_| true).render();
        return send(entries + "\n");
    }
    let is_json = format == "json";
    let mut chunk = if is_json { "[" } else { "" }.to_owned();
    for (index, row) in listing::everything(snapshot).map(Row::from).enumerate() {
        match is_json {
            true => write!(
                chunk,
                "{}\n{}",
                if index > 0 { "," } else { "" },
                serde_json::to_string(&row).ok()?
            ),
            false => writeln!(chunk, "{row}"),
        }
        .ok()?;
        if chunk.len() >= CHUNK_LEN {
            send(std::mem::take(&mut chunk))?;
        }
    }
    send(chunk + if is_json { "\n]\n" } else { "" })
}

/// Nothing for a type that has to be written as bytes (RFC 3597).
fn data_text(rtype: Type, mut data: &[u8]) -> Option<String> {
    // `n` is a name, a digit is a number of that many bytes, and `s` is all the strings.
    let layout = match rtype {
        Type::A | Type::AAAA => return address::from_data(data).map(|ip| ip.to_string()),
        Type::NS | Type::CNAME | Type::PTR => "n",
        Type::MX => "2n",
        Type::SRV => "222n",
        Type::SOA => "nn44444",
        Type::TXT => "s",
        _ => return None,
    };
    let mut fields = Vec::new();
    for field in layout.chars() {
        if let Some(len) = field.to_digit(10) {
            let bytes = data.split_off(..len as usize)?;
            fields.push(
                bytes
                    .iter()
                    .fold(0, |number, byte| number << 8 | u32::from(*byte))
                    .to_string(),
            );
        } else if field == 'n' {
            let name = NameRef::read(data)?;
            data = &data[name.bytes().len()..];
            fields.push(name.to_string());
        } else {
            while let Some(&len) = data.split_off_first() {
                fields.push(quoted(data.split_off(..usize::from(len))?));
            }
        }
    }
    (data.is_empty() && !fields.is_empty()).then(|| fields.join(" "))
}

fn quoted(bytes: &[u8]) -> String {
    let escaped = bytes.iter().map(|&byte| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03}"),
    });
    format!("\"{}\"", String::from_iter(escaped))
}

const CHUNK_LEN: usize = 32 << 10;
