//! Accepts TCP connections without registering each with tokio's poller.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};

use socket2::SockRef;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// An async listener that yields plain connections. tokio's own registers each one
/// with the poller, which costs two system calls that a short connection can do without.
pub struct Acceptor(AsyncFd<TcpListener>);

impl Acceptor {
    /// Wraps a non-blocking listener. Call it inside a tokio runtime.
    pub fn new(listener: TcpListener) -> io::Result<Self> {
        // SAFETY: the descriptor must stay open, and the same, while it is registered.
        // The listener owns it, and this type never lends the listener out mutably.
        let registered = unsafe { AsyncFd::register(listener) }?;
        Ok(Self(registered))
    }

    /// Waits for a client, and returns a non-blocking connection to it.
    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        let flags = libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC;
        let accept = |listener: &TcpListener| SockRef::from(listener).accept4(flags);
        let (stream, client) = self.0.async_io(Interest::READABLE, accept).await?;
        let client = client.as_socket().ok_or(io::ErrorKind::ConnectionAborted)?;
        Ok((stream.into(), client))
    }
}
