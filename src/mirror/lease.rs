//! Elects one server with a Lease.
//!
//! No clocks are compared: a Lease has lapsed when this server has seen it stay
//! the same for its whole duration.

use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;

use crate::apiserver::{ApiClient, ApiError, Collection, StoredObject, shapes};

/// This server's part in the election that one Lease decides.
pub struct Election {
    leases: Collection,
    lease_name: String,
    /// What this server writes as the holder.
    identity: String,
    observed: Option<Observation>,
    leads_until: Option<Instant>,
}

/// The Lease as it was last seen, and since when it has been so.
struct Observation {
    lease: StoredObject,
    since: Instant,
}

impl Election {
    pub fn new(namespace: &str, lease_name: String) -> Self {
        Self {
            leases: Collection::of::<Lease>(Some(namespace)),
            lease_name,
            // Two processes may share a host name during an upgrade.
            identity: format!("{}_{:08x}", crate::sys::host_name(), fastrand::u32(..)),
            observed: None,
            leads_until: None,
        }
    }

    /// Whether this server holds the Lease, and has renewed it lately.
    pub fn is_leader(&self) -> bool {
        self.leads_until.is_some_and(|end| Instant::now() < end)
    }

    /// Takes or renews the Lease if it can. Call it every [`RENEW_INTERVAL`].
    pub async fn contend(&mut self, client: &ApiClient) -> Result<(), ApiError> {
        let started = Instant::now();
        let outcome = match client.get(&self.leases, &self.lease_name).await? {
            None => client.create(&self.leases, &self.claim()).await,
            Some(stored) => {
                let lease: shapes::Lease = client.read(&stored)?;
                let unchanged_for = self.observe(&stored);
                if !self.may_take(&lease.spec, unchanged_for) {
                    self.leads_until = None;
                    return Ok(());
                }
                self.update(client, stored, self.claim()).await
            }
        };

        match outcome {
            Ok(lease) => {
                self.observed = Some(Observation {
                    lease,
                    since: started,
                });
                self.leads_until = Some(started + LEAD_TIME);
            }
            // Another server was quicker.
            Err(error) if error.is_conflict() => self.leads_until = None,
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Lets another server take over without waiting for the Lease to lapse.
    pub async fn resign(&mut self, client: &ApiClient) {
        let was_leader = self.leads_until.take().is_some();
        let observed = self.observed.take();
        if was_leader && let Some(observed) = observed {
            let vacant = self.lease_with(LeaseSpec {
                holder_identity: Some(String::new()),
                ..LeaseSpec::default()
            });
            // If this fails, the Lease lapses.
            let _ = self.update(client, observed.lease, vacant).await;
        }
    }

    /// Returns for how long the Lease has been as it is now.
    fn observe(&mut self, lease: &StoredObject) -> Duration {
        if let Some(observed) = &self.observed
            && observed.lease == *lease
        {
            return observed.since.elapsed();
        }
        self.observed = Some(Observation {
            lease: lease.clone(),
            since: Instant::now(),
        });
        Duration::ZERO
    }

    fn may_take(&self, spec: &shapes::LeaseSpec, unchanged_for: Duration) -> bool {
        let is_vacant = spec.holder_identity.is_empty();
        let is_own = spec.holder_identity == self.identity;
        let seconds = spec.lease_duration_seconds.unwrap_or(DURATION_SECONDS);
        let has_lapsed = unchanged_for.as_secs_f64() >= f64::from(seconds);
        is_vacant || is_own || has_lapsed
    }

    /// The fields that make this server the holder, as of now.
    fn claim(&self) -> Lease {
        self.lease_with(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(DURATION_SECONDS),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..LeaseSpec::default()
        })
    }

    fn lease_with(&self, spec: LeaseSpec) -> Lease {
        Lease {
            metadata: ObjectMeta {
                name: Some(self.lease_name.clone()),
                ..ObjectMeta::default()
            },
            spec: Some(spec),
        }
    }

    async fn update(
        &self,
        client: &ApiClient,
        stored: StoredObject,
        changes: Lease,
    ) -> Result<StoredObject, ApiError> {
        client
            .update(&self.leases, &self.lease_name, stored, &changes)
            .await
    }
}

/// How often a server renews the Lease, or looks whether it has lapsed.
pub const RENEW_INTERVAL: Duration = Duration::from_secs(3);
/// How long the others wait after a renewal before they take over.
const DURATION_SECONDS: i32 = 15;
/// The leader stops writing well before anyone else may start.
const LEAD_TIME: Duration = Duration::from_secs(10);
