//! Follows one collection: list, watch from there, and list again when the
//! watch cannot be resumed. A slow round of lists puts right what a watch never
//! reports, as after a restore of etcd.

use std::io;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use kube::api::{ListParams, WatchParams};
use kube::core::Request;
use tokio::io::AsyncBufRead;

use super::access::Access;
use super::client::{ApiClient, LIST_AND_WATCH};
use super::collection::Collection;
use super::encoded::Encoded;
use super::error::ApiError;
use super::shapes::{Bare, ListMetadata, Metadata};
use super::{json, protobuf};
use crate::health::backoff::{Backoff, jittered};

/// Keeps a [`Handler`] told of every object in a collection, through any failure.
pub struct Watch<H> {
    collection: Collection,
    access: Access,
    client: ApiClient,
    handler: H,
    relist_interval: Duration,
    /// The collection's URL path, at the API version that is served.
    path: String,
    /// The resource version to resume from. Without it, a list is due.
    version: Option<String>,
    /// When the next routine list is due. Absent until the first list is done.
    relist_at: Option<Instant>,
    /// When the present watch opened.
    watching_since: Option<Instant>,
    last_heard: Instant,
    may_list_from_cache: bool,
    /// After a failure, the server that answers may have been restored from a backup.
    has_failed: bool,
    /// How many watches in a row have opened, and then shown no sign of working.
    unproven_watches: u32,
}

/// What a [`Watch`] reports to.
pub trait Handler {
    /// A list begins. Any list that was left unfinished is to be discarded.
    fn begin_list(&mut self);

    /// Takes one object of the list, which counts only once the list is committed.
    fn stage(&mut self, metadata: &Metadata, object: Encoded<'_>);

    /// The staged objects are all that exist at `version`.
    fn commit(&mut self, version: &str);

    /// An object was added or changed, or with `None` deleted.
    fn apply(&mut self, metadata: &Metadata, object: Option<Encoded<'_>>);

    /// A watch has opened, or there is nothing to watch.
    fn recover(&mut self) {}

    /// The server was last heard from at `last_heard`. The watch tries again by itself.
    fn fail(&mut self, error: &ApiError, last_heard: Instant);
}

impl<H: Handler> Watch<H> {
    /// `client` comes from `access`, which is read again after each failure.
    pub fn new(
        collection: Collection,
        access: Access,
        client: ApiClient,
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
            unproven_watches: 0,
        }
    }

    /// For a caller that already has objects, which a cached list could be older than.
    pub fn never_list_from_cache(&mut self) {
        self.may_list_from_cache = false;
    }

    /// Follows the collection until the future is dropped.
    pub async fn run(mut self) {
        let mut backoff = Backoff::up_to(MAX_BACKOFF);
        loop {
            let outcome = self.list_and_watch().await;

            let watching_since = self.watching_since.take();
            let was_steady = watching_since.is_some_and(|since| since.elapsed() >= STEADY_TIME);
            if was_steady {
                backoff.reset();
            }

            match outcome {
                Ok(()) if was_steady => {}
                // A server or proxy that ends each watch at once must not be hammered.
                Ok(()) => backoff.pause().await,
                Err(error) if self.is_cured_by_listing(&error) => {
                    tracing::info!("listing {} again: {error}", self.collection.resource);
                    self.version = None;
                    backoff.pause().await;
                }
                Err(error) => self.handle_failure(&error, &mut backoff).await,
            }
        }
    }

    fn is_cured_by_listing(&self, error: &ApiError) -> bool {
        // With no version, it is the list itself that has failed.
        let was_watching = self.version.is_some();
        let has_definition_gone = self.collection.is_custom && error.is_not_found();
        was_watching && (error.is_expired() || has_definition_gone)
    }

    /// Reports the failure, waits, and makes ready for another attempt.
    async fn handle_failure(&mut self, error: &ApiError, backoff: &mut Backoff) {
        self.handler.fail(error, self.last_heard);
        self.has_failed = true;

        let asked_pause = error.retry_after().unwrap_or_default();
        tokio::time::sleep(asked_pause.min(MAX_RETRY_AFTER)).await;
        backoff.pause().await;

        // The address, the certificates or the token may have been replaced. A server
        // that is only busy is spared the new connection.
        if !error.is_throttled() {
            match self.access.client().await {
                Ok(client) => self.client = client,
                Err(error) => tracing::warn!("keeping the old credentials: {error}"),
            }
        }
    }

    /// Lists if that is due, and then watches until the watch ends or the next list is due.
    async fn list_and_watch(&mut self) -> Result<(), ApiError> {
        if self.has_failed && self.is_ahead_of_server().await? {
            tracing::warn!(
                "the API server's {} have gone back in time; listing them again",
                self.collection.resource
            );
            self.version = None;
        }
        self.has_failed = false;

        self.version = self.version_to_watch_from().await?;
        let Some(version) = self.version.clone() else {
            self.report_absent();
            return Ok(());
        };

        let body = self.open_watch(&version).await?;
        let relist_at = self.relist_at.unwrap_or_else(Instant::now);
        match tokio::time::timeout_at(relist_at.into(), self.follow(body)).await {
            Ok(outcome) => outcome,
            Err(_list_is_due) => Ok(()),
        }
    }

    /// A custom resource that is not installed counts as an empty list.
    fn report_absent(&mut self) {
        self.handler.begin_list();
        self.handler.commit("");
        self.handler.recover();
        self.last_heard = Instant::now();
    }
}

/// Listing.
impl<H: Handler> Watch<H> {
    /// After a restore of etcd, a watch from a version yet to come just stays silent.
    /// So the server is asked for its present version, by a list of one object.
    async fn is_ahead_of_server(&self) -> Result<bool, ApiError> {
        let Some(own) = self.version.as_deref().and_then(version_number) else {
            return Ok(false);
        };
        let request = Request::new(&self.path).list(&ListParams::default().limit(1));
        let body = self.client.stream(&self.collection, request).await?;
        let page = read_page(&self.collection, body, |_| Ok(())).await;
        let page = page.map_err(|error| self.client.transport_error(error))?;
        Ok(version_number(&page.resource_version).is_some_and(|theirs| theirs < own))
    }

    /// Lists first if that is due. Gives nothing if the collection does not exist.
    async fn version_to_watch_from(&mut self) -> Result<Option<String>, ApiError> {
        let can_resume = self.version.is_some();
        let is_relist_due = self.relist_at.is_none_or(|due| Instant::now() >= due);
        if can_resume && !is_relist_due {
            return Ok(self.version.clone());
        }

        match self.list_if_served().await {
            // A routine list that fails must not stop a watch that works.
            Err(error) if can_resume => {
                let resource = self.collection.resource;
                tracing::warn!("cannot list {resource} again for now: {error}");
                self.relist_at = Some(Instant::now() + jittered(RELIST_RETRY));
                Ok(self.version.clone())
            }
            outcome => outcome,
        }
    }

    async fn list_if_served(&mut self) -> Result<Option<String>, ApiError> {
        if self.collection.is_custom {
            let Some(api_version) = self.client.served_version(&self.collection).await? else {
                return Ok(None);
            };
            self.path = self.collection.path(&api_version);
        }
        self.list().await.map(Some)
    }

    /// Hands every object to the handler, and returns the version of the list.
    async fn list(&mut self) -> Result<String, ApiError> {
        let mut parameters = self.list_parameters();
        self.handler.begin_list();
        let version = loop {
            let page = self.stage_page(&parameters).await?;
            if page.next_page.is_empty() {
                break page.resource_version;
            }
            parameters = parameters.continue_token(&page.next_page);
        };

        self.last_heard = Instant::now();
        self.relist_at = Some(Instant::now() + jittered(self.relist_interval));
        self.handler.commit(&version);
        self.unproven_watches = 0;
        Ok(version)
    }

    fn list_parameters(&self) -> ListParams {
        let parameters = ListParams {
            label_selector: self.collection.labels.clone(),
            ..ListParams::default()
        };
        // The first list may come from the server's cache, which is quick, and the
        // watch then catches up. A later one must not go back in time.
        let is_first = self.relist_at.is_none();
        if self.collection.is_custom {
            parameters.limit(JSON_PAGE_SIZE)
        } else if is_first && self.may_list_from_cache {
            parameters.match_any()
        } else {
            parameters.limit(PAGE_SIZE)
        }
    }

    /// A list from the cache comes whole. A cache that is still filling refuses it, and
    /// a slow link may not carry it in time. After either, the next attempt uses pages.
    async fn stage_page(&mut self, parameters: &ListParams) -> Result<ListMetadata, ApiError> {
        let request = Request::new(&self.path).list(parameters);
        let body = match self.client.stream(&self.collection, request).await {
            Ok(body) => body,
            Err(error) => {
                if error.is_throttled() || error.is_timeout() {
                    self.may_list_from_cache = false;
                }
                return Err(error);
            }
        };

        let stage = |object: Encoded<'_>| {
            let bare: Bare = object.decode().map_err(io::Error::other)?;
            self.handler.stage(&bare.metadata, object);
            Ok(())
        };
        let page = read_page(&self.collection, body, stage).await;
        if page.is_err() {
            self.may_list_from_cache = false;
        }
        page.map_err(|error| self.client.transport_error(error))
    }
}

/// Watching.
impl<H: Handler> Watch<H> {
    async fn open_watch(
        &mut self,
        version: &str,
    ) -> Result<impl AsyncBufRead + Unpin + use<H>, ApiError> {
        // The time is random, so that many servers do not all come back at once.
        let mut parameters = WatchParams::default().timeout(fastrand::u32(WATCH_SECONDS));
        parameters.label_selector = self.collection.labels.clone();
        let request = Request::new(&self.path).watch(&parameters, version);
        let body = self.client.stream(&self.collection, request).await?;

        self.watching_since = Some(Instant::now());
        self.unproven_watches += 1;
        if self.trusts_opening() {
            self.last_heard = Instant::now();
            self.handler.recover();
        }
        Ok(body)
    }

    /// A server or proxy may open each watch, and then fail it. Once that has happened a
    /// few times, only an event or a clean end shows that the watch works.
    fn trusts_opening(&self) -> bool {
        self.unproven_watches <= MAX_UNPROVEN_WATCHES
    }

    /// Handles events until the watch ends.
    async fn follow(&mut self, mut body: impl AsyncBufRead + Unpin) -> Result<(), ApiError> {
        loop {
            let is_open = self.handle_next_event(&mut body).await?;
            self.last_heard = Instant::now();
            if !self.trusts_opening() {
                self.handler.recover();
            }
            self.unproven_watches = 0;
            if !is_open {
                return Ok(());
            }
        }
    }

    /// Returns false at the clean end of the watch.
    async fn handle_next_event(
        &mut self,
        body: impl AsyncBufRead + Unpin,
    ) -> Result<bool, ApiError> {
        if self.collection.is_custom {
            let event = json::read_event(body).await;
            let Some(mut event) = event.map_err(|error| self.client.transport_error(error))? else {
                return Ok(false);
            };
            self.handle_event(&event.r#type, Encoded::json(&mut event.object))?;
        } else {
            let event = protobuf::read_event(body).await;
            let Some(event) = event.map_err(|error| self.client.transport_error(error))? else {
                return Ok(false);
            };
            self.handle_event(&event.r#type, Encoded::Protobuf(&event.object))?;
        }
        Ok(true)
    }

    fn handle_event(&mut self, event_type: &str, object: Encoded<'_>) -> Result<(), ApiError> {
        let unreadable = |error| self.client.transport_error(error);
        if event_type == "ERROR" {
            let status = object.decode().map_err(unreadable)?;
            let grant = self.collection.grant(LIST_AND_WATCH);
            return Err(ApiError::reported(&status, grant, None));
        }

        let Bare { metadata } = object.decode().map_err(unreadable)?;
        match event_type {
            "ADDED" | "MODIFIED" => self.handler.apply(&metadata, Some(object)),
            "DELETED" => self.handler.apply(&metadata, None),
            // A bookmark only moves the version on.
            _ => {}
        }
        self.version = Some(metadata.resource_version).filter(|version| !version.is_empty());
        Ok(())
    }
}

/// Passes each object on one page of a list, in whichever format `collection` comes.
async fn read_page(
    collection: &Collection,
    body: impl AsyncBufRead + Unpin,
    mut handle_object: impl FnMut(Encoded<'_>) -> io::Result<()>,
) -> io::Result<ListMetadata> {
    if !collection.is_custom {
        return protobuf::read_list(body, |item| handle_object(Encoded::Protobuf(item))).await;
    }
    let mut list: json::List = json::read(body).await?;
    for item in &mut list.items {
        handle_object(Encoded::json(item))?;
    }
    Ok(list.metadata)
}

/// A server that stores its objects in etcd gives versions that are growing numbers.
fn version_number(version: &str) -> Option<u64> {
    version.parse().ok()
}

/// The longest pause between attempts, and so how often an absent custom resource is
/// looked for.
const MAX_BACKOFF: Duration = Duration::from_secs(15);
/// The API server asks for 32 s at most.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);
/// A watch that lasted this long was working.
const STEADY_TIME: Duration = Duration::from_secs(10);
const MAX_UNPROVEN_WATCHES: u32 = 2;
/// The server ends each watch within this time, and so shows that it is alive.
const WATCH_SECONDS: RangeInclusive<u32> = 30..=45;
const PAGE_SIZE: u32 = 500;
/// Smaller, since a page of JSON is held whole.
const JSON_PAGE_SIZE: u32 = 100;
/// The mean pause after a routine list has failed.
const RELIST_RETRY: Duration = Duration::from_secs(60);
