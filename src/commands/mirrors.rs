//! Starts and stops the mirrors that the config names.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::freshness::Freshness;
use crate::lifecycle::Lifecycle;
use crate::mirror::configmap::ConfigMap;
use crate::mirror::hosts_file::HostsFile;
use crate::server::Responder;

#[derive(Default)]
pub struct Mirrors {
    stop: CancellationToken,
    tasks: TaskTracker,
}

impl Mirrors {
    pub fn start(
        responder: &Responder,
        freshness: &Freshness,
        lifecycle: &Lifecycle,
    ) -> io::Result<Self> {
        let (config, metrics) = (&responder.config, &responder.metrics);
        let (mirrors, current) = (Self::default(), || Arc::clone(&responder.current));
        if let Some(path) = config.mirrors.hosts_file.clone() {
            let mirror = HostsFile::new(path, current(), config, metrics);
            let vital = lifecycle.vital("the writer of the hosts file");
            thread::Builder::new().name("hosts".into()).spawn(move || {
                let _vital = vital;
                mirror.run()
            })?;
        }
        if let Some(target) = config.mirrors.hosts_configmap.clone() {
            let mirror = ConfigMap::new(target, current(), config, freshness, metrics);
            let task = mirror.run(mirrors.stop.clone());
            (mirrors.tasks).spawn(lifecycle.vital("the writer of the ConfigMap").guard(task));
        }
        Ok(mirrors)
    }

    /// What was written stays.
    pub async fn stop(self) {
        self.stop.cancel();
        self.tasks.close();
        let _ = tokio::time::timeout(STOP_TIME, self.tasks.wait()).await;
    }
}

const STOP_TIME: Duration = Duration::from_secs(2);
