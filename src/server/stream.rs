//! A TCP connection that is registered with tokio's poller only when it has to wait.
//!
//! Most connections carry one query, which is there by the time that they are accepted.
//! On a busy server the client has also hung up by the next read, which `pipeline` puts off for
//! a turn. Such a connection is spared the system calls that register it and remove it again.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::{self, Shutdown};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::task::coop;

/// A non-blocking connection, which is used directly until it would block.
pub(super) struct LazyStream {
    /// The connection before it is registered.
    direct: Option<net::TcpStream>,
    /// The connection after that. If registering has failed, neither is set.
    registered: Option<TcpStream>,
}

impl LazyStream {
    pub fn new(stream: net::TcpStream) -> Self {
        Self {
            direct: Some(stream),
            registered: None,
        }
    }

    /// The connection as tokio's, which registers it the first time.
    fn register(&mut self) -> io::Result<Pin<&mut TcpStream>> {
        if let Some(direct) = self.direct.take() {
            self.registered = Some(TcpStream::from_std(direct)?);
        }
        let registered = self.registered.as_mut().ok_or(ErrorKind::NotConnected)?;
        Ok(Pin::new(registered))
    }
}

impl AsyncRead for LazyStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if let Some(direct) = &mut self.direct {
            // Spend the task's budget as tokio's own reads do. Otherwise a client that
            // always has more to send would keep the thread.
            let budget = ready!(coop::poll_proceed(cx));
            budget.made_progress();

            match direct.read(buffer.initialize_unfilled()) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                outcome => return Poll::Ready(outcome.map(|len| buffer.advance(len))),
            }
        }
        self.register()?.poll_read(cx, buffer)
    }
}

impl AsyncWrite for LazyStream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if let Some(direct) = &mut self.direct {
            let outcome = match parts {
                [only] => direct.write(only),
                _ => direct.write_vectored(parts),
            };
            match outcome {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                outcome => return Poll::Ready(outcome),
            }
        }

        let registered = self.register()?;
        match parts {
            [only] => registered.poll_write(cx, only),
            _ => registered.poll_write_vectored(cx, parts),
        }
    }

    /// With this, rustls passes several records to one system call.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match &self.direct {
            Some(direct) => Poll::Ready(direct.shutdown(Shutdown::Write)),
            None => self.register()?.poll_shutdown(cx),
        }
    }
}
