//! Elects one server with a Lease.
//!
//! No clocks are compared: a Lease has lapsed when this server has seen it stay
//! the same for its whole duration.

use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use crate::apiserver::{Client, Collection, Failure};

pub struct Lease {
    collection: Collection,
    name: String,
    identity: String,
    /// The object as last seen, and since when it has been so.
    observed: Option<(Value, Instant)>,
    held_until: Option<Instant>,
}

impl Lease {
    pub fn new(namespace: &str, name: String) -> Self {
        Self {
            collection: Collection::built_in("coordination.k8s.io", "leases", Some(namespace)),
            name,
            // Two processes may share a host name during an upgrade.
            identity: format!("{}_{:08x}", crate::sys::host_name(), fastrand::u32(..)),
            observed: None,
            held_until: None,
        }
    }

    pub fn is_held(&self) -> bool {
        self.held_until.is_some_and(|end| Instant::now() < end)
    }

    /// Takes or renews the Lease if it can. Call it every [`RENEW_INTERVAL`].
    pub async fn contend(&mut self, client: &Client) -> Result<(), Failure> {
        let started = Instant::now();
        let outcome = match client.get(&self.collection, &self.name).await? {
            None => {
                let empty = json!({
                    "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
                    "metadata": {"name": self.name},
                });
                client.create(&self.collection, &self.claimed(empty)).await
            }
            Some(lease) if self.is_open(&lease) => {
                (client.update(&self.collection, &self.name, &self.claimed(lease))).await
            }
            Some(_) => {
                self.held_until = None;
                return Ok(());
            }
        };
        match outcome {
            Ok(lease) => {
                self.observed = Some((lease, started));
                self.held_until = Some(started + HOLD_TIME);
            }
            // Another server was quicker.
            Err(failure) if failure.code == Some(409) => self.held_until = None,
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    /// Lets another server take over without waiting for the Lease to lapse.
    pub async fn release(&mut self, client: &Client) {
        if let (Some(_), Some((mut lease, _))) = (self.held_until.take(), self.observed.take()) {
            lease.pointer_mut("/spec/holderIdentity").map(Value::take);
            // If this fails, it lapses.
            let _ = client.update(&self.collection, &self.name, &lease).await;
        }
    }

    fn is_open(&mut self, lease: &Value) -> bool {
        self.observed.take_if(|(known, _)| known != lease);
        let (_, since) = (self.observed).get_or_insert_with(|| (lease.clone(), Instant::now()));
        let holder = lease["spec"]["holderIdentity"].as_str().unwrap_or_default();
        let seconds = lease["spec"]["leaseDurationSeconds"].as_u64();
        holder.is_empty()
            || holder == self.identity
            || since.elapsed().as_secs() >= seconds.unwrap_or(DURATION_SECONDS)
    }

    fn claimed(&self, lease: Value) -> Value {
        let now = humantime::format_rfc3339_micros(SystemTime::now()).to_string();
        let spec = json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": DURATION_SECONDS,
            "renewTime": now,
        });
        let Value::Object(mut fields) = lease else {
            return lease;
        };
        fields.insert("spec".to_owned(), spec);
        fields.into()
    }
}

pub const RENEW_INTERVAL: Duration = Duration::from_secs(3);
const DURATION_SECONDS: u64 = 15;
/// The holder stops writing well before anyone else may start.
const HOLD_TIME: Duration = Duration::from_secs(10);
