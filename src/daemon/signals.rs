//! Signals, and what systemd wants to hear.

use std::io;
use std::sync::mpsc::SyncSender;

use sd_notify::NotifyState;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::health::lifecycle::Lifecycle;

pub struct Signals([Signal; 2]);

impl Signals {
    /// Each SIGHUP goes to `reload`.
    pub fn new(reload: SyncSender<()>) -> io::Result<Self> {
        let mut hangups = signal(SignalKind::hangup())?;
        tokio::spawn(async move {
            while hangups.recv().await.is_some() {
                // One that is already waiting will do.
                let _ = reload.try_send(());
            }
        });
        Ok(Self([
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        ]))
    }

    pub async fn stop_requested(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

/// Does nothing outside systemd.
pub fn notify(state: NotifyState<'_>) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!("cannot notify systemd: {error}");
    }
}

/// systemd's watchdog stands in for a probe of `/health`.
pub async fn feed_watchdog(lifecycle: Lifecycle) {
    while let Some(limit) = sd_notify::watchdog_enabled() {
        if lifecycle.unhealthy().is_empty() {
            notify(NotifyState::Watchdog);
        }
        tokio::time::sleep(limit / 3).await;
    }
}

/// The machine's boot must not hang on an API server, which may need that machine to start.
pub async fn notify_ready_anyway(lifecycle: Lifecycle) {
    const PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);
    if tokio::time::timeout(PATIENCE, lifecycle.ready())
        .await
        .is_err()
    {
        notify(NotifyState::Ready);
    }
}
