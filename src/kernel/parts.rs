//! What the kernel's path needs of the server.

use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::Startup;
use crate::forward::Live;
use crate::metrics::Metrics;
use crate::snapshot::Current;
use crate::traffic::{Counter, Tail};
#[cfg(feature = "kernel")]
use crate::wire::NameRef;

/// The server's settings, data and counters.
#[derive(Clone)]
#[cfg_attr(not(feature = "kernel"), allow(dead_code))]
pub struct Parts {
    pub startup: Arc<Startup>,
    /// Those of the sockets that pods can reach.
    pub addresses: Vec<SocketAddr>,
    pub current: Current,
    pub live: Live,
    pub metrics: Arc<Metrics>,
    pub counter: Arc<Counter>,
    pub tail: Arc<Tail>,
}

#[cfg(feature = "kernel")]
impl Parts {
    /// The cluster domain that pods search, which is the one that the kernel answers.
    pub fn domain(&self) -> Option<NameRef<'_>> {
        Some(self.startup.zones.cluster_domain.first()?.as_ref())
    }
}

/// Where the servers that share `state_dir` pin the program. Every release must look here.
pub fn pin_folder(state_dir: &Path) -> PathBuf {
    let checksum = crc32fast::hash(state_dir.as_os_str().as_bytes());
    format!("/sys/fs/bpf/rollcall-{checksum:08x}").into()
}
