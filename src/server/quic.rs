//! DNS over QUIC (RFC 9250): one query on each stream.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;

use quinn::crypto::rustls::QuicServerConfig;
use quinn::{Endpoint, Incoming, RecvStream, SendStream, TransportConfig};
use tokio_rustls::rustls::ServerConfig;

use super::Responder;
use super::connections::{Connections, Ticket};
use super::tcp::split_message;
use crate::wire::{MAX_MESSAGE, Transport, counted};

pub fn listen(
    socket: UdpSocket,
    tls: Arc<ServerConfig>,
    responder: Arc<Responder>,
) -> io::Result<impl Future<Output = ()>> {
    let mut limits = TransportConfig::default();
    limits
        .max_idle_timeout(responder.config.tcp_idle_timeout.try_into().ok())
        .max_concurrent_uni_streams(0u8.into())
        .receive_window(RECEIVE_WINDOW.into())
        .datagram_receive_buffer_size(None);
    let tls = QuicServerConfig::try_from(tls).map_err(io::Error::other)?;
    let mut config = quinn::ServerConfig::with_crypto(Arc::new(tls));
    config.transport_config(Arc::new(limits));
    let runtime = Arc::new(quinn::TokioRuntime);
    let endpoint = Endpoint::new(
        quinn::EndpointConfig::default(),
        Some(config),
        socket,
        runtime,
    )?;
    // A table of their own, since a forged packet is enough to begin one.
    let connections = Connections::new(MAX_CONNECTIONS, Arc::clone(&responder.metrics));
    Ok(async move {
        let _closing = Closing(&endpoint);
        while let Some(incoming) = endpoint.accept().await {
            if endpoint.open_connections() > MAX_CONNECTIONS / 2
                && !incoming.remote_address_validated()
            {
                let _ = incoming.retry();
                continue;
            }
            let (responder, ticket) = (Arc::clone(&responder), connections.admit());
            tokio::spawn(async move { converse(incoming, &responder, &ticket).await });
        }
    })
}

/// Two processes cannot share QUIC's socket, so clients are told to connect again.
struct Closing<'e>(&'e Endpoint);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.close(0u8.into(), b"");
    }
}

async fn converse(incoming: Incoming, responder: &Arc<Responder>, ticket: &Ticket) -> Option<()> {
    let connection = tokio::select! {
        connected = incoming => connected.ok()?,
        () = ticket.evicted() => return None,
    };
    // The handshake has proved this address. One that it moves to is not yet proved.
    let client = connection.remote_address();
    loop {
        let (send, receive) = tokio::select! {
            streams = connection.accept_bi() => streams.ok()?,
            () = ticket.evicted() => break,
        };
        ticket.mark_active();
        let (own, patience) = (Arc::clone(responder), responder.config.tcp_idle_timeout);
        responder.spawn(async move {
            let _ = tokio::time::timeout(patience, exchange(send, receive, client, &own)).await;
        });
    }
    connection.close(EXCESSIVE_LOAD.into(), b"");
    None
}

async fn exchange(
    mut send: SendStream,
    mut receive: RecvStream,
    client: SocketAddr,
    responder: &Responder,
) -> Option<()> {
    let bytes = receive.read_to_end(2 + MAX_MESSAGE).await.ok()?;
    let (query, _) = split_message(&bytes)?;
    let reply = responder.reply_to(Transport::Quic, client, query).await?;
    send.write_all(&counted(&reply)).await.ok()?;
    send.finish().ok()
}

const MAX_CONNECTIONS: usize = 1000;
/// Two of the largest messages.
const RECEIVE_WINDOW: u32 = 128 << 10;
const EXCESSIVE_LOAD: u8 = 4;
