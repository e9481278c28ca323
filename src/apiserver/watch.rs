//! Follows one collection: list, watch from there, and list again when the
//! watch cannot be resumed. A slow round of lists puts right what a watch never
//! reports, as after a restore of etcd.

use std::io;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use kube::api::{ListParams, WatchParams};
use kube::core::Request;
use tokio::io::AsyncBufRead;

use super::shapes::{Bare, ListMetadata, Metadata};
use super::{Access, Client, Collection, Encoded, Failure, json, protobuf};
use crate::health::backoff::{Backoff, jittered};

/// What a watch reports to.
pub trait Handler {
    /// Discards any list that was left unfinished.
    fn begin_list(&mut self);

    fn stage(&mut self, metadata: &Metadata, object: Encoded<'_>);

    /// The staged objects are all that exist at `version`.
    fn commit(&mut self, version: &str);

    /// An object was added or changed, or with `None` deleted.
    fn apply(&mut self, metadata: &Metadata, object: Option<Encoded<'_>>);

    /// A watch has opened, or there is nothing to watch.
    fn recover(&mut self) {}

    /// The server was last heard from at `last_heard`. The watch tries again by itself.
    fn fail(&mut self, failure: &Failure, last_heard: Instant);
}

pub struct Watch<H> {
    collection: Collection,
    access: Access,
    client: Client,
    handler: H,
    relist_interval: Duration,
    path: String,
    /// Where to resume. Without it, a list is due.
    version: Option<String>,
    relist_at: Option<Instant>,
    watching_since: Option<Instant>,
    last_heard: Instant,
    may_list_from_cache: bool,
    has_failed: bool,
    /// Watches in a row that opened, and have not yet shown that they work.
    unproven: u32,
}

impl<H: Handler> Watch<H> {
    /// `client` comes from `access`, which is read again after each failure.
    pub fn new(
        collection: Collection,
        access: Access,
        client: Client,
        relist_interval: Duration,
        handler: H,
    ) -> Self {
        Self {
            path: collection.path("v1"),
            collection,
            access,
            client,
            handler,
            relist_interval,
            version: None,
            relist_at: None,
            watching_since: None,
            last_heard: Instant::now(),
            may_list_from_cache: true,
            has_failed: false,
            unproven: 0,
        }
    }

    /// For a caller that already has objects, which a cached list could be older than.
    pub fn never_list_from_cache(&mut self) {
        self.may_list_from_cache = false;
    }

    pub async fn run(mut self) {
        let mut backoff = Backoff::up_to(MAX_BACKOFF);
        loop {
            let outcome = self.list_and_watch().await;
            let since = self.watching_since.take();
            let was_steady = since.is_some_and(|since| since.elapsed() >= STEADY_TIME);
            if was_steady {
                backoff.reset();
            }
            match outcome {
                Ok(()) if was_steady => {}
                // A server or proxy that ends each watch at once must not be hammered.
                Ok(()) => backoff.pause().await,
                // With no version, it is a list that has expired, and there is no watch.
                Err(failure) if self.version.is_some() && self.calls_for_list(&failure) => {
                    tracing::info!("listing {} again: {failure}", self.collection.resource);
                    self.version = None;
                    backoff.pause().await;
                }
                Err(failure) => {
                    self.handler.fail(&failure, self.last_heard);
                    self.has_failed = true;
                    let least_pause = failure.retry_after.unwrap_or_default();
                    tokio::time::sleep(least_pause.min(MAX_RETRY_AFTER)).await;
                    backoff.pause().await;
                    if failure.code != Some(429) {
                        self.reconnect().await;
                    }
                }
            }
        }
    }

    /// The address, the certificates or the token may have been replaced.
    async fn reconnect(&mut self) {
        match self.access.client().await {
            Ok(client) => self.client = client,
            Err(fault) => tracing::warn!("keeping the old credentials: {fault}"),
        }
    }

    fn calls_for_list(&self, failure: &Failure) -> bool {
        failure.is_expired() || self.collection.is_custom && failure.code == Some(404)
    }

    async fn list_and_watch(&mut self) -> Result<(), Failure> {
        if self.has_failed && self.is_ahead_of_server().await? {
            tracing::warn!(
                "the API server's {} have gone back in time; listing them again",
                self.collection.resource
            );
            self.version = None;
        }
        self.has_failed = false;
        let Some(version) = self.starting_point().await? else {
            self.handler.begin_list();
            self.handler.commit("");
            self.handler.recover();
            (self.version, self.last_heard) = (None, Instant::now());
            return Ok(());
        };
        self.version = Some(version.clone());
        // Random, so that many servers do not all come back at once.
        let mut parameters = WatchParams::default().timeout(fastrand::u32(WATCH_SECONDS));
        parameters.label_selector = self.collection.labels.clone();
        let request = Request::new(&self.path).watch(&parameters, &version);
        let mut body = self.client.stream(&self.collection, request).await?;
        self.watching_since = Some(Instant::now());
        // A server or proxy may open each watch, and then fail it.
        self.unproven += 1;
        if self.unproven <= 2 {
            self.last_heard = Instant::now();
            self.handler.recover();
        }
        let relist_at = self.relist_at.unwrap_or_else(Instant::now);
        let follow = async {
            loop {
                let is_open = self.handle_next_event(&mut body).await?;
                self.last_heard = Instant::now();
                if std::mem::take(&mut self.unproven) > 2 {
                    self.handler.recover();
                }
                if !is_open {
                    return Ok(());
                }
            }
        };
        (tokio::time::timeout_at(relist_at.into(), follow).await).unwrap_or(Ok(()))
    }

    /// The version to watch from, after a list if one is due. Nothing if the collection is absent.
    async fn starting_point(&mut self) -> Result<Option<String>, Failure> {
        if self.version.is_some() && self.relist_at.is_some_and(|due| Instant::now() < due) {
            return Ok(self.version.clone());
        }
        let outcome = match self.locate().await {
            Ok(true) => self.list().await.map(Some),
            other => other.map(|_| None),
        };
        match outcome {
            // A routine list that fails must not stop a watch that works.
            Err(failure) if self.version.is_some() => {
                let resource = self.collection.resource;
                tracing::warn!("cannot list {resource} again for now: {failure}");
                self.relist_at = Some(Instant::now() + jittered(RELIST_RETRY));
                Ok(self.version.clone())
            }
            outcome => outcome,
        }
    }

    /// After a restore of etcd, a watch from a version yet to come just stays silent.
    async fn is_ahead_of_server(&self) -> Result<bool, Failure> {
        let Some(own) = self
            .version
            .as_ref()
            .and_then(|version| version.parse::<u64>().ok())
        else {
            return Ok(false);
        };
        let request = Request::new(&self.path).list(&ListParams::default().limit(1));
        let body = self.client.stream(&self.collection, request).await?;
        let page = match self.collection.is_custom {
            true => json::read(body).await.map(|list: json::List| list.metadata),
            false => protobuf::read_list(body, |_| Ok(())).await,
        };
        let page = page.map_err(|error| self.client.broken(&error))?;
        Ok(page
            .resource_version
            .parse()
            .is_ok_and(|theirs: u64| theirs < own))
    }

    /// Returns whether the collection exists.
    async fn locate(&mut self) -> Result<bool, Failure> {
        if self.collection.is_custom {
            match self.client.served_version(&self.collection).await? {
                Some(version) => self.path = self.collection.path(&version),
                None => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Returns the version that the list was taken at.
    async fn list(&mut self) -> Result<String, Failure> {
        // The first list may come from the server's cache, which is quick, and
        // the watch then catches up. A later one must not go back in time.
        let mut parameters = match self.relist_at {
            _ if self.collection.is_custom => ListParams::default().limit(JSON_PAGE_SIZE),
            None if self.may_list_from_cache => ListParams::default().match_any(),
            _ => ListParams::default().limit(PAGE_SIZE),
        };
        parameters.label_selector = self.collection.labels.clone();
        self.handler.begin_list();
        let version = loop {
            let request = Request::new(&self.path).list(&parameters);
            // A cache that is still filling refuses a whole list, and a slow link may
            // not carry one in time. Pages work in both cases.
            let body = self.client.stream(&self.collection, request).await;
            let body = body.inspect_err(|failure| {
                self.may_list_from_cache &= !matches!(failure.code, Some(429 | 504));
            })?;
            let page = self.stage_page(body).await;
            self.may_list_from_cache &= page.is_ok();
            let page = page.map_err(|error| self.client.broken(&error))?;
            if page.next_page.is_empty() {
                break page.resource_version;
            }
            parameters = parameters.continue_token(&page.next_page);
        };
        self.last_heard = Instant::now();
        self.relist_at = Some(Instant::now() + jittered(self.relist_interval));
        self.handler.commit(&version);
        self.unproven = 0;
        Ok(version)
    }

    async fn stage_page(&mut self, body: impl AsyncBufRead + Unpin) -> io::Result<ListMetadata> {
        let mut stage = |object: Encoded<'_>| {
            self.handler.stage(&metadata_of(object)?, object);
            Ok(())
        };
        if !self.collection.is_custom {
            return protobuf::read_list(body, |item| stage(Encoded::Protobuf(item))).await;
        }
        let mut list: json::List = json::read(body).await?;
        (list.items.iter_mut()).try_for_each(|item| stage(Encoded::json(item)))?;
        Ok(list.metadata)
    }

    /// Returns false at the clean end of the watch.
    async fn handle_next_event(
        &mut self,
        body: impl AsyncBufRead + Unpin,
    ) -> Result<bool, Failure> {
        let outcome = if self.collection.is_custom {
            let event = json::read_event(body).await;
            let event = event.map_err(|error| self.client.broken(&error))?;
            event.map(|mut e| self.handle_event(&e.r#type, Encoded::json(&mut e.object)))
        } else {
            let event = protobuf::read_event(body).await;
            let event = event.map_err(|error| self.client.broken(&error))?;
            event.map(|(kind, object)| self.handle_event(&kind, Encoded::Protobuf(&object)))
        };
        Ok(outcome.transpose()?.is_some())
    }

    fn handle_event(&mut self, kind: &str, object: Encoded<'_>) -> Result<(), Failure> {
        let broken = |error: io::Error| self.client.broken(&error);
        if kind == "ERROR" {
            let status = object.decode().map_err(io::Error::other).map_err(broken)?;
            let grant = self.collection.grant(&["list", "watch"]);
            return Err(Failure::of_status(&status, &grant));
        }
        let metadata = metadata_of(object).map_err(broken)?;
        match kind {
            "ADDED" | "MODIFIED" => self.handler.apply(&metadata, Some(object)),
            "DELETED" => self.handler.apply(&metadata, None),
            _ => {}
        }
        self.version = Some(metadata.resource_version).filter(|version| !version.is_empty());
        Ok(())
    }
}

fn metadata_of(object: Encoded<'_>) -> io::Result<Metadata> {
    Ok(object.decode::<Bare>().map_err(io::Error::other)?.metadata)
}

/// Also how often an absent custom resource is looked for.
const MAX_BACKOFF: Duration = Duration::from_secs(15);
/// The API server asks for 32 s at most.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);
/// A watch that lasted this long was working.
const STEADY_TIME: Duration = Duration::from_secs(10);
/// The server ends each watch within this time, and so shows that it is alive.
const WATCH_SECONDS: RangeInclusive<u32> = 30..=45;
const PAGE_SIZE: u32 = 500;
/// A page of JSON is held whole.
const JSON_PAGE_SIZE: u32 = 100;
const RELIST_RETRY: Duration = Duration::from_secs(60);
