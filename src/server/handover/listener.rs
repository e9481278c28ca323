//! The handover socket of the process in charge, where it welcomes newcomers.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::conversation::Connection;
use super::folder::{SocketId, socket_path};
use crate::sys;

/// Welcomes newcomers in a task of its own, so that it goes on while this process waits
/// for the handover lock, which a newcomer may hold. Dropping it hangs up on all of them.
pub struct HandoverListener {
    pub id: Option<SocketId>,
    outcomes: mpsc::UnboundedReceiver<io::Result<Connection>>,
    _task: AbortOnDropHandle<()>,
}

/// What a handover needs to know of the server that takes part in it.
pub trait Process: Send + Sync + 'static {
    /// Its listening sockets.
    fn sockets(&self) -> &[OwnedFd];

    /// Whether it has the names of every source, be they only saved ones.
    fn is_ready(&self) -> bool;

    /// Whether it has them all, and is in touch with the cluster.
    fn is_current(&self) -> bool;

    /// Writes the state file, from which a newcomer starts.
    fn save_state(&self) -> impl Future<Output = ()> + Send;
}

/// A handover socket that is bound, and at which nobody is welcomed yet.
pub struct BoundSocket {
    listener: UnixListener,
    id: Option<SocketId>,
}

impl BoundSocket {
    /// Takes the place of any socket that is in `folder`. Hold the handover lock.
    pub fn bind(folder: &Path) -> io::Result<Self> {
        let listener = sys::bind_unix(&socket_path(folder))?;
        Ok(Self {
            listener: UnixListener::from_std(listener)?,
            id: SocketId::current(folder),
        })
    }

    pub fn listen(self, process: Arc<impl Process>) -> HandoverListener {
        let (sender, outcomes) = mpsc::unbounded_channel();
        let task = tokio::spawn(welcome_all(self.listener, process, sender));
        HandoverListener {
            id: self.id,
            outcomes,
            _task: AbortOnDropHandle::new(task),
        }
    }
}

impl HandoverListener {
    /// Waits until a newcomer takes over, and returns the connection to it. Returns
    /// nothing when one leaves without.
    pub async fn next_successor(&mut self) -> Option<Connection> {
        match self.outcomes.recv().await {
            Some(outcome) => outcome.ok(),
            // Only a panic ends the task, and that fails the health probe.
            None => std::future::pending().await,
        }
    }
}

async fn welcome_all(
    listener: UnixListener,
    process: Arc<impl Process>,
    outcomes: mpsc::UnboundedSender<io::Result<Connection>>,
) {
    let mut newcomers = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => _ = newcomers.spawn(welcome(stream, Arc::clone(&process))),
                Err(_) => tokio::time::sleep(PAUSE_AFTER_FAILURE).await,
            },
            Some(Ok(outcome)) = newcomers.join_next() => {
                // The receiver is gone only when this task is about to be aborted.
                let _ = outcomes.send(outcome);
            }
        }
    }
}

async fn welcome(stream: UnixStream, process: Arc<impl Process>) -> io::Result<Connection> {
    tracing::info!("a new process is starting beside this one");
    process.save_state().await;
    Connection::welcome(stream, process.sockets(), process.is_current()).await
}

/// Accepting fails when descriptors have run out, and would fail again at once.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);
