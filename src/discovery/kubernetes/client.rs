//! Sends list and watch requests, and explains their failures.

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use http::header::{ACCEPT, HeaderValue, RETRY_AFTER, USER_AGENT};
use http_body_util::{BodyExt, Limited};
use kube::api::{ListParams, WatchParams};
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use prost::Message;
use tokio::io::AsyncBufRead;
use tokio_util::io::StreamReader;

use super::objects::Kind;
use super::protobuf::{self, Status};

/// Where the API server's address and the credentials come from.
#[derive(Clone)]
pub enum Access {
    Kubeconfig(PathBuf),
    InCluster,
}

#[derive(Clone)]
pub struct Client {
    inner: kube::Client,
    server: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The resource version cannot be resumed from, so a new list is needed.
    #[error("the API server no longer has the changes since the last list")]
    Expired,
    #[error("{message}")]
    Other {
        message: String,
        retry_after: Option<Duration>,
    },
}

impl Access {
    /// Reads the credentials anew, but does not yet connect.
    pub async fn client(&self) -> Result<Client, String> {
        let explain = |error: &dyn Error| match self {
            Self::Kubeconfig(path) => format!(
                "{}: {}; check it with `kubectl --kubeconfig FILE get services`",
                path.display(),
                causes(error)
            ),
            Self::InCluster => format!(
                "--in-cluster: {}; outside a pod, use --kubeconfig FILE",
                causes(error)
            ),
        };
        let mut config = match self {
            Self::Kubeconfig(path) => {
                let file = Kubeconfig::read_from(path).map_err(|error| explain(&error))?;
                let options = KubeConfigOptions::default();
                let config = kube::Config::from_custom_kubeconfig(file, &options).await;
                config.map_err(|error| explain(&error))?
            }
            Self::InCluster => kube::Config::incluster().map_err(|error| explain(&error))?,
        };
        // The watches back off themselves, and say why.
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.read_timeout = Some(SILENCE_LIMIT);
        config.reset_reader_on_write = true;
        let agent = HeaderValue::from_static(concat!("rollcall/", env!("CARGO_PKG_VERSION")));
        config.headers.push((USER_AGENT, agent));
        let server = config.cluster_url.to_string();
        let inner = kube::Client::try_from(config).map_err(|error| explain(&error))?;
        Ok(Client { inner, server })
    }
}

impl Client {
    pub async fn list(
        &self,
        kind: Kind,
        parameters: &ListParams,
    ) -> Result<impl AsyncBufRead + Unpin + use<>, Failure> {
        self.send(kind, requests(kind).list(parameters)).await
    }

    pub async fn watch(
        &self,
        kind: Kind,
        version: &str,
    ) -> Result<impl AsyncBufRead + Unpin + use<>, Failure> {
        // Random, so that many servers do not all come back at once.
        let parameters = WatchParams::default().timeout(fastrand::u32(WATCH_SECONDS));
        (self.send(kind, requests(kind).watch(&parameters, version))).await
    }

    pub fn broken(&self, error: &dyn Error) -> Failure {
        Failure::Other {
            message: format!("cannot read from {}: {}", self.server, causes(error)),
            retry_after: None,
        }
    }

    async fn send(
        &self,
        kind: Kind,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<impl AsyncBufRead + Unpin + use<>, Failure> {
        let mut request = request.map_err(|e| self.broken(&e))?.map(Body::from);
        let protobuf = HeaderValue::from_static("application/vnd.kubernetes.protobuf");
        request.headers_mut().insert(ACCEPT, protobuf);
        let response = self.inner.send(request).await;
        let (head, body) = response.map_err(|e| self.broken(&e))?.into_parts();
        if head.status.is_success() {
            let stream = body.map_err(io::Error::other).into_data_stream();
            return Ok(StreamReader::new(stream));
        }
        let body = Limited::new(body, MAX_ERROR_LEN).collect().await;
        let body = body.map(|body| body.to_bytes()).unwrap_or_default();
        let status = protobuf::open_envelope(body.clone()).and_then(|raw| Ok(Status::decode(raw)?));
        let status = status.unwrap_or_else(|_| Status {
            message: String::from_utf8_lossy(&body).chars().take(200).collect(),
            code: head.status.as_u16().into(),
        });
        let seconds = (head.headers.get(RETRY_AFTER)).and_then(|v| v.to_str().ok()?.parse().ok());
        Err(Failure::of_status(
            kind,
            &status,
            seconds.map(Duration::from_secs),
        ))
    }
}

impl Failure {
    pub fn of_status(kind: Kind, status: &Status, retry_after: Option<Duration>) -> Self {
        let said = status.message.trim();
        let message = match status.code {
            410 => return Self::Expired,
            // The server is behind the version that was asked for.
            504 if said.contains("Too large resource version") => return Self::Expired,
            401 => format!("the API server rejected the credentials ({said}); renew them"),
            403 => format!(
                "{said}; add this rule to a ClusterRole that is bound to that user: \
                 {{apiGroups: [\"{}\"], resources: [\"{}\"], verbs: [\"list\", \"watch\"]}}",
                kind.group(),
                kind.resource()
            ),
            code => format!("the API server answered {code}: {said}"),
        };
        Self::Other {
            message,
            retry_after,
        }
    }
}

fn requests(kind: Kind) -> kube::core::Request {
    kube::core::Request::new(match kind.group() {
        "" => format!("/api/v1/{}", kind.resource()),
        group => format!("/apis/{group}/v1/{}", kind.resource()),
    })
}

/// An error with its causes, each said once.
fn causes(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The server ends each watch within this time, and so shows that it is alive.
const WATCH_SECONDS: std::ops::RangeInclusive<u32> = 30..=45;
/// A connection that is silent for longer than any watch lasts is dead.
const SILENCE_LIMIT: Duration = Duration::from_secs(50);
const MAX_ERROR_LEN: usize = 64 << 10;
