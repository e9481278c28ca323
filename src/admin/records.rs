//! `/records`: every record, as a zone file, a hosts file or JSON.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use super::http::parameters;
use super::row::Row;
use super::state::Admin;
use crate::answer::listing;
use crate::mirror::Entries;
use crate::snapshot::Snapshot;

/// The forms that `?format=` can ask for.
#[derive(Clone, Copy)]
pub(super) enum ListingFormat {
    Zone,
    Hosts,
    Json,
}

pub(super) async fn get(State(admin): State<Arc<Admin>>, uri: Uri) -> Response {
    let format = match parameters(&uri).get("format").map(String::as_str) {
        None | Some("zone") => ListingFormat::Zone,
        Some("hosts") => ListingFormat::Hosts,
        Some("json") => ListingFormat::Json,
        Some(_) => {
            let text = "the format is zone, hosts or json\n";
            return (StatusCode::BAD_REQUEST, text).into_response();
        }
    };
    let Ok(permit) = Arc::clone(&admin.listings).try_acquire_owned() else {
        let text = "two listings are under way; try again\n";
        return (StatusCode::TOO_MANY_REQUESTS, text).into_response();
    };
    let snapshot = admin.parts.current.load_full();
    if !snapshot.is_complete() {
        let text = "a source has not finished its first listing; see /ready\n";
        return (StatusCode::SERVICE_UNAVAILABLE, text).into_response();
    }

    let content_type = match format {
        ListingFormat::Zone | ListingFormat::Hosts => "text/plain; charset=utf-8",
        ListingFormat::Json => "application/json",
    };
    let body = streamed(snapshot, format, permit);
    ([(header::CONTENT_TYPE, content_type)], body).into_response()
}

/// Writes the listing on another thread, as fast as the client reads it. The whole
/// text of a large cluster would take more memory than the server does.
fn streamed(snapshot: Arc<Snapshot>, format: ListingFormat, permit: OwnedSemaphorePermit) -> Body {
    let (sender, mut chunks) = mpsc::channel(1);
    tokio::task::spawn_blocking(move || {
        write(&snapshot, format, |chunk| {
            sender.blocking_send(Ok::<_, Infallible>(chunk)).ok()
        });
        drop(snapshot);
        drop(permit);
        crate::sys::release_free_memory();
    });
    Body::from_stream(futures::stream::poll_fn(move |cx| chunks.poll_recv(cx)))
}

/// Passes the listing to `send` in chunks. It stops when `send` returns nothing.
pub(super) fn write(
    snapshot: &Snapshot,
    format: ListingFormat,
    mut send: impl FnMut(String) -> Option<()>,
) -> Option<()> {
    let rows = || listing::everything(snapshot).map(Row::from);
    match format {
        ListingFormat::Hosts => send(Entries::chosen(snapshot, |_| true).render() + "\n"),
        ListingFormat::Zone => send_in_chunks(rows().map(|row| format!("{row}\n")), &mut send),
        ListingFormat::Json => {
            let elements = rows().enumerate().map(|(index, row)| {
                let separator = if index == 0 { "" } else { "," };
                // A row has only strings and a number, so this cannot fail.
                let element = serde_json::to_string(&row).unwrap_or_default();
                format!("{separator}\n{element}")
            });
            send("[".to_owned())?;
            send_in_chunks(elements, &mut send)?;
            send("\n]\n".to_owned())
        }
    }
}

fn send_in_chunks(
    pieces: impl Iterator<Item = String>,
    send: &mut impl FnMut(String) -> Option<()>,
) -> Option<()> {
    let mut chunk = String::new();
    for piece in pieces {
        chunk += &piece;
        if chunk.len() >= CHUNK_LEN {
            send(std::mem::take(&mut chunk))?;
        }
    }
    send(chunk)
}

const CHUNK_LEN: usize = 32 << 10;
