//! DNS over HTTPS (RFC 8484), on a connection whose TLS handshake is done.

use std::net::SocketAddr;
use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use http::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE};
use http::{Method, Request, Response, StatusCode};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Responder;
use super::connections::Ticket;
use crate::wire::{MAX_MESSAGE, Transport};

pub(super) async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    client: SocketAddr,
    responder: &Arc<Responder>,
    ticket: &Ticket,
    stopping: &CancellationToken,
) -> Option<()> {
    let patience = responder.config.tcp_idle_timeout;
    let mut builder = h2::server::Builder::new();
    builder
        .max_concurrent_streams(MAX_STREAMS)
        .max_header_list_size(MAX_HEADER_LEN);
    let mut connection = responder
        .wait_for_client(builder.handshake(stream))
        .await
        .ok()?
        .ok()?;
    let mut is_stopping = false;
    loop {
        // Accepting also writes the replies of earlier requests.
        let (request, respond) = tokio::select! {
            accepted = responder.wait_for_client(connection.accept()) => accepted.ok()??.ok()?,
            () = stopping.cancelled(), if !is_stopping => {
                connection.graceful_shutdown();
                is_stopping = true;
                continue;
            }
        };
        ticket.mark_active();
        let own = Arc::clone(responder);
        responder.spawn(async move {
            let query = timeout(patience, read_query(request)).await;
            let reply = match query.unwrap_or(Err(StatusCode::REQUEST_TIMEOUT)) {
                Ok(query) => own
                    .reply_to(Transport::Https, client, &query)
                    .await
                    .ok_or(StatusCode::BAD_REQUEST),
                Err(status) => Err(status),
            };
            send(respond, reply);
        });
    }
}

async fn read_query(request: Request<RecvStream>) -> Result<Vec<u8>, StatusCode> {
    let (head, mut body) = request.into_parts();
    match head.method {
        _ if head.uri.path() != "/dns-query" => Err(StatusCode::NOT_FOUND),
        Method::GET => {
            let mut parameters = head.uri.query().unwrap_or_default().split('&');
            let encoded = parameters.find_map(|parameter| parameter.strip_prefix("dns="));
            let query = encoded.and_then(|text| BASE64_URL_SAFE_NO_PAD.decode(text).ok());
            query.ok_or(StatusCode::BAD_REQUEST)
        }
        Method::POST
            if head
                .headers
                .get(CONTENT_TYPE)
                .is_none_or(|kind| kind != MEDIA_TYPE) =>
        {
            Err(StatusCode::UNSUPPORTED_MEDIA_TYPE)
        }
        Method::POST => {
            let mut query = Vec::new();
            while let Some(chunk) = body.data().await {
                let chunk = chunk.map_err(|_| StatusCode::BAD_REQUEST)?;
                query.extend(&chunk);
                if query.len() > MAX_MESSAGE {
                    return Err(StatusCode::PAYLOAD_TOO_LARGE);
                }
                let _ = body.flow_control().release_capacity(chunk.len());
            }
            Ok(query)
        }
        _ => Err(StatusCode::METHOD_NOT_ALLOWED),
    }
}

fn send(mut respond: SendResponse<Bytes>, reply: Result<Vec<u8>, StatusCode>) -> Option<()> {
    // A reply may be for this client alone, so no HTTP cache may keep it.
    let head = Response::builder().header(CACHE_CONTROL, "no-store");
    let head = match &reply {
        Ok(reply) => head
            .header(CONTENT_TYPE, MEDIA_TYPE)
            .header(CONTENT_LENGTH, reply.len()),
        Err(status) => head.status(status),
    };
    let mut body = respond
        .send_response(head.body(()).ok()?, reply.is_err())
        .ok()?;
    body.send_data(reply.ok()?.into(), true).ok()
}

const MEDIA_TYPE: &str = "application/dns-message";
const MAX_STREAMS: u32 = 100;
const MAX_HEADER_LEN: u32 = 16 << 10;
