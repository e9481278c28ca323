//! The HTTP port for probes and metrics. It only reads.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;

use crate::forward::Forwarder;
use crate::freshness::Freshness;
use crate::lifecycle::Lifecycle;
use crate::metrics::Metrics;

#[derive(Clone)]
pub struct Admin {
    pub lifecycle: Lifecycle,
    pub freshness: Freshness,
    pub metrics: Arc<Metrics>,
    pub forwarder: Option<Arc<Forwarder>>,
}

impl Admin {
    pub fn listen(&self, listener: std::net::TcpListener) -> io::Result<()> {
        let routes = Router::new()
            .route("/health", get(health))
            .route("/ready", get(ready))
            .route("/metrics", get(metrics))
            .fallback((StatusCode::NOT_FOUND, "try /health, /ready or /metrics\n"))
            .with_state(self.clone());
        tokio::spawn(accept(TcpListener::from_std(listener)?, routes));
        Ok(())
    }
}

/// One request to a connection.
async fn accept(listener: TcpListener, routes: Router) {
    let serve = |(stream, _)| {
        let exchange = http1::Builder::new()
            .keep_alive(false)
            .half_close(true)
            .max_buf_size(MAX_REQUEST_LEN)
            .serve_connection(
                TokioIo::new(stream),
                TowerToHyperService::new(routes.clone()),
            );
        async { _ = exchange.await }
    };
    let limits = (MAX_CONNECTIONS, EXCHANGE_TIME);
    crate::accept::bounded(limits, || listener.accept(), serve).await;
}

async fn health(State(admin): State<Admin>) -> impl IntoResponse {
    verdict(admin.lifecycle.unhealthy())
}

async fn ready(State(admin): State<Admin>) -> impl IntoResponse {
    verdict(admin.lifecycle.unready())
}

async fn metrics(State(admin): State<Admin>) -> impl IntoResponse {
    let is_ready = admin.lifecycle.unready().is_empty();
    admin.metrics.ready.set(is_ready.into());
    admin
        .metrics
        .data_age
        .set(admin.freshness.age().as_secs_f64());
    if let Some(forwarder) = &admin.forwarder {
        forwarder.measure();
    }
    let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(header::CONTENT_TYPE, format)], admin.metrics.render())
}

fn verdict(problems: Vec<String>) -> (StatusCode, String) {
    if problems.is_empty() {
        (StatusCode::OK, "OK\n".to_owned())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, problems.join("\n") + "\n")
    }
}

const MAX_CONNECTIONS: usize = 64;
const MAX_REQUEST_LEN: usize = 16 << 10;
const EXCHANGE_TIME: Duration = Duration::from_secs(10);
