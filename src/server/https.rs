//! DNS over HTTPS (RFC 8484), on an HTTP/2 connection whose TLS handshake is done.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use http::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, StatusCode, Uri};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;

use super::accepted::Accepted;
use super::budget::{Charge, QUERY_TASK_SIZE};
use super::respond::{Listener, Responder};
use crate::wire::MAX_MESSAGE;

/// Answers each request on `stream` in a task of its own, until the client is done or
/// idle, or the server stops.
pub(super) async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    accepted: &Accepted,
) -> io::Result<()> {
    let responder = &accepted.responder;
    let handshake = h2::server::Builder::new()
        .max_concurrent_streams(MAX_STREAMS)
        .max_header_list_size(MAX_HEADER_LEN)
        .handshake(stream);
    let connection = responder.wait_for_client(handshake).await?;
    let mut connection = connection.map_err(io::Error::other)?;

    let mut is_stopping = false;
    loop {
        // While it waits for a request, `accept` also writes the replies to earlier ones.
        let next = tokio::select! {
            next = responder.wait_for_client(connection.accept()) => next?,
            () = accepted.stopping.cancelled(), if !is_stopping => {
                connection.graceful_shutdown();
                is_stopping = true;
                continue;
            }
        };
        let Some(next) = next else {
            return Ok(());
        };
        let (request, sender) = next.map_err(io::Error::other)?;

        accepted.slot.mark_active();
        let exchange = Exchange {
            responder: Arc::clone(responder),
            listener: accepted.listener,
            client: accepted.client,
            charge: accepted.charge(QUERY_TASK_SIZE + head_len(&request)),
        };
        let state = Arc::clone(&accepted.slot.state);
        responder.spawn(async move {
            let work = pin!(exchange.run(request, sender));
            state.until_evicted(work).await;
        });
    }
}

/// What the task of one request needs.
struct Exchange {
    responder: Arc<Responder>,
    listener: Listener,
    client: SocketAddr,
    /// For the request, and then for its reply.
    charge: Charge,
}

impl Exchange {
    async fn run(mut self, request: Request<RecvStream>, sender: SendResponse<Bytes>) {
        // Sending fails only if the client has given up on the request.
        let _ = match self.reply_to(request).await {
            Ok(reply) => send_reply(sender, self.charge.attach_to(reply)),
            Err(status) => send_status(sender, status),
        };
    }

    async fn reply_to(&mut self, request: Request<RecvStream>) -> Result<Vec<u8>, StatusCode> {
        let responder = &self.responder;
        let query = timeout(
            responder.settings.transport.tcp_idle_timeout,
            read_query(request, &mut self.charge),
        )
        .await
        .map_err(|_| StatusCode::REQUEST_TIMEOUT)??;
        let reply = responder.reply_to(self.listener, self.client, &query).await;
        reply.ok_or(StatusCode::BAD_REQUEST)
    }
}

/// The bytes of a request's URI and headers.
fn head_len(request: &Request<RecvStream>) -> usize {
    let target = request.uri().path_and_query();
    let target_len = target.map_or(0, |target| target.as_str().len());
    let headers = request.headers().iter();
    let header_lens = headers.map(|(name, value)| name.as_str().len() + value.len());
    target_len + header_lens.sum::<usize>()
}

async fn read_query(
    request: Request<RecvStream>,
    charge: &mut Charge,
) -> Result<Vec<u8>, StatusCode> {
    let (head, body) = request.into_parts();
    if head.uri.path() != PATH {
        return Err(StatusCode::NOT_FOUND);
    }

    let content_type = head.headers.get(CONTENT_TYPE);
    let has_dns_body = content_type.is_some_and(|kind| kind == MEDIA_TYPE);
    match head.method {
        Method::GET => query_in_uri(&head.uri).ok_or(StatusCode::BAD_REQUEST),
        Method::POST if has_dns_body => read_body(body, charge).await,
        Method::POST => Err(StatusCode::UNSUPPORTED_MEDIA_TYPE),
        _ => Err(StatusCode::METHOD_NOT_ALLOWED),
    }
}

fn query_in_uri(uri: &Uri) -> Option<Vec<u8>> {
    let mut parameters = uri.query()?.split('&');
    let encoded = parameters.find_map(|parameter| parameter.strip_prefix("dns="))?;
    BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()
}

async fn read_body(mut body: RecvStream, charge: &mut Charge) -> Result<Vec<u8>, StatusCode> {
    let charged_for_head = charge.bytes();
    let mut query = Vec::new();
    while let Some(chunk) = body.data().await {
        let chunk = chunk.map_err(|_| StatusCode::BAD_REQUEST)?;
        query.extend(&chunk);
        if query.len() > MAX_MESSAGE {
            return Err(StatusCode::PAYLOAD_TOO_LARGE);
        }
        charge.set(charged_for_head + query.capacity());

        // Let the client send as much again.
        let _ = body.flow_control().release_capacity(chunk.len());
    }
    Ok(query)
}

fn send_reply(mut sender: SendResponse<Bytes>, reply: Bytes) -> Result<(), h2::Error> {
    let mut head = response_head(StatusCode::OK);
    let headers = head.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
    headers.insert(CONTENT_LENGTH, reply.len().into());

    let mut body = sender.send_response(head, false)?;
    body.send_data(reply, true)
}

/// Sends a response that has no body.
fn send_status(mut sender: SendResponse<Bytes>, status: StatusCode) -> Result<(), h2::Error> {
    sender.send_response(response_head(status), true)?;
    Ok(())
}

fn response_head(status: StatusCode) -> Response<()> {
    let mut head = Response::new(());
    *head.status_mut() = status;
    // A reply may be for this client alone, so no HTTP cache may keep it.
    let no_store = HeaderValue::from_static("no-store");
    head.headers_mut().insert(CACHE_CONTROL, no_store);
    head
}

const PATH: &str = "/dns-query";
const MEDIA_TYPE: &str = "application/dns-message";
const MAX_STREAMS: u32 = 100;
const MAX_HEADER_LEN: u32 = 16 << 10;
