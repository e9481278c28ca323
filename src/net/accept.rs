//! Accepts connections from strangers. The oldest makes room, so that idle ones
//! can neither use up the file descriptors nor lock anyone out.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use tokio::task::JoinSet;

/// Each connection gets a task that lasts for `patience` at most.
pub async fn bounded<
    C,
    A: Future<Output = io::Result<C>>,
    T: Future<Output = ()> + Send + 'static,
>(
    (limit, patience): (usize, Duration),
    accept: impl Fn() -> A,
    serve: impl Fn(C) -> T,
) {
    let (mut tasks, mut open) = (JoinSet::new(), VecDeque::new());
    loop {
        let Ok(connection) = accept().await else {
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        while tasks.try_join_next().is_some() {}
        open.push_back(tasks.spawn(tokio::time::timeout(patience, serve(connection))));
        open.retain(|task| !task.is_finished());
        if open.len() > limit
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
        }
        // Lets a flood's earlier connections finish before later ones displace them.
        tokio::task::yield_now().await;
    }
}
