//! Applies a changed config file, as far as that can be done without a restart.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use clap::ArgMatches;
use tokio::runtime::Handle;

use crate::config::{self, Config, ConfigError, Settings, Startup};
use crate::daemon::logging::LevelSwitch;
use crate::files::reload::{Followed, Loader};
use crate::files::text::FileError;
use crate::forward::{Forwarder, Live, LiveSettings, ResolvConfs};
use crate::metrics::Metrics;
use crate::policy::Policy;

pub struct Reconfigure {
    pub live: Live,
    startup: Startup,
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
        let reloadable = config.reloadable.clone();
        let policy = Policy::compile(&reloadable, config.startup.cluster_names.autopath);
        let (forwarder, resolv_confs) = start_forwarder(&policy, &reloadable, metrics, runtime)?;
        let settings = LiveSettings {
            reloadable,
            policy,
            forwarder,
        };
        Ok(Self {
            live: Arc::new(Arc::new(settings).into()),
            startup: config.startup.clone(),
            flags: flags.clone(),
            resolv_confs,
            log_level,
            metrics: Arc::clone(metrics),
            runtime: runtime.clone(),
        })
    }

    fn apply(&mut self) -> Result<(), ConfigError> {
        let old = self.live.load_full();
        let wanted = Settings::load(&self.flags, |name| std::env::var_os(name))?;
        let reload = old.reloadable.updated(&self.startup, wanted);
        let reloadable = reload.reloadable;
        let postponed = reload.needs_restart;

        let policy = Policy::compile(&reloadable, self.startup.cluster_names.autopath);
        let mut forwarder = old.forwarder.clone();
        let still_fits = forwarder
            .as_ref()
            .is_some_and(|old| old.fits(&policy, &reloadable));
        if !still_fits {
            (forwarder, self.resolv_confs) =
                start_forwarder(&policy, &reloadable, &self.metrics, &self.runtime)?;
        }
        if !postponed.is_empty() {
            tracing::warn!("these changes need a restart: {}", postponed.join(", "));
        }
        self.metrics
            .restart_needed
            .set((!postponed.is_empty()).into());
        (self.log_level)(reloadable.logs.log_level);
        self.live.store(Arc::new(LiveSettings {
            reloadable,
            policy,
            forwarder,
        }));
        self.runtime.spawn(retire(old));
        Ok(())
    }
}

impl Loader for Reconfigure {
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
async fn retire(old: Arc<LiveSettings>) {
    while Arc::strong_count(&old) > 1 {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    tokio::task::spawn_blocking(move || drop(old));
}

pub fn start_forwarder(
    policy: &Policy,
    settings: &config::Reloadable,
    metrics: &Arc<Metrics>,
    runtime: &Handle,
) -> Result<(Option<Arc<Forwarder>>, Option<Followed>), ConfigError> {
    if !policy.forwards() {
        return Ok((None, None));
    }
    let forwarder = Forwarder::new(policy, settings, Arc::clone(metrics), runtime.clone());
    let forwarder = forwarder.map_err(|error| ConfigError::Invalid(error.to_string()))?;
    let resolv_confs = ResolvConfs::new(Arc::clone(&forwarder));
    let mut files = Followed::of("resolv-conf", resolv_confs.paths(), resolv_confs, metrics);
    files.iter_mut().try_for_each(Followed::load_first)?;
    Ok((Some(forwarder), files))
}
