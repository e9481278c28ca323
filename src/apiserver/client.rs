//! Sends requests to one API server, and turns its refusals into errors.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER};
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;
use prost::Message;
use serde_json::Value;
use tokio::io::AsyncBufRead;
use tokio_util::io::StreamReader;

use super::collection::{Collection, Grant};
use super::error::{AnyError, ApiError};
use super::plugin::CredentialPlugin;
use super::shapes::Status;
use super::{json, protobuf};

/// A pool of connections to an API server, with credentials. Clones share it.
#[derive(Clone)]
pub struct ApiClient {
    pub(super) inner: kube::Client,
    /// Gives each request its token. Other kinds of credentials are kube's concern.
    pub(super) plugin: Option<Arc<CredentialPlugin>>,
    /// The server's URL, for messages.
    pub(super) server: String,
    /// What tells this cluster from others: the CA that the server is checked against,
    /// or else its address.
    pub authority: Arc<[u8]>,
}

impl ApiClient {
    /// Sends `object`, if there is one, and reads the whole reply, both as JSON.
    /// `grant` is the fix that is shown if the request is denied.
    pub(super) async fn exchange(
        &self,
        method: Method,
        path: &str,
        object: Option<&Value>,
        grant: Grant,
    ) -> Result<Value, ApiError> {
        let content_type = if method == Method::PATCH {
            APPLY_PATCH
        } else {
            JSON
        };
        let body = object.map(Value::to_string).unwrap_or_default();
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(CONTENT_TYPE, content_type)
            .body(body.into_bytes())
            .map_err(|error| self.transport_error(error))?;

        let exchange = async {
            let body = self.send(request, JSON, grant).await?;
            json::read(body)
                .await
                .map_err(|error| self.transport_error(error))
        };
        match tokio::time::timeout(EXCHANGE_TIME, exchange).await {
            Ok(outcome) => outcome,
            Err(elapsed) => Err(self.transport_error(elapsed)),
        }
    }

    /// Starts a list or a watch of `collection`, and returns the body as it arrives.
    pub(super) async fn stream(
        &self,
        collection: &Collection,
        request: Result<Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<impl AsyncBufRead + Unpin + use<>, ApiError> {
        let request = request.map_err(|error| self.transport_error(error))?;
        let format = if collection.is_custom { JSON } else { PROTOBUF };
        self.send(request, format, collection.grant(LIST_AND_WATCH))
            .await
    }

    /// The error for a request that got no answer, or one that cannot be read.
    pub(super) fn transport_error(&self, cause: impl Into<AnyError>) -> ApiError {
        ApiError::Transport {
            server: self.server.clone(),
            cause: cause.into(),
        }
    }

    async fn send(
        &self,
        mut request: Request<Vec<u8>>,
        format: &'static str,
        grant: Grant,
    ) -> Result<impl AsyncBufRead + Unpin + use<>, ApiError> {
        let headers = request.headers_mut();
        headers.insert(ACCEPT, HeaderValue::from_static(format));

        let response = self.send_with_credentials(request.map(Body::from)).await?;
        let (head, body) = response.into_parts();
        if head.status.is_success() {
            let stream = body.map_err(io::Error::other).into_data_stream();
            return Ok(StreamReader::new(stream));
        }

        // The HTTP status stands, even if the body that explains it cannot be read.
        let body = Limited::new(body, MAX_ERROR_LEN).collect().await;
        let body = body.map(|body| body.to_bytes()).unwrap_or_default();
        let status = Status {
            code: head.status.as_u16().into(),
            ..read_status(&body)
        };
        Err(ApiError::reported(
            &status,
            grant,
            retry_after(&head.headers),
        ))
    }

    async fn send_with_credentials(
        &self,
        mut request: Request<Body>,
    ) -> Result<Response<Body>, ApiError> {
        let no_answer = |error: kube::Error| self.transport_error(error);
        let Some(plugin) = &self.plugin else {
            return self.inner.send(request).await.map_err(no_answer);
        };

        let credential = plugin.credential().await?;
        if let Some(header) = credential.authorization.clone() {
            request.headers_mut().insert(AUTHORIZATION, header);
        }
        let response = self.inner.send(request).await.map_err(no_answer)?;
        if response.status() == StatusCode::UNAUTHORIZED {
            plugin.reject(&credential).await;
        }
        Ok(response)
    }
}

/// The API server explains a failure in the format that was asked for. A proxy in front
/// of it may send any text, of which the start is kept.
fn read_status(body: &Bytes) -> Status {
    const MAX_CHARACTERS: usize = 200;

    if let Ok(object) = protobuf::open_envelope(body.clone())
        && let Ok(status) = Status::decode(object)
    {
        return status;
    }
    if let Ok(status) = serde_json::from_slice(body) {
        return status;
    }
    let text = String::from_utf8_lossy(body);
    Status {
        message: text.chars().take(MAX_CHARACTERS).collect(),
        ..Status::default()
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get(RETRY_AFTER)?.to_str().ok()?;
    seconds.parse().ok().map(Duration::from_secs)
}

/// The verbs that following a collection needs.
pub(super) const LIST_AND_WATCH: &[&str] = &["list", "watch"];

const JSON: &str = "application/json";
const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
/// The type of a server-side apply. JSON is valid YAML.
const APPLY_PATCH: &str = "application/apply-patch+yaml";
/// The limit on a request for a single object, with its reply.
const EXCHANGE_TIME: Duration = Duration::from_secs(10);
const MAX_ERROR_LEN: usize = 64 << 10;
