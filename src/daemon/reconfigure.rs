//! Applies a changed config file, as far as that can be done without a restart.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use clap::ArgMatches;
use tokio::runtime::Handle;

use crate::config::{Config, ConfigError};
use crate::daemon::logging::LevelSwitch;
use crate::files::reload::{Followed, Reloadable};
use crate::files::text::FileError;
use crate::forward::{Forwarder, Live, ResolvConfs, Settings};
use crate::metrics::Metrics;

pub struct Reconfigure {
    pub live: Live,
    flags: ArgMatches,
    resolv_confs: Option<Followed>,
    log_level: LevelSwitch,
    metrics: Arc<Metrics>,
    runtime: Handle,
}

impl Reconfigure {
    pub fn new(
        config: &Arc<Config>,
        flags: &ArgMatches,
        log_level: LevelSwitch,
        metrics: &Arc<Metrics>,
        runtime: &Handle,
    ) -> Result<Self, ConfigError> {
        let (forwarder, resolv_confs) = start_forwarder(config, metrics, runtime)?;
        let config = Arc::clone(config);
        Ok(Self {
            live: Arc::new(Arc::new(Settings { config, forwarder }).into()),
            flags: flags.clone(),
            resolv_confs,
            log_level,
            metrics: Arc::clone(metrics),
            runtime: runtime.clone(),
        })
    }

    fn apply(&mut self) -> Result<(), ConfigError> {
        let (old, wanted) = (
            self.live.load_full(),
            Config::load(&self.flags, |name| std::env::var_os(name))?,
        );
        let (config, postponed) = old.config.updated(&wanted);
        let (config, mut forwarder) = (Arc::new(config), old.forwarder.clone());
        if config.differs_upstream(&old.config) {
            (forwarder, self.resolv_confs) =
                start_forwarder(&config, &self.metrics, &self.runtime)?;
        }
        if !postponed.is_empty() {
            tracing::warn!("these changes need a restart: {}", postponed.join(", "));
        }
        self.metrics
            .restart_needed
            .set((!postponed.is_empty()).into());
        (self.log_level)(config.log_level);
        self.live.store(Arc::new(Settings { config, forwarder }));
        self.runtime.spawn(retire(old));
        Ok(())
    }
}

impl Reloadable for Reconfigure {
    fn load(&mut self, path: &Path) -> Result<Vec<FileError>, FileError> {
        self.apply()
            .map(|()| Vec::new())
            .map_err(|error| match error {
                ConfigError::File(error) => error,
                ConfigError::Invalid(fault) => FileError::new(path, fault),
            })
    }

    fn commit(&mut self, _: Instant) {}

    fn dependent(&mut self) -> Option<&mut Followed> {
        self.resolv_confs.as_mut()
    }
}

/// Outlasts the queries that began under `old`, so that none of them has to free a cache.
async fn retire(old: Arc<Settings>) {
    while Arc::strong_count(&old) > 1 {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    tokio::task::spawn_blocking(move || drop(old));
}

pub fn start_forwarder(
    config: &Arc<Config>,
    metrics: &Arc<Metrics>,
    runtime: &Handle,
) -> Result<(Option<Arc<Forwarder>>, Option<Followed>), ConfigError> {
    if !config.forwarding.is_on() {
        return Ok((None, None));
    }
    let forwarder = Forwarder::new(Arc::clone(config), Arc::clone(metrics), runtime.clone());
    let forwarder = forwarder.map_err(ConfigError::Invalid)?;
    let paths = config.forwarding.resolv_confs().cloned().collect();
    let mut files = Followed::of(
        "resolv-conf",
        paths,
        ResolvConfs::new(Arc::clone(&forwarder)),
        metrics,
    );
    files.iter_mut().try_for_each(Followed::load_first)?;
    Ok((Some(forwarder), files))
}
