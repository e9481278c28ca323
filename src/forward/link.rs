//! One exchange with one upstream, over UDP, TCP or TLS.

use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, Interest};
use tokio::net::{TcpStream, UdpSocket};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::ClientConfig;
use tokio_rustls::rustls::pki_types::ServerName;

use super::key::{Bits, Key};
use crate::config::UpstreamAddress;
use crate::sys;
use crate::wire::{Message, NameRef, Rcode, Type};

pub struct Link {
    pub address: UpstreamAddress,
    tls: Option<Arc<ClientConfig>>,
    streams: Pool<Box<dyn Stream>>,
    /// Opening and closing one would be a fifth of the cost of a query.
    sockets: Pool<UdpSocket>,
}

/// Asks one server, with no cache, health or timeout.
pub struct Direct(Link);

impl Direct {
    pub fn new(address: UpstreamAddress) -> Self {
        Self(Link::new(address, None))
    }

    pub async fn ask(&self, name: NameRef<'_>, qtype: Type) -> io::Result<Message> {
        self.0
            .exchange(&Key::new(name, qtype, Bits::default()), false)
            .await
    }
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

impl Link {
    pub fn new(address: UpstreamAddress, tls: Option<Arc<ClientConfig>>) -> Self {
        Self {
            address,
            tls,
            streams: Pool::new(),
            sockets: Pool::new(),
        }
    }

    /// Has no timeout of its own.
    pub async fn exchange(&self, key: &Key, wants_tcp: bool) -> io::Result<Message> {
        match self.send(key, wants_tcp, true).await? {
            // This is how a server from before EDNS says so (RFC 6891, section 7).
            reply if reply.rcode() == Rcode::FORMERR => self.send(key, wants_tcp, false).await,
            reply => Ok(reply),
        }
    }

    async fn send(&self, key: &Key, wants_tcp: bool, with_edns: bool) -> io::Result<Message> {
        let framed = key.framed_query(with_edns);
        if !wants_tcp
            && !self.address.is_stream
            && let Some(whole) = self.over_udp(key, &framed[2..]).await?
        {
            return Ok(whole);
        }
        // The upstream may close an idle connection just as it is used again.
        if let Some(stream) = self.streams.take()
            && let Ok(message) = self.over_stream(stream, key, &framed).await
        {
            return Ok(message);
        }
        // Boxed, since a TLS handshake would make every exchange's future large.
        let stream = Box::pin(self.connect()).await?;
        self.over_stream(stream, key, &framed).await
    }

    /// Returns nothing if the reply was cut, with or without TC.
    async fn over_udp(&self, key: &Key, query: &[u8]) -> io::Result<Option<Message>> {
        let socket = match self.sockets.take() {
            Some(socket) => socket,
            None => UdpSocket::from_std(sys::open_udp(self.address.socket)?)?,
        };
        // Each connect picks a random port, at which only the upstream is heard.
        let raw = SockRef::from(&socket);
        raw.connect(&self.address.socket.into())?;
        raw.send(query)?;
        loop {
            if socket
                .ready(Interest::READABLE | Interest::ERROR)
                .await?
                .is_error()
            {
                return Err(socket.take_error()?.unwrap_or(ErrorKind::Other.into()));
            }
            let mut buffer = [0; 4096];
            match socket.try_recv(&mut buffer) {
                Ok(len) if key.is_answered_by(query, &buffer[..len]) => {
                    if sys::give_up_port(&socket).is_ok() {
                        self.sockets.put(socket);
                    }
                    return Ok(Message::parse(&buffer[..len]).filter(|m| !m.is_truncated()));
                }
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                _ => {}
            }
        }
    }

    async fn over_stream(
        &self,
        mut stream: Box<dyn Stream>,
        key: &Key,
        framed: &[u8],
    ) -> io::Result<Message> {
        stream.write_all(framed).await?;
        stream.flush().await?;
        let mut packet = vec![0; stream.read_u16().await?.into()];
        stream.read_exact(&mut packet).await?;
        let message = Message::parse(&packet).filter(|_| key.is_answered_by(&framed[2..], &packet));
        let message =
            message.ok_or_else(|| io::Error::other("its reply is broken, or for another query"))?;
        self.streams.put(stream);
        Ok(message)
    }

    async fn connect(&self) -> io::Result<Box<dyn Stream>> {
        let stream = TcpStream::connect(self.address.socket).await?;
        stream.set_nodelay(true)?;
        let Some(name) = self.address.tls_name.clone() else {
            return Ok(Box::new(stream));
        };
        let config = self.tls.clone().ok_or(ErrorKind::Unsupported)?;
        let name = ServerName::try_from(name).map_err(io::Error::other)?;
        Ok(Box::new(
            TlsConnector::from(config).connect(name, stream).await?,
        ))
    }
}

/// Sockets that wait for their next query, the oldest first.
struct Pool<T>(Mutex<Vec<(Instant, T)>>);

impl<T> Pool<T> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn take(&self) -> Option<T> {
        let mut idle = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        let expired = idle.partition_point(|(since, _)| now - *since > IDLE_TIME);
        idle.drain(..expired);
        idle.pop().map(|(_, item)| item)
    }

    fn put(&self, item: T) {
        let mut idle = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if idle.len() < MAX_IDLE {
            idle.push((Instant::now(), item));
        }
    }
}

const MAX_IDLE: usize = 256;
/// A middlebox may silently forget a connection that is idle for much longer.
const IDLE_TIME: Duration = Duration::from_secs(10);
