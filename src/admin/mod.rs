//! HTTP for probes, metrics and questions about names. It only reads.

mod access;
mod explain;
mod records;
mod status;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, UnixListener};
use tokio::sync::Semaphore;

use crate::forward::Live;
use crate::health::freshness::Freshness;
use crate::health::lifecycle::Lifecycle;
use crate::metrics::Metrics;
use crate::registry::Inspector;
use crate::snapshot::Current;
use access::Client;
pub use explain::{Explainer, Explanation};
pub use records::Row;
pub use status::Status;

/// What the routes read.
pub struct Parts {
    pub live: Live,
    pub current: Current,
    pub inspector: Inspector,
    pub freshness: Freshness,
    /// The names and addresses of the live members of a gossip group.
    pub members: Box<dyn Fn() -> Vec<(String, SocketAddr)> + Send + Sync>,
    pub listen: Vec<SocketAddr>,
    pub explainer: Explainer,
    pub lifecycle: Lifecycle,
    pub metrics: Arc<Metrics>,
}

pub struct Admin {
    parts: Parts,
    started: Instant,
    history: Mutex<status::History>,
    /// Each holds a snapshot, and takes a core for a moment.
    listings: Arc<Semaphore>,
}

impl Admin {
    pub fn start(parts: Parts) -> Arc<Self> {
        let admin = Arc::new(Self {
            parts,
            started: Instant::now(),
            history: Mutex::default(),
            listings: Arc::new(Semaphore::new(MAX_LISTINGS)),
        });
        tokio::spawn(Arc::clone(&admin).keep_history());
        admin
    }

    pub async fn listen(self: Arc<Self>, listener: TcpListener) {
        let serve = |(stream, from): (_, SocketAddr)| {
            self.serve(stream, Client::At(from.ip().to_canonical()))
        };
        crate::net::accept::bounded(LIMITS, || listener.accept(), serve).await;
    }

    pub async fn listen_unix(self: Arc<Self>, listener: UnixListener) {
        let serve = |(stream, _)| self.serve(stream, Client::SameUser);
        crate::net::accept::bounded(LIMITS, || listener.accept(), serve).await;
    }

    /// One request to a connection.
    fn serve<S>(self: &Arc<Self>, stream: S, client: Client) -> impl Future<Output = ()> + use<S>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let guard = axum::middleware::from_fn_with_state((Arc::clone(self), client), access::guard);
        let asset = |format: &'static str, text: &'static str| {
            get(([(header::CONTENT_TYPE, format)], text))
        };
        let routes = Router::new()
            .route(
                "/",
                asset("text/html; charset=utf-8", include_str!("page/index.html")),
            )
            .route(
                "/page.css",
                asset("text/css", include_str!("page/page.css")),
            )
            .route(
                "/page.js",
                asset("text/javascript", include_str!("page/page.js")),
            )
            .route("/status", get(status::get))
            .route("/records", get(records::get))
            .route("/explain", get(explain::get))
            .route_layer(guard)
            .route("/health", get(health))
            .route("/ready", get(ready))
            .route("/metrics", get(metrics))
            .fallback((
                StatusCode::NOT_FOUND,
                "try /, /health, /ready or /metrics\n",
            ))
            .with_state(Arc::clone(self));
        let exchange = http1::Builder::new()
            .keep_alive(false)
            .half_close(true)
            .max_buf_size(MAX_REQUEST_LEN)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
        async { _ = exchange.await }
    }
}

async fn health(State(admin): State<Arc<Admin>>) -> impl IntoResponse {
    verdict(admin.parts.lifecycle.unhealthy())
}

async fn ready(State(admin): State<Arc<Admin>>) -> impl IntoResponse {
    verdict(admin.parts.lifecycle.unready())
}

async fn metrics(State(admin): State<Arc<Admin>>) -> impl IntoResponse {
    let Parts {
        metrics,
        lifecycle,
        freshness,
        live,
        ..
    } = &admin.parts;
    metrics.ready.set(lifecycle.unready().is_empty().into());
    metrics.data_age.set(freshness.age().as_secs_f64());
    metrics.followers.set(freshness.follower_count() as i64);
    live.load().measure(metrics);
    let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(header::CONTENT_TYPE, format)], metrics.render())
}

fn verdict(problems: Vec<String>) -> (StatusCode, String) {
    if problems.is_empty() {
        (StatusCode::OK, "OK\n".to_owned())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, problems.join("\n") + "\n")
    }
}

fn json(value: &impl Serialize) -> Response {
    let text = serde_json::to_string(value).unwrap_or_default();
    ([(header::CONTENT_TYPE, "application/json")], text).into_response()
}

fn parameters(uri: &Uri) -> BTreeMap<String, String> {
    form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
        .into_owned()
        .collect()
}

/// Connections for each address, and how long each may last.
const LIMITS: (usize, Duration) = (64, Duration::from_secs(60));
const MAX_REQUEST_LEN: usize = 16 << 10;
const MAX_LISTINGS: usize = 2;
