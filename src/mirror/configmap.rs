//! Keeps the snapshot's names in the key `hosts` of a ConfigMap. Of many
//! servers, the one that holds a Lease writes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::Report;
use super::entries::View;
use super::lease::{Lease, RENEW_INTERVAL};
use crate::apiserver::{Client, Collection};
use crate::config::{Config, ObjectName};
use crate::health::freshness::Freshness;
use crate::metrics::Metrics;
use crate::snapshot::Current;

pub struct ConfigMap {
    target: ObjectName,
    config: Arc<Config>,
    view: View,
    lease: Lease,
    freshness: Freshness,
    metrics: Arc<Metrics>,
    report: Report,
    /// Dropped after a failure, since the credentials may have been replaced.
    client: Option<Client>,
}

impl ConfigMap {
    pub fn new(
        target: ObjectName,
        current: Current,
        config: &Arc<Config>,
        freshness: &Freshness,
        metrics: &Arc<Metrics>,
    ) -> Self {
        Self {
            config: Arc::clone(config),
            view: View::new(current, Arc::clone(config)),
            lease: Lease::new(target.namespace.as_str(), lease_name(&target)),
            freshness: freshness.clone(),
            metrics: Arc::clone(metrics),
            report: Report::new(
                format!("ConfigMap {target}"),
                metrics.mirror("hosts-configmap"),
            ),
            client: None,
            target,
        }
    }

    pub async fn run(mut self, stop: CancellationToken) {
        stop.run_until_cancelled(self.keep()).await;
        if let Some(client) = &self.client {
            self.lease.release(client).await;
        }
    }

    async fn keep(&mut self) {
        let (mut renew_at, mut write_from) = (Instant::now(), Instant::now());
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let (now, may_write) = (Instant::now(), Instant::now() >= write_from);
            let has_changed = may_write && self.view.refresh();
            let renews = now >= renew_at;
            // Each renewal is also the time to look for someone else's edit.
            if !self.view.is_complete || !(renews || has_changed && self.lease.is_held()) {
                continue;
            }
            if renews {
                renew_at = now + RENEW_INTERVAL;
            }
            let outcome = self.step(renews, may_write).await;
            match outcome {
                Ok(true) => write_from = Instant::now() + self.config.mirrors.update_interval,
                Ok(false) => {}
                Err(_) => self.client = None,
            }
            self.metrics.leader.set(self.lease.is_held().into());
            self.report.note(outcome);
        }
    }

    async fn step(&mut self, renews: bool, may_write: bool) -> Result<bool, String> {
        let client = match &self.client {
            Some(client) => client.clone(),
            None => self.config.api_access().client().await?,
        };
        self.client = Some(client.clone());
        if self.freshness.age() > MAX_AGE {
            // Another server may still have its watches.
            self.lease.release(&client).await;
            return Err("this server's watches are failing, so its names may be old".to_owned());
        }
        if renews {
            (self.lease.contend(&client).await).map_err(|failure| failure.to_string())?;
        }
        match may_write && self.lease.is_held() {
            true => self.write(&client).await,
            false => Ok(false),
        }
    }

    async fn write(&self, client: &Client) -> Result<bool, String> {
        let ObjectName { namespace, name } = &self.target;
        let collection = Collection::built_in("", "configmaps", Some(namespace.as_str()));
        let stored = client.get(&collection, name).await;
        let stored = stored.map_err(|f| f.to_string())?.unwrap_or_default();
        let hosts = self.view.entries.render_within(MAX_LINE_LEN);
        if stored["data"][KEY] == hosts {
            return Ok(false);
        }
        if hosts.len() + size_of_other_keys(&stored) > MAX_SIZE {
            return Err(
                "the names would take it past the limit of 1 MiB, so it keeps its last \
                        content; choose fewer with --hosts-suffix"
                    .to_owned(),
            );
        }
        if !self.lease.is_held() {
            return Ok(false);
        }
        let object = json!({
            "apiVersion": "v1", "kind": "ConfigMap",
            "metadata": {"name": name}, "data": {KEY: hosts},
        });
        let outcome = client.apply(&collection, name, &object).await;
        outcome.map(|_| true).map_err(|failure| failure.to_string())
    }
}

/// What the mirror has to be allowed: on which objects, by what name, and the verbs.
pub fn rights(target: &ObjectName) -> [(Collection, Option<String>, &'static [&'static str]); 3] {
    let within =
        |group, resource| Collection::built_in(group, resource, Some(target.namespace.as_str()));
    let leases = within("coordination.k8s.io", "leases");
    [
        (
            within("", "configmaps"),
            Some(target.name.clone()),
            &["get", "patch"],
        ),
        (leases.clone(), None, &["create"]),
        (leases, Some(lease_name(target)), &["get", "update"]),
    ]
}

fn lease_name(target: &ObjectName) -> String {
    format!("rollcall-hosts-{}", target.name)
}

fn size_of_other_keys(stored: &Value) -> usize {
    let size = |field: &str| -> usize {
        let entries = stored[field].as_object().into_iter().flatten();
        let others = entries.filter(|(key, _)| *key != KEY);
        others
            .filter_map(|(_, value)| value.as_str())
            .map(str::len)
            .sum()
    };
    size("data") + size("binaryData") / 4 * 3
}

const KEY: &str = "hosts";
const MAX_SIZE: usize = 1 << 20;
const MAX_AGE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// CoreDNS stops reading at a line of 64 KiB.
const MAX_LINE_LEN: usize = 60_000;
