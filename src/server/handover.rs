//! Passes the listening sockets from a running server to its successor.
//!
//! Both then hold the same sockets, with one queue each, so no query can fall
//! between them. The conversation, on a Unix socket in the state folder:
//!
//! 1. The old server sends the version, each socket, and whether it is current.
//! 2. The new one starts up. Once it answers queries, it says so.
//! 3. It keeps the connection open, so that the old one learns if it dies.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::{UnixListener, UnixStream};

use crate::sys;

pub struct Predecessor {
    path: PathBuf,
    stream: UnixStream,
    /// Whether it is in touch with the cluster.
    pub is_current: bool,
}

impl Predecessor {
    /// Nothing if no server is running with this folder. It blocks, inside a runtime's context.
    pub fn find(folder: &Path) -> io::Result<Option<(Self, Vec<OwnedFd>)>> {
        let is_absent = |error: &io::Error| {
            use ErrorKind::{ConnectionRefused, ConnectionReset, NotFound, UnexpectedEof};
            matches!(
                error.kind(),
                NotFound | ConnectionRefused | ConnectionReset | UnexpectedEof
            )
        };
        match Self::greet(folder) {
            Err(error) if is_absent(&error) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Returns if nobody attends to the sockets any more.
    pub async fn gone(&mut self) {
        loop {
            let _ = self.stream.read_u8().await;
            // Another newcomer may have been quicker, and is then the one to replace.
            match tokio::task::block_in_place(|| Self::find(&self.path)) {
                Ok(Some((next, _))) => *self = next,
                _ => return,
            }
        }
    }

    /// Keep this afterwards, for as long as the server runs.
    pub async fn relieve(&mut self) {
        // If it is gone, there is nobody to relieve.
        let _ = self.stream.write_u8(TAKEN_OVER).await;
    }

    fn greet(folder: &Path) -> io::Result<(Self, Vec<OwnedFd>)> {
        let stream = sys::connect_unix(&folder.join(SOCKET))?;
        stream.set_read_timeout(Some(GREETING_TIME))?;
        if sys::receive_socket(&stream)?.0 != VERSION {
            return Err(io::Error::other("it is a later release"));
        }
        let mut sockets = Vec::new();
        let is_current = loop {
            match sys::receive_socket(&stream)? {
                (_, Some(socket)) => sockets.push(socket),
                (last, None) => break last == CURRENT,
            }
        };
        stream.set_nonblocking(true)?;
        let (path, stream) = (folder.to_owned(), UnixStream::from_std(stream)?);
        Ok((
            Self {
                path,
                stream,
                is_current,
            },
            sockets,
        ))
    }
}

pub struct Door(UnixListener);

pub struct Successor(UnixStream);

impl Door {
    pub fn open(folder: &Path) -> io::Result<Self> {
        UnixListener::from_std(sys::bind_unix(&folder.join(SOCKET))?).map(Self)
    }

    /// Returns once a newcomer has taken over. `prepare` runs for each, and says
    /// whether this server is current.
    pub async fn successor(
        &self,
        sockets: &[OwnedFd],
        prepare: impl AsyncFn() -> bool,
    ) -> Successor {
        let converse = async |mut stream: UnixStream| {
            tracing::info!("a new process is starting beside this one");
            let last = if prepare().await { CURRENT } else { STALE };
            let each = sockets.iter().map(|socket| (SOCKET_FOLLOWS, Some(socket)));
            for (byte, socket) in [(VERSION, None)]
                .into_iter()
                .chain(each)
                .chain([(last, None)])
            {
                stream
                    .async_io(Interest::WRITABLE, || {
                        sys::send_socket(&stream, byte, socket)
                    })
                    .await?;
            }
            stream.read_u8().await.map(|_| Successor(stream))
        };
        let mut newcomers = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.0.accept() => match accepted {
                    Ok((stream, _)) => newcomers.push(converse(stream)),
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                },
                Some(outcome) = newcomers.next() => match outcome {
                    Ok(successor) => return successor,
                    Err(_) => tracing::warn!("the new process ended before it took over; this one goes on"),
                },
            }
        }
    }
}

impl Successor {
    pub async fn gone(mut self) {
        let _ = self.0.read_u8().await;
    }
}

const SOCKET: &str = "handover";
const VERSION: u8 = 1;
const SOCKET_FOLLOWS: u8 = b's';
const CURRENT: u8 = b'c';
const STALE: u8 = b'o';
const TAKEN_OVER: u8 = b't';
const GREETING_TIME: Duration = Duration::from_secs(20);

#[cfg(test)]
mod tests {
    use super::*;

    /// These bytes are what every release must send and take.
    #[tokio::test(flavor = "multi_thread")]
    async fn the_released_conversation() {
        let folder = tempfile::tempdir().unwrap();
        let (door, path) = (
            Door::open(folder.path()).unwrap(),
            folder.path().join("handover"),
        );
        let newcomer = tokio::task::spawn_blocking(move || {
            let stream = sys::connect_unix(&path).unwrap();
            let heard = [(); 3].map(|()| sys::receive_socket(&stream).unwrap());
            sys::send_socket(&stream, b't', None).unwrap();
            heard.map(|(byte, socket)| (byte, socket.is_some()))
        });
        let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        door.successor(&[socket.into()], async || true)
            .await
            .gone()
            .await;
        assert_eq!(
            newcomer.await.unwrap(),
            [(1, false), (b's', true), (b'c', false)]
        );
    }
}
