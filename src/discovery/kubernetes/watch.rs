//! Keeps the index in step with the API server: list, watch from there, and
//! list again when the watch cannot be resumed. A slow round of lists puts right
//! what a watch never reports, as after a restore of etcd.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use kube::api::ListParams;
use prost::Message;

use super::api;
use super::client::{Access, Client, Failure};
use super::index::{Index, Listing};
use super::objects::{self, Key, Kind, Object};
use super::protobuf::{self, Event, Status};
use crate::config::{Config, PodMode};
use crate::lifecycle::{Awaited, Lifecycle, Vital};
use crate::metrics::{Metrics, SourceMetrics};
use crate::registry::Publisher;
use crate::sys;

/// One watch for each kind that the config needs.
pub struct Watches(Vec<Watch>);

impl Watches {
    /// Fails only if the credentials cannot be read.
    pub async fn new(
        access: Access,
        index: Index,
        publisher: Publisher,
        lifecycle: &Lifecycle,
        metrics: &Arc<Metrics>,
    ) -> Result<Self, String> {
        let client = access.client().await?;
        let config = Arc::clone(index.config());
        let mut kinds = vec![Kind::Namespace, Kind::Service, Kind::EndpointSlice];
        kinds.extend((config.pods == PodMode::Verified).then_some(Kind::Pod));
        let shared = Arc::new(Mutex::new(Shared {
            index,
            publisher,
            unlisted: kinds.len(),
        }));
        let watch = |kind: Kind| Watch {
            kind,
            access: access.clone(),
            client: client.clone(),
            config: Arc::clone(&config),
            shared: Arc::clone(&shared),
            version: None,
            relist_at: Instant::now(),
            watching_since: None,
            is_failing: false,
            first_list: Some(lifecycle.wait_for(format!("the first list of {}", kind.resource()))),
            metrics: metrics.source(kind.resource()),
            all_metrics: Arc::clone(metrics),
            _vital: lifecycle.vital(format!("the watch of {}", kind.resource())),
        };
        Ok(Self(kinds.into_iter().map(watch).collect()))
    }

    pub fn spawn(self) {
        for watch in self.0 {
            tokio::spawn(watch.run());
        }
    }
}

struct Shared {
    index: Index,
    publisher: Publisher,
    /// How many kinds have never been listed.
    unlisted: usize,
}

impl Shared {
    /// Holds all back until every kind is listed: a headless Service without
    /// its slices would be denied.
    fn publish(&mut self, observed: Instant) {
        if self.unlisted == 0 {
            let changes = self.index.take_changes();
            if !changes.is_empty() {
                self.publisher.publish(changes, observed);
            }
        }
    }
}

struct Watch {
    kind: Kind,
    access: Access,
    client: Client,
    config: Arc<Config>,
    shared: Arc<Mutex<Shared>>,
    /// Where to resume. Without it, a list is due.
    version: Option<String>,
    relist_at: Instant,
    watching_since: Option<Instant>,
    is_failing: bool,
    first_list: Option<Awaited>,
    metrics: SourceMetrics,
    all_metrics: Arc<Metrics>,
    _vital: Vital,
}

impl Watch {
    async fn run(mut self) {
        let mut backoff = Backoff::default();
        loop {
            let outcome = self.list_and_watch().await;
            let since = self.watching_since.take();
            let was_steady = since.is_some_and(|since| since.elapsed() >= STEADY_TIME);
            if was_steady {
                backoff = Backoff::default();
            }
            let mut least_pause = Duration::ZERO;
            match outcome {
                Ok(()) if was_steady => continue,
                // A server or proxy that ends each watch at once must not be hammered.
                Ok(()) => {}
                Err(Failure::Expired) => {
                    tracing::info!(
                        "listing {} again: {}",
                        self.kind.resource(),
                        Failure::Expired
                    );
                    self.version = None;
                }
                Err(Failure::Other {
                    message,
                    retry_after,
                }) => {
                    self.report(message);
                    least_pause = retry_after.unwrap_or_default().min(MAX_BACKOFF);
                }
            }
            tokio::time::sleep(least_pause + backoff.next_pause()).await;
            // The certificates or the token may have been replaced.
            if self.is_failing
                && let Ok(client) = self.access.client().await
            {
                self.client = client;
            }
        }
    }

    async fn list_and_watch(&mut self) -> Result<(), Failure> {
        let version = match self
            .version
            .clone()
            .filter(|_| Instant::now() < self.relist_at)
        {
            Some(version) => version,
            None => self.list().await?,
        };
        self.version = Some(version.clone());
        let mut body = self.client.watch(self.kind, &version).await?;
        self.watching_since = Some(Instant::now());
        if std::mem::take(&mut self.is_failing) {
            tracing::info!("watching {} again", self.kind.resource());
            self.metrics.failing.set(0);
        }
        let mut relist_due = std::pin::pin!(tokio::time::sleep_until(self.relist_at.into()));
        loop {
            let event = tokio::select! {
                event = protobuf::read_event(&mut body) => event,
                () = &mut relist_due => Ok(None),
            };
            match event {
                Ok(Some(event)) => self.handle_event(&event)?,
                Ok(None) => return Ok(()),
                Err(error) => return Err(self.client.broken(&error)),
            }
        }
    }

    /// Returns the version that the list was taken at.
    async fn list(&mut self) -> Result<String, Failure> {
        // The first list may come from the server's cache, which is quick, and
        // the watch then catches up. A later one must not go back in time.
        let mut parameters = match self.first_list {
            Some(_) => ListParams::default().match_any(),
            None => ListParams::default().limit(PAGE_SIZE),
        };
        let mut listing = Listing::new(self.kind);
        let version = loop {
            let body = self.client.list(self.kind, &parameters).await?;
            let stage = |item: &[u8]| {
                let metadata = metadata_of(item)?;
                if let (key, Some(object)) = self.reduce(&metadata, item) {
                    self.shared().index.stage(&mut listing, key, object);
                }
                Ok(())
            };
            let page = protobuf::read_list(body, stage).await;
            let page = page.map_err(|error| self.client.broken(&error))?;
            if page.next_page.is_empty() {
                break page.resource_version;
            }
            parameters = parameters.continue_token(&page.next_page);
        };
        let first_list = self.first_list.take();
        self.relist_at =
            Instant::now() + self.config.relist_interval.mul_f64(0.5 + fastrand::f64());
        let mut shared = self.shared();
        let differences = shared.index.commit(listing);
        if first_list.is_none() {
            self.metrics.corrections.inc_by(differences as u64);
        }
        shared.unlisted -= usize::from(first_list.is_some());
        shared.publish(Instant::now());
        self.metrics.listings.inc();
        sys::release_free_memory();
        Ok(version)
    }

    fn handle_event(&mut self, event: &Event) -> Result<(), Failure> {
        let observed = Instant::now();
        let broken = |error: io::Error| self.client.broken(&error);
        let object = event.object().map_err(broken)?;
        if event.r#type == "ERROR" {
            let status = Status::decode(object).map_err(|error| broken(error.into()))?;
            return Err(Failure::of_status(self.kind, &status, None));
        }
        let metadata = metadata_of(&object).map_err(broken)?;
        let change = match event.r#type.as_str() {
            "ADDED" | "MODIFIED" => Some(self.reduce(&metadata, &object)),
            "DELETED" => Some((self.kind.key(&metadata), None)),
            _ => None,
        };
        if let Some((_, Some(Object::Slice { service, .. }))) = &change {
            self.observe_programming(service, &object);
        }
        if let Some((key, object)) = change {
            let mut shared = self.shared();
            shared.index.set(self.kind, key, object);
            shared.publish(observed);
        }
        self.version = Some(metadata.resource_version).filter(|version| !version.is_empty());
        Ok(())
    }

    /// The slice controller notes when the change to a pod or Service was made.
    fn observe_programming(&self, service: &str, slice: &[u8]) -> Option<()> {
        let annotations = api::Annotated::decode(slice).ok()?.metadata.annotations;
        let text = annotations.get("endpoints.kubernetes.io/last-change-trigger-time")?;
        let delay = humantime::parse_rfc3339(text).ok()?.elapsed().ok()?;
        let kind = match self.shared().index.is_headless(service)? {
            true => "headless_with_selector",
            false => "cluster_ip",
        };
        let histogram = self
            .all_metrics
            .programming
            .get_or_create(&[("service_kind", kind)]);
        histogram.observe(delay.as_secs_f64());
        Some(())
    }

    /// An object that is not valid costs only its own names.
    fn reduce(&self, metadata: &api::Metadata, encoded: &[u8]) -> (Key, Option<Object>) {
        let (kind, key) = (self.kind, self.kind.key(metadata));
        let object = objects::reduce(&self.config, kind, metadata, encoded);
        let object = object.unwrap_or_else(|fault| {
            tracing::error!("{kind:?} {key:?} is not served: {fault}");
            self.metrics.rejected.inc();
            None
        });
        (key, object)
    }

    fn report(&mut self, message: String) {
        let resource = self.kind.resource();
        self.is_failing = true;
        self.metrics.errors.inc();
        self.metrics.failing.set(1);
        tracing::warn!("cannot watch {resource}: {message}");
        if let Some(first_list) = &self.first_list {
            first_list.explain(message);
        }
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        // A watch that panicked has already failed /health.
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn metadata_of(object: &[u8]) -> io::Result<api::Metadata> {
    Ok(api::Bare::decode(object)?.metadata)
}

/// Pauses that double, each drawn at random from the upper half of its range.
#[derive(Default)]
struct Backoff {
    ceiling: Duration,
}

impl Backoff {
    fn next_pause(&mut self) -> Duration {
        self.ceiling = (self.ceiling * 2).clamp(MIN_BACKOFF, MAX_BACKOFF);
        self.ceiling.mul_f64(0.5 + fastrand::f64() / 2.0)
    }
}

const MIN_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(15);
/// A watch that lasted this long was working.
const STEADY_TIME: Duration = Duration::from_secs(10);
const PAGE_SIZE: u32 = 500;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_grows_to_its_cap_with_jitter() {
        fastrand::seed(1);
        let mut backoff = Backoff::default();
        let pauses: Vec<Duration> = (0..20).map(|_| backoff.next_pause()).collect();
        assert!((MIN_BACKOFF / 2..=MIN_BACKOFF).contains(&pauses[0]));
        let capped = &pauses[10..];
        assert!(
            capped
                .iter()
                .all(|p| (MAX_BACKOFF / 2..=MAX_BACKOFF).contains(p))
        );
        assert!(capped.array_windows().all(|[a, b]| a != b));
    }
}
