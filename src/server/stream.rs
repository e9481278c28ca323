//! A TCP connection that joins the poller only when it has to wait.
//!
//! Most carry one query, which is there by the time that they are accepted. On a busy
//! server the client has also hung up by the next turn, and the poller is never needed.

use std::io::{self, ErrorKind, IoSlice, Read};
use std::net::{self, Shutdown};
use std::pin::Pin;
use std::task::{Context, Poll};

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

pub struct Stream {
    /// Until it has to wait.
    fresh: Option<net::TcpStream>,
    polled: Option<TcpStream>,
    has_yielded: bool,
}

impl Stream {
    pub fn new(stream: net::TcpStream) -> Self {
        Self {
            fresh: Some(stream),
            polled: None,
            has_yielded: false,
        }
    }

    fn polled(&mut self) -> io::Result<Pin<&mut TcpStream>> {
        if let Some(fresh) = self.fresh.take() {
            self.polled = Some(TcpStream::from_std(fresh)?);
        }
        (self.polled.as_mut().map(Pin::new)).ok_or_else(|| ErrorKind::NotConnected.into())
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if let Some(fresh) = &mut self.fresh {
            // A client that always has more to say must not keep the thread.
            let turn = std::task::ready!(tokio::task::coop::poll_proceed(cx));
            turn.made_progress();
            match fresh.read(buffer.initialize_unfilled()) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                outcome => return Poll::Ready(outcome.map(|len| buffer.advance(len))),
            }
            if !std::mem::replace(&mut self.has_yielded, true) {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
        }
        self.polled()?.poll_read(cx, buffer)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    /// rustls hands over several records at once.
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match self
            .fresh
            .as_ref()
            .map(|fresh| SockRef::from(fresh).send_vectored(parts))
        {
            Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
            Some(outcome) => return Poll::Ready(outcome),
            None => {}
        }
        match parts {
            [only] => self.polled()?.poll_write(cx, only),
            _ => self.polled()?.poll_write_vectored(cx, parts),
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match &self.fresh {
            Some(fresh) => Poll::Ready(fresh.shutdown(Shutdown::Write)),
            None => self.polled()?.poll_shutdown(cx),
        }
    }
}
