//! DNS over QUIC (RFC 9250): one query on each stream.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use quinn::crypto::rustls::QuicServerConfig;
use quinn::{
    Connection, Endpoint, EndpointConfig, Incoming, RecvStream, SendStream, TokioRuntime,
    TransportConfig, VarInt,
};
use tokio::time::timeout;
use tokio_rustls::rustls;

use super::budget::{Charge, QUERY_TASK_SIZE};
use super::connections::{ConnectionSlot, Connections};
use super::respond::{Listener, Responder};
use crate::wire::{MAX_MESSAGE, Query, Transport, counted, split_counted};

/// A QUIC endpoint, which closes its connections when it is dropped.
struct QuicServer {
    endpoint: Endpoint,
    listener: Listener,
    responder: Arc<Responder>,
    /// Apart from TCP's table, since one forged packet is enough to begin a connection.
    connections: Arc<Connections>,
}

/// Sets up QUIC on a non-blocking socket. The returned future serves it until dropped.
pub fn listen(
    socket: UdpSocket,
    tls: Arc<rustls::ServerConfig>,
    responder: Arc<Responder>,
) -> io::Result<impl Future<Output = ()>> {
    let listener = Listener {
        transport: Transport::Quic,
        address: socket.local_addr()?,
    };
    let config = server_config(tls, responder.settings.transport.tcp_idle_timeout)?;
    let runtime = Arc::new(TokioRuntime);
    let server = QuicServer {
        endpoint: Endpoint::new(EndpointConfig::default(), Some(config), socket, runtime)?,
        listener,
        connections: Connections::new(MAX_CONNECTIONS, Arc::clone(&responder.metrics)),
        responder,
    };
    Ok(server.accept())
}

fn server_config(
    tls: Arc<rustls::ServerConfig>,
    idle_timeout: Duration,
) -> io::Result<quinn::ServerConfig> {
    let mut limits = TransportConfig::default();
    limits
        .max_idle_timeout(idle_timeout.try_into().ok())
        .max_concurrent_uni_streams(VarInt::from_u32(0))
        .receive_window(RECEIVE_WINDOW)
        .datagram_receive_buffer_size(None);

    let tls = QuicServerConfig::try_from(tls).map_err(io::Error::other)?;
    let mut config = quinn::ServerConfig::with_crypto(Arc::new(tls));
    config.transport_config(Arc::new(limits));
    Ok(config)
}

impl QuicServer {
    async fn accept(self) {
        while let Some(incoming) = self.endpoint.accept().await {
            // Once the table is half full, a client must first show that its address is
            // its own, so that forged packets cannot evict real connections.
            let is_crowded = self.endpoint.open_connections() > MAX_CONNECTIONS / 2;
            if is_crowded && !incoming.remote_address_validated() {
                let _ = incoming.retry();
                continue;
            }

            let slot = self.connections.admit(incoming.remote_address().ip());
            let responder = Arc::clone(&self.responder);
            tokio::spawn(serve_connection(incoming, slot, self.listener, responder));
        }
    }
}

impl Drop for QuicServer {
    /// The process that takes over cannot continue these connections, so their clients
    /// are told to connect again.
    fn drop(&mut self) {
        self.endpoint.close(DOQ_NO_ERROR, b"");
    }
}

async fn serve_connection(
    incoming: Incoming,
    slot: ConnectionSlot,
    listener: Listener,
    responder: Arc<Responder>,
) {
    let handshake = tokio::select! {
        handshake = incoming => handshake,
        () = slot.state.evicted() => return,
    };
    let Ok(connection) = handshake else {
        return;
    };
    // The handshake has proved this address. One that the client moves to is not proved.
    let client = connection.remote_address();

    loop {
        let streams = tokio::select! {
            streams = connection.accept_bi() => streams,
            () = slot.state.evicted() => return connection.close(DOQ_EXCESSIVE_LOAD, b""),
        };
        let Ok((send, receive)) = streams else {
            return;
        };

        slot.mark_active();
        let exchange = Exchange {
            connection: connection.clone(),
            send,
            receive,
            client,
            listener,
            responder: Arc::clone(&responder),
        };
        let charge = responder.budget.charge(&slot.state, QUERY_TASK_SIZE);
        let state = Arc::clone(&slot.state);
        let time_limit = responder.settings.transport.tcp_idle_timeout;
        responder.spawn(async move {
            let work = pin!(timeout(time_limit, exchange.run(charge)));
            state.until_evicted(work).await;
        });
    }
}

/// One stream, which carries a query and its reply.
struct Exchange {
    connection: Connection,
    send: SendStream,
    receive: RecvStream,
    client: SocketAddr,
    listener: Listener,
    responder: Arc<Responder>,
}

/// What a client must not send (RFC 9250, section 4.3.3). Each closes its connection,
/// and the text goes to the client as the reason.
#[derive(Debug, thiserror::Error)]
enum ProtocolError {
    #[error("a stream ended inside its message")]
    CutShort,
    #[error("a stream went on after its message")]
    MoreThanOneMessage,
    #[error("a message is no query")]
    NotAQuery,
    #[error("a message ID is not 0")]
    NonZeroId,
    #[error("a query has the edns-tcp-keepalive option")]
    TcpKeepalive,
}

impl Exchange {
    async fn run(mut self, charge: Charge) {
        if let Err(error) = self.answer(charge).await {
            let reason = error.to_string();
            self.connection.close(DOQ_PROTOCOL_ERROR, reason.as_bytes());
        }
    }

    /// `charge` is for the query, and then for its reply until the client has that.
    async fn answer(&mut self, mut charge: Charge) -> Result<(), ProtocolError> {
        let mut bytes = Vec::new();
        loop {
            match self.receive.read_chunk(MAX_STREAM_LEN, true).await {
                Ok(Some(chunk)) => bytes.extend_from_slice(&chunk.bytes),
                Ok(None) => break,
                // The client has cancelled this query, or the connection is gone.
                Err(_) => return Ok(()),
            }
            if bytes.len() > MAX_STREAM_LEN {
                return Err(ProtocolError::MoreThanOneMessage);
            }
            charge.set(QUERY_TASK_SIZE + bytes.capacity());
        }
        let packet = checked_message(&bytes)?;

        let reply = self.responder.reply_to(self.listener, self.client, packet);
        let reply = counted(&reply.await.ok_or(ProtocolError::NotAQuery)?);
        drop(bytes);

        // These fail only if the client has given up on the query.
        let _ = self.send.write_chunk(charge.attach_to(reply)).await;
        let _ = self.send.finish();
        Ok(())
    }
}

/// The one message among the bytes of a whole stream.
fn checked_message(bytes: &[u8]) -> Result<&[u8], ProtocolError> {
    let (packet, rest) = split_counted(bytes).ok_or(ProtocolError::CutShort)?;
    if !rest.is_empty() {
        return Err(ProtocolError::MoreThanOneMessage);
    }

    // A packet that is no query is left to the responder, which counts it.
    match Query::parse(packet) {
        Some(query) if query.id != 0 => Err(ProtocolError::NonZeroId),
        Some(query) if query.has_tcp_keepalive() => Err(ProtocolError::TcpKeepalive),
        _ => Ok(packet),
    }
}

const MAX_CONNECTIONS: usize = 1000;
/// The largest message, behind its length.
const MAX_STREAM_LEN: usize = size_of::<u16>() + MAX_MESSAGE;
/// Two of the largest messages.
const RECEIVE_WINDOW: VarInt = VarInt::from_u32(128 << 10);

// The error codes of RFC 9250, section 4.3.
const DOQ_NO_ERROR: VarInt = VarInt::from_u32(0);
const DOQ_PROTOCOL_ERROR: VarInt = VarInt::from_u32(2);
const DOQ_EXCESSIVE_LOAD: VarInt = VarInt::from_u32(4);
