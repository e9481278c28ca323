//! Sends requests, and explains their failures.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;
use prost::Message;
use serde_json::Value;
use tokio::io::AsyncBufRead;
use tokio_util::io::StreamReader;

use super::shapes::Status;
use super::{Collection, json, protobuf};

#[derive(Clone)]
pub struct Client {
    pub(super) inner: kube::Client,
    pub(super) server: String,
    /// The CA that the server is checked against, or else its address.
    pub authority: Arc<[u8]>,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    message: String,
    /// The HTTP status, if the server answered.
    pub code: Option<i32>,
    pub retry_after: Option<Duration>,
}

/// Single objects of the built-in kinds, as JSON.
impl Client {
    pub async fn get(&self, of: &Collection, name: &str) -> Result<Option<Value>, Failure> {
        let path = format!("{}/{name}", of.path("v1"));
        self.get_path(&path, &of.grant(&["get"])).await
    }

    pub async fn create(&self, of: &Collection, object: &Value) -> Result<Value, Failure> {
        let grant = of.grant(&["create"]);
        (self.exchange(Method::POST, &of.path("v1"), Some(object), &grant)).await
    }

    /// Fails with 409 unless `object` has the current resource version.
    pub async fn update(
        &self,
        of: &Collection,
        name: &str,
        object: &Value,
    ) -> Result<Value, Failure> {
        let path = format!("{}/{name}", of.path("v1"));
        (self.exchange(Method::PUT, &path, Some(object), &of.grant(&["update"]))).await
    }

    /// A server-side apply, which takes the fields of `object` from any other manager.
    pub async fn apply(
        &self,
        of: &Collection,
        name: &str,
        object: &Value,
    ) -> Result<Value, Failure> {
        let path = format!("{}/{name}?fieldManager=rollcall&force=true", of.path("v1"));
        let grant = of.grant(&["create", "patch"]);
        self.exchange(Method::PATCH, &path, Some(object), &grant)
            .await
    }

    /// The fix, if any of `verbs` is not allowed.
    pub async fn missing_rights(
        &self,
        of: &Collection,
        name: Option<&str>,
        verbs: &[&str],
    ) -> Result<Option<String>, Failure> {
        let reviews =
            Collection::built_in("authorization.k8s.io", "selfsubjectaccessreviews", None);
        for verb in verbs {
            let wanted = serde_json::json!({
                "group": of.group, "resource": of.resource, "namespace": of.namespace,
                "name": name, "verb": verb,
            });
            let review = serde_json::json!({"spec": {"resourceAttributes": wanted}});
            if self.create(&reviews, &review).await?["status"]["allowed"] != true {
                return Ok(Some(of.grant(verbs)));
            }
        }
        Ok(None)
    }

    /// The best version at which a custom resource is served, if any is. Asking
    /// for the objects would not tell: authorization comes before "not found".
    pub async fn served_version(&self, of: &Collection) -> Result<Option<String>, Failure> {
        const GRANT: &str = "bind that user to the ClusterRole system:discovery";
        let path = format!("/apis/{}", of.group);
        let group = self.get_path(&path, GRANT).await?.unwrap_or_default();
        let versions = group["versions"].as_array().into_iter().flatten();
        for version in versions.filter_map(|entry| entry["version"].as_str()) {
            let listed = self.get_path(&format!("{path}/{version}"), GRANT).await?;
            let listed = listed.unwrap_or_default();
            let mut resources = listed["resources"].as_array().into_iter().flatten();
            if resources.any(|resource| resource["name"] == of.resource) {
                return Ok(Some(version.to_owned()));
            }
        }
        Ok(None)
    }

    async fn get_path(&self, path: &str, grant: &str) -> Result<Option<Value>, Failure> {
        match self.exchange(Method::GET, path, None, grant).await {
            Err(failure) if failure.code == Some(404) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    async fn exchange(
        &self,
        method: Method,
        path: &str,
        object: Option<&Value>,
        grant: &str,
    ) -> Result<Value, Failure> {
        let format = match method {
            Method::PATCH => "application/apply-patch+yaml",
            _ => JSON,
        };
        let request = http::Request::builder().method(method).uri(path);
        let body = object.map(Value::to_string).unwrap_or_default();
        let request = request.header(CONTENT_TYPE, format).body(body.into_bytes());
        let exchange = async {
            let request = request.map_err(|error| self.broken(&error))?;
            let body = self.send(request, JSON, grant).await?;
            json::read(body).await.map_err(|error| self.broken(&error))
        };
        let outcome = tokio::time::timeout(EXCHANGE_TIME, exchange).await;
        outcome.map_err(|error| self.broken(&error))?
    }
}

impl Client {
    /// Starts a list or a watch.
    pub(super) async fn stream(
        &self,
        of: &Collection,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<impl AsyncBufRead + Unpin + use<>, Failure> {
        let request = request.map_err(|error| self.broken(&error))?;
        let format = if of.is_custom { JSON } else { PROTOBUF };
        (self.send(request, format, &of.grant(&["list", "watch"]))).await
    }

    pub(super) fn broken(&self, error: &dyn Error) -> Failure {
        Failure {
            message: format!("cannot read from {}: {}", self.server, causes(error)),
            code: None,
            retry_after: None,
        }
    }

    async fn send(
        &self,
        mut request: http::Request<Vec<u8>>,
        format: &'static str,
        grant: &str,
    ) -> Result<impl AsyncBufRead + Unpin + use<>, Failure> {
        (request.headers_mut()).insert(ACCEPT, HeaderValue::from_static(format));
        let response = self.inner.send(request.map(Body::from)).await;
        let (head, body) = response.map_err(|e| self.broken(&e))?.into_parts();
        if head.status.is_success() {
            let stream = body.map_err(io::Error::other).into_data_stream();
            return Ok(StreamReader::new(stream));
        }
        let body = Limited::new(body, MAX_ERROR_LEN).collect().await;
        let body = body.map(|body| body.to_bytes()).unwrap_or_default();
        let status = protobuf::open_envelope(body.clone()).ok();
        let status = (status.and_then(|raw| Status::decode(raw).ok()))
            .or_else(|| serde_json::from_slice(&body).ok());
        let text = || String::from_utf8_lossy(&body).chars().take(200).collect();
        let status = Status {
            message: status.map_or_else(text, |status| status.message),
            code: head.status.as_u16().into(),
        };
        let seconds = (head.headers.get(RETRY_AFTER)).and_then(|v| v.to_str().ok()?.parse().ok());
        Err(Failure {
            retry_after: seconds.map(Duration::from_secs),
            ..Failure::of_status(&status, grant)
        })
    }
}

impl Failure {
    pub(super) fn of_status(status: &Status, grant: &str) -> Self {
        let said = status.message.trim();
        let message = match status.code {
            401 => format!("the API server rejected the credentials ({said}); renew them"),
            403 => format!("{said}; {grant}"),
            code => format!("the API server answered {code}: {said}"),
        };
        Self {
            message,
            code: Some(status.code),
            retry_after: None,
        }
    }

    /// Whether the resource version cannot be resumed from, so that a list is needed.
    pub(super) fn is_expired(&self) -> bool {
        // The second is a server that is behind the version that was asked for.
        self.code == Some(410)
            || self.code == Some(504) && self.message.contains("Too large resource version")
    }
}

/// An error with its causes, each said once.
pub(super) fn causes(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

const JSON: &str = "application/json";
const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
const EXCHANGE_TIME: Duration = Duration::from_secs(10);
const MAX_ERROR_LEN: usize = 64 << 10;
