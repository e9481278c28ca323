//! Tells systemd how the server is doing. Outside systemd, all of this does nothing.

use std::time::Duration;

use sd_notify::NotifyState;
use tokio::time::{sleep, timeout};

use crate::health::lifecycle::Lifecycle;

pub fn notify(state: NotifyState<'_>) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!("cannot notify systemd: {error}");
    }
}

/// Feeds systemd's watchdog while the server is healthy. That stands in for a probe of `/health`.
pub async fn feed_watchdog(lifecycle: Lifecycle) {
    while let Some(limit) = sd_notify::watchdog_enabled() {
        if lifecycle.unhealthy().is_empty() {
            notify(NotifyState::Watchdog);
        }
        sleep(limit / 3).await;
    }
}

/// Reports the start as done if the server is slow to get ready. The machine's boot must
/// not hang on an API server, which may itself need that machine.
pub async fn report_start_if_late(lifecycle: Lifecycle) {
    if timeout(START_PATIENCE, lifecycle.ready()).await.is_err() {
        notify(NotifyState::Ready);
    }
}

const START_PATIENCE: Duration = Duration::from_secs(30);
