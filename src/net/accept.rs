//! Accepts connections from strangers. The oldest makes room, so that idle ones
//! can neither use up the file descriptors nor lock anyone out.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

/// What the strangers on one listener can hold.
#[derive(Clone, Copy)]
pub struct Limits {
    /// How many connections may be open at once.
    pub connections: usize,
    /// How long each may last.
    pub lifetime: Duration,
}

/// Calls `accept` for ever, and runs `serve` for each connection in a task of its own.
/// Dropping this future closes them all.
pub async fn bounded<Connection, Accepting, Serving>(
    limits: Limits,
    accept: impl Fn() -> Accepting,
    serve: impl Fn(Connection) -> Serving,
) where
    Accepting: Future<Output = io::Result<Connection>>,
    Serving: Future<Output = ()> + Send + 'static,
{
    bounded_until(std::future::pending(), limits, accept, serve).await;
}

/// Like [`bounded`], but it stops accepting at `stop`, and returns when the connections
/// that are open have ended.
pub async fn bounded_until<Connection, Accepting, Serving>(
    stop: impl Future<Output = ()>,
    limits: Limits,
    accept: impl Fn() -> Accepting,
    serve: impl Fn(Connection) -> Serving,
) where
    Accepting: Future<Output = io::Result<Connection>>,
    Serving: Future<Output = ()> + Send + 'static,
{
    let mut stop = std::pin::pin!(stop);
    let mut tasks = JoinSet::new();
    let mut oldest_first = VecDeque::new();
    loop {
        let accepted = tokio::select! {
            biased;
            () = &mut stop => break,
            accepted = accept() => accepted,
        };
        let Ok(connection) = accepted else {
            sleep(PAUSE_AFTER_FAILURE).await;
            continue;
        };
        let task = tasks.spawn(timeout(limits.lifetime, serve(connection)));
        oldest_first.push_back(task);

        // Forget the tasks that have ended.
        while tasks.try_join_next().is_some() {}
        oldest_first.retain(|task| !task.is_finished());

        if oldest_first.len() > limits.connections
            && let Some(oldest) = oldest_first.pop_front()
        {
            oldest.abort();
        }

        // In a flood, let the earlier connections finish before later ones displace them.
        tokio::task::yield_now().await;
    }
    while tasks.join_next().await.is_some() {}
}

/// Accepting fails when descriptors or memory have run out, and would fail again at once.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(10);
