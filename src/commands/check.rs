//! `rollcall check`: tries what `serve` would need with the same flags. It binds
//! no port, and leaves every file as it was.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Arg, ArgAction, ArgMatches, Command};
use serde::Serialize;

use super::remote::{print, print_json};
use super::{Failure, exit_code, logging};
use crate::apiserver::{ApiClient, ApiError, Collection};
use crate::config::{Config, Flags, LogLevel};
use crate::daemon::start_forwarder;
use crate::discovery::follower::try_feeder;
use crate::discovery::kubernetes::{Index, watched_collections};
use crate::discovery::name_files::NameFiles;
use crate::files::reload::{Followed, Loader};
use crate::metrics::Metrics;
use crate::mirror::{Permission, WriteError, required_rights};
use crate::net::secure::{Keys, Purpose};
use crate::net::tls::{self, Identity};
use crate::record::{Origin, Severity};
use crate::registry::{CurrentFaults, RegistryBuilder, Setup};
use crate::server::transfer::Transfers;

pub fn command() -> Command {
    let json = Arg::new("json")
        .long("json")
        .action(ArgAction::SetTrue)
        .help("Print JSON");
    Flags::command("check")
        .about("Test the config, API access, RBAC and upstreams; takes the flags of serve")
        .arg(json.help_heading("Options"))
}

#[derive(Serialize)]
struct Finding {
    subject: String,
    /// The fault and its fix. Absent if all is well.
    error: Option<String>,
    /// Faults that cost some names, and do not fail the check.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

struct Checks {
    config: Arc<Config>,
    metrics: Arc<Metrics>,
    findings: Vec<Finding>,
}

pub(super) fn run(flags: &ArgMatches) -> Result<ExitCode, Failure> {
    let config = Arc::new(super::settings(flags)?);
    logging::start_plain(LogLevel::Error);
    let mut checks = Checks {
        config,
        metrics: Metrics::new(None),
        findings: Vec::new(),
    };
    checks.note("the config", Ok(()));
    checks.read_files();
    checks.try_writing();
    let runtime = super::small_runtime()?;
    runtime.block_on(async {
        checks.try_api().await;
        checks.try_upstreams().await;
        checks.try_feeders().await;
    });
    runtime.shutdown_background();
    match flags.get_flag("json") {
        true => print_json(&checks.findings)?,
        false => print(checks.findings.iter().flat_map(Finding::lines))?,
    }
    Ok(exit_code(
        checks
            .findings
            .iter()
            .all(|finding| finding.error.is_none()),
    ))
}

impl Finding {
    fn lines(&self) -> Vec<String> {
        let mut lines = vec![match &self.error {
            None => format!("ok    {}", self.subject),
            Some(error) => format!("FAIL  {}: {error}", self.subject),
        }];
        lines.extend(
            self.warnings
                .iter()
                .map(|warning| format!("warn  {warning}")),
        );
        lines
    }
}

impl Checks {
    fn note(&mut self, subject: impl Into<String>, outcome: Result<(), String>) {
        self.findings.push(Finding {
            subject: subject.into(),
            error: outcome.err(),
            warnings: Vec::new(),
        });
    }

    fn read_files(&mut self) {
        let config = Arc::clone(&self.config);
        let mut registry = RegistryBuilder::new(Setup::new(Default::default(), Metrics::new(None)));
        let index = Index::new(Arc::new(config.startup.kubernetes()), &[]);
        for files in NameFiles::all(&config, index, Vec::new()) {
            if let Some(followed) = files.follow(&mut registry, &self.metrics) {
                self.load(followed);
            }
        }
        // Applying the names finds the conflicts, and logs the errors of objects.
        for found in registry.build().drain().faults() {
            let is_of_source = |finding: &&mut Finding| finding.subject == found.source.name();
            if found.fault.severity() == Severity::Warning
                && let Some(finding) = self.findings.iter_mut().find(is_of_source)
            {
                finding.warnings.push(found.fault.describe(&found.origin));
            }
        }
        if let Some(identity) = Identity::of(&config.encryption) {
            self.read("certificate", identity.paths(), identity);
        }
        let one = |path: &Option<PathBuf>| Vec::from_iter(path.clone());
        self.read(
            "transfer-keys",
            one(&config.transfers.transfer_key_file),
            Transfers::default().keys,
        );
        self.read(
            "gossip-secret",
            one(&config.gossip.gossip_secret_file),
            Keys::new(Purpose::Gossip),
        );
        if let Some(path) = &config.mdns.mdns_ca {
            let trust = tls::client_config(Some(path));
            self.note("mdns-ca", trust.map(drop).map_err(String::from));
        }
    }

    fn read(&mut self, name: &'static str, paths: Vec<PathBuf>, format: impl Loader + 'static) {
        if let Some(files) = Followed::of(name, paths, format, &self.metrics) {
            self.load(files);
        }
    }

    fn load(&mut self, mut files: Followed) {
        let name = files.source().name();
        let outcome = files.load_first().map_err(|error| error.to_string());

        let faults = CurrentFaults::default();
        files.for_each_faulty(&mut |source, path, found| {
            faults.report(source, Origin::file(path), found.to_vec())
        });
        let whole = match self.metrics.source(name).rejected.get() {
            0 => Ok(()),
            count => Err(format!(
                "{count} parts would be skipped; correct those that are logged above"
            )),
        };
        self.note(name, outcome.and(whole));
    }

    fn try_writing(&mut self) {
        let create_in = |folder: &Path| tempfile::tempfile_in(folder).map(drop);
        let config = Arc::clone(&self.config);
        for path in config
            .operation
            .state_dir
            .iter()
            .chain(&config.mirrors.hosts_file)
        {
            let absolute = std::path::absolute(path).unwrap_or_default();
            let outcome = match absolute.ancestors().find(|known| known.exists()) {
                Some(file) if file.is_file() => {
                    std::fs::File::options().append(true).open(file).map(drop)
                }
                folder => create_in(folder.unwrap_or(path)),
            };
            self.note(
                format!("writing {}", path.display()),
                outcome.map_err(|error| WriteError::Io(error).to_string()),
            );
        }
    }

    async fn try_api(&mut self) {
        let config = Arc::clone(&self.config);
        if !config.watches_api() {
            return;
        }
        let client = match config.api_access().client().await {
            Ok(client) => client,
            Err(error) => return self.note("the API server", Err(error.to_string())),
        };
        let kubernetes = config.startup.kubernetes();
        let watches = watched_collections(&kubernetes).map(|collection| Permission {
            collection,
            name: None,
            verbs: &["list", "watch"],
        });
        let mut writes = Vec::new();
        if let Some(target) = &config.mirrors.hosts_configmap {
            writes.extend(required_rights(target));
            let configmaps = writes[0].collection.clone();
            if let Ok(None) = client.get(&configmaps, &target.name).await {
                writes.push(Permission {
                    collection: configmaps,
                    name: Some(target.name.clone()),
                    verbs: &["create"],
                });
            }
        }
        for Permission {
            collection,
            name,
            verbs,
        } in watches.chain(writes)
        {
            if let Err(failure) = self
                .try_rights(&client, &collection, name.as_deref(), verbs)
                .await
            {
                let fault = match failure.code() {
                    Some(_) => failure.to_string(),
                    None => format!("{failure}; check its address, its CA and the firewall"),
                };
                return self.note("the API server", Err(fault));
            }
        }
    }

    async fn try_rights(
        &mut self,
        client: &ApiClient,
        of: &Collection,
        name: Option<&str>,
        verbs: &'static [&'static str],
    ) -> Result<(), ApiError> {
        let resource = of.resource;
        if of.is_custom && client.served_version(of).await?.is_none() {
            self.note(
                format!("{resource} are not installed, so need no rights"),
                Ok(()),
            );
        } else {
            let fix = client.missing_rights(of, name, verbs).await?;
            self.note(
                format!("rights to {} {resource}", verbs.join(" and ")),
                fix.map_or(Ok(()), |grant| Err(grant.to_string())),
            );
        }
        Ok(())
    }

    async fn try_upstreams(&mut self) {
        let policy = crate::policy::Policy::compile(&self.config.reloadable, false);
        match start_forwarder(
            &policy,
            &self.config.reloadable,
            &self.metrics,
            &tokio::runtime::Handle::current(),
        ) {
            Err(error) => self.note("forwarding", Err(error.to_string())),
            Ok((None, _)) => {}
            Ok((Some(forwarder), _)) => {
                let outcomes = forwarder.try_upstreams().await;
                if outcomes.is_empty() {
                    self.note(
                        "forwarding",
                        Err("there is no upstream; give --forward an address".to_owned()),
                    );
                }
                for trial in outcomes {
                    let outcome = trial.outcome.map_err(|error| error.to_string());
                    self.note(format!("the upstream {}", trial.address), outcome);
                }
            }
        }
    }

    async fn try_feeders(&mut self) {
        let (config, keys) = (Arc::clone(&self.config), Keys::new(Purpose::Feed));
        self.read(
            "feed-secret",
            Vec::from_iter(config.feed.feed_secret_file.clone()),
            keys.clone(),
        );
        for host in config
            .feed
            .follow
            .iter()
            .filter(|_| !keys.fingerprints().is_empty())
        {
            self.note(
                format!("the feeder {host}"),
                try_feeder(host, &keys, config.startup.zones())
                    .await
                    .map_err(|error| error.to_string()),
            );
        }
    }
}
