//! The two kinds of tokio runtime that rollcall uses.

use std::io;

use tokio::runtime::{Builder, Runtime};

/// For discovery, and for commands that answer no queries. It runs on the caller's thread.
pub fn single_thread_runtime() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}

/// For connections, upstream queries, the admin port, gossip and the feed.
pub fn io_runtime(threads: usize) -> io::Result<Runtime> {
    Builder::new_multi_thread()
        .worker_threads(threads)
        .thread_name("io")
        .enable_all()
        .build()
}
