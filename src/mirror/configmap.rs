//! Keeps the snapshot's names in the key `hosts` of a ConfigMap. Of many
//! servers, the one that holds a Lease writes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use tokio_util::sync::CancellationToken;

use super::lease::{Election, RENEW_INTERVAL};
use super::report::Report;
use super::view::HostsView;
use crate::apiserver::{Access, AccessError, ApiClient, ApiError, Collection, shapes};
use crate::config::ObjectName;
use crate::health::freshness::Freshness;
use crate::metrics::Metrics;

/// The mirror that `--hosts-configmap` asks for.
pub struct HostsConfigMap {
    target: ObjectName,
    view: HostsView,
    /// The least time between two writes.
    update_interval: Duration,
    access: Access,
    /// Dropped after a failure, since the credentials may have been replaced.
    client: Option<ApiClient>,
    election: Election,
    freshness: Freshness,
    metrics: Arc<Metrics>,
    report: Report,
}

/// Why the ConfigMap was not brought up to date.
#[derive(Debug, thiserror::Error)]
enum UpdateError {
    #[error(transparent)]
    Access(#[from] AccessError),
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("this server's watches are failing, so its names may be old")]
    Stale,
    #[error(
        "the names would take it past the limit of 1 MiB, so it keeps its last content; \
         choose fewer with --hosts-suffix"
    )]
    TooLarge,
}

/// What one round of requests is to do.
#[derive(Clone, Copy)]
struct Round {
    renews_lease: bool,
    may_write: bool,
}

impl HostsConfigMap {
    /// Nothing is sent to the API server until [`Self::run`].
    pub fn new(
        target: ObjectName,
        view: HostsView,
        update_interval: Duration,
        access: Access,
        freshness: Freshness,
        metrics: Arc<Metrics>,
    ) -> Self {
        let election = Election::new(target.namespace.as_str(), lease_name(&target));
        let report = Report::new(
            format!("ConfigMap {target}"),
            metrics.mirror("hosts-configmap"),
        );
        Self {
            target,
            view,
            update_interval,
            access,
            client: None,
            election,
            freshness,
            metrics,
            report,
        }
    }

    /// Keeps the ConfigMap current until `stop`, and then hands the Lease over.
    pub async fn run(mut self, stop: CancellationToken) {
        stop.run_until_cancelled(self.keep_current()).await;
        self.metrics.leader.set(0);
        if let Some(client) = &self.client {
            self.election.resign(client).await;
        }
    }

    async fn keep_current(&mut self) {
        let mut renew_at = Instant::now();
        let mut write_from = Instant::now();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let now = Instant::now();
            let round = Round {
                renews_lease: now >= renew_at,
                may_write: now >= write_from,
            };

            // Each renewal is also the time to look for someone else's edit.
            let has_changed = round.may_write && self.view.refresh();
            let has_work = round.renews_lease || (has_changed && self.election.is_leader());
            if !has_work || !self.view.is_complete() {
                continue;
            }
            if round.renews_lease {
                renew_at = now + RENEW_INTERVAL;
            }

            let outcome = self.update(round).await;
            match outcome {
                Ok(true) => write_from = Instant::now() + self.update_interval,
                Ok(false) => {}
                Err(_) => self.client = None,
            }
            self.metrics.leader.set(self.election.is_leader().into());
            self.report.note(outcome);
        }
    }

    /// Returns whether the ConfigMap was written.
    async fn update(&mut self, round: Round) -> Result<bool, UpdateError> {
        let client = self.client().await?;
        if self.freshness.age() > MAX_AGE {
            // Another server may still have its watches.
            self.election.resign(&client).await;
            return Err(UpdateError::Stale);
        }
        if round.renews_lease {
            self.election.contend(&client).await?;
        }
        if round.may_write && self.election.is_leader() {
            self.write_if_different(&client).await
        } else {
            Ok(false)
        }
    }

    async fn client(&mut self) -> Result<ApiClient, AccessError> {
        if let Some(client) = &self.client {
            return Ok(client.clone());
        }
        let client = self.access.client().await?;
        self.client = Some(client.clone());
        Ok(client)
    }

    async fn write_if_different(&self, client: &ApiClient) -> Result<bool, UpdateError> {
        let name = &self.target.name;
        let configmaps = Collection::of::<ConfigMap>(Some(self.target.namespace.as_str()));
        let stored = match client.get(&configmaps, name).await? {
            Some(object) => client.read(&object)?,
            None => shapes::ConfigMap::default(),
        };

        let hosts = self.view.entries().render_within(MAX_LINE_LEN);
        if stored.data.get(KEY) == Some(&hosts) {
            return Ok(false);
        }
        if hosts.len() + size_of_other_keys(&stored) > MAX_SIZE {
            return Err(UpdateError::TooLarge);
        }
        // The read may have been slow enough for the lead to run out.
        if !self.election.is_leader() {
            return Ok(false);
        }

        let own_fields = ConfigMap {
            metadata: ObjectMeta {
                name: Some(name.clone()),
                ..ObjectMeta::default()
            },
            data: Some(BTreeMap::from([(KEY.to_owned(), hosts)])),
            ..ConfigMap::default()
        };
        client.apply(&configmaps, name, &own_fields).await?;
        Ok(true)
    }
}

/// Something that RBAC has to allow.
pub struct Permission {
    pub collection: Collection,
    /// The one object that it is about, or else all of the collection.
    pub name: Option<String>,
    pub verbs: &'static [&'static str],
}

/// What the mirror needs in order to keep `target`, if that exists already.
pub fn required_rights(target: &ObjectName) -> [Permission; 3] {
    let namespace = Some(target.namespace.as_str());
    [
        Permission {
            collection: Collection::of::<ConfigMap>(namespace),
            name: Some(target.name.clone()),
            verbs: &["get", "patch"],
        },
        // RBAC cannot limit `create` to one name.
        Permission {
            collection: Collection::of::<Lease>(namespace),
            name: None,
            verbs: &["create"],
        },
        Permission {
            collection: Collection::of::<Lease>(namespace),
            name: Some(lease_name(target)),
            verbs: &["get", "update"],
        },
    ]
}

fn lease_name(target: &ObjectName) -> String {
    format!("rollcall-hosts-{}", target.name)
}

/// The bytes that count towards the API server's limit, but for those of [`KEY`].
fn size_of_other_keys(stored: &shapes::ConfigMap) -> usize {
    let size = |values: &BTreeMap<String, String>| -> usize {
        let others = values.iter().filter(|(key, _)| *key != KEY);
        others.map(|(_, value)| value.len()).sum()
    };
    // Four characters of base64 stand for three bytes.
    size(&stored.data) + size(&stored.binary_data) / 4 * 3
}

const KEY: &str = "hosts";
/// The API server's limit on the values of a ConfigMap.
const MAX_SIZE: usize = 1 << 20;
/// A server whose data is older than this leaves the writing to others.
const MAX_AGE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// CoreDNS stops reading at a line of 64 KiB.
const MAX_LINE_LEN: usize = 60_000;
