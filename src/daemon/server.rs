//! The parts of a server that has been put together.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;

use super::sockets::Sockets;
use super::sources::Sources;
use crate::admin::Admin;
use crate::config::Startup;
use crate::health::lifecycle::Lifecycle;
use crate::net::tls::Identity;
use crate::server::{Responder, handover};

/// A server whose sources are running. It answers nothing until its listeners are started.
pub struct Server {
    pub startup: Arc<Startup>,
    pub sockets: Sockets,
    pub sources: Sources,
    pub responder: Arc<Responder>,
    pub admin: Arc<Admin>,
    /// The certificate of the encrypted listeners, if there are any.
    pub identity: Option<Identity>,
    pub lifecycle: Lifecycle,
}

impl handover::Process for Server {
    fn sockets(&self) -> &[OwnedFd] {
        &self.sockets.all
    }

    fn is_ready(&self) -> bool {
        self.lifecycle.ready().now_or_never().is_some()
    }

    fn is_current(&self) -> bool {
        let has_all_names = self.sources.current.load().is_complete();
        has_all_names && self.sources.freshness.age().is_zero()
    }

    async fn save_state(&self) {
        if let Some(state) = &self.sources.state {
            let _ = tokio::time::timeout(SAVE_TIME, state.save()).await;
        }
    }
}

/// A disk that hangs must not hold up an exit or an upgrade.
const SAVE_TIME: Duration = Duration::from_secs(5);
