//! Runs a credential plugin once, by the `ExecCredential` protocol of client-go.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use http::HeaderValue;
use k8s_openapi::jiff::Timestamp;
use kube::config::ExecConfig;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;

use crate::sys;

/// What a plugin has given: a token, a client certificate, or both.
pub struct Credential {
    /// The `Authorization` header that carries the token.
    pub authorization: Option<HeaderValue>,
    pub identity: Option<ClientIdentity>,
    /// Without this, it is good until the API server rejects it.
    pub expires_at: Option<Timestamp>,
}

/// A client certificate and its key, both in PEM.
pub struct ClientIdentity {
    pub certificate: String,
    pub key: SecretString,
}

/// Why a plugin gave no credential. No text quotes its output, which may hold a secret.
#[derive(Clone, Debug, thiserror::Error)]
pub enum PluginError {
    #[error("its `exec` section has no command")]
    NoCommand,
    #[error("its credential plugin cannot be run: {0}")]
    Spawn(Arc<io::Error>),
    #[error("its credential plugin does not finish")]
    Stuck,
    #[error("its credential plugin failed with {status}, and said {stderr:?}")]
    Failed { status: ExitStatus, stderr: String },
    #[error("its credential plugin printed no valid ExecCredential")]
    BadOutput,
    #[error("its credential plugin gave neither a token nor a certificate with its key")]
    NoCredential,
}

impl From<io::Error> for PluginError {
    fn from(error: io::Error) -> Self {
        Self::Spawn(Arc::new(error))
    }
}

impl Credential {
    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|end| Timestamp::now() >= end)
    }
}

/// Runs the plugin and reads what it prints. It blocks for [`TIME_LIMIT`] at most.
pub fn run(config: &ExecConfig) -> Result<Credential, PluginError> {
    let deadline = Instant::now() + TIME_LIMIT;
    let time_left = || deadline.saturating_duration_since(Instant::now());

    let mut child = command(config)?.spawn()?;
    let stdout = read_in_background(child.stdout.take());
    let stderr = read_in_background(child.stderr.take());
    if let Some(status) = wait_until(&mut child, deadline)?
        && !status.success()
    {
        let said = stderr.recv_timeout(time_left()).unwrap_or_default();
        let said = String::from_utf8_lossy(&said);
        let stderr = said.trim().chars().take(MAX_QUOTED_CHARACTERS).collect();
        return Err(PluginError::Failed { status, stderr });
    }

    let output = stdout.recv_timeout(time_left());
    parse(&output.map_err(|_| PluginError::Stuck)?)
}

fn command(config: &ExecConfig) -> Result<Command, PluginError> {
    let program = config.command.as_ref().ok_or(PluginError::NoCommand)?;
    let mut command = Command::new(program);
    command.args(config.args.iter().flatten());
    for variable in config.env.iter().flatten() {
        if let Some(name) = variable.get("name")
            && let Some(value) = variable.get("value")
        {
            command.env(name, value);
        }
    }
    for name in config.drop_env.iter().flatten() {
        command.env_remove(name);
    }

    // Nobody is there to answer a server's plugin, whatever its `interactiveMode` says.
    let mut request = json!({
        "apiVersion": config.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": false},
    });
    if config.provide_cluster_info {
        request["spec"]["cluster"] = json!(config.cluster);
    }
    command.env("KUBERNETES_EXEC_INFO", request.to_string());

    command.stdin(Stdio::null());
    command.stdout(Stdio::piped());
    command.stderr(Stdio::piped());
    // With a group of its own, a script that hangs can be killed with all that it started.
    command.process_group(0);
    Ok(command)
}

/// Gives all that comes through `pipe`, once that is closed. It gives nothing if no
/// thread can be started.
fn read_in_background(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    if let Some(pipe) = pipe {
        let _ = thread::Builder::new().spawn(move || {
            let mut bytes = Vec::new();
            let _ = pipe.take(MAX_OUTPUT_LEN).read_to_end(&mut bytes);
            let _ = sender.send(bytes);
        });
    }
    receiver
}

/// Gives no status if the child was reaped elsewhere, as the peer finder reaps all of its
/// children. The plugin is then judged by its output alone.
fn wait_until(child: &mut Child, deadline: Instant) -> Result<Option<ExitStatus>, PluginError> {
    loop {
        match child.try_wait() {
            Ok(Some(status)) => return Ok(Some(status)),
            Err(_) => return Ok(None),
            Ok(None) if Instant::now() < deadline => thread::sleep(POLL_INTERVAL),
            Ok(None) => {
                sys::children::kill_group(child.id());
                let _ = child.wait();
                return Err(PluginError::Stuck);
            }
        }
    }
}

/// What a plugin prints.
#[derive(Deserialize)]
struct ExecCredential {
    status: ExecStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecStatus {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

/// client-go takes YAML as well as JSON, and takes an empty field as absent.
fn parse(output: &[u8]) -> Result<Credential, PluginError> {
    let ExecCredential { status } =
        serde_saphyr::from_slice(output).map_err(|_| PluginError::BadOutput)?;
    let given = |field: Option<String>| field.filter(|text| !text.is_empty());

    let mut authorization = None;
    if let Some(token) = given(status.token) {
        let header = HeaderValue::try_from(format!("Bearer {}", token.trim()));
        let mut header = header.map_err(|_| PluginError::BadOutput)?;
        header.set_sensitive(true);
        authorization = Some(header);
    }

    let mut identity = None;
    if let Some(certificate) = given(status.client_certificate_data)
        && let Some(key) = given(status.client_key_data)
    {
        let key = key.into();
        identity = Some(ClientIdentity { certificate, key });
    }

    if authorization.is_none() && identity.is_none() {
        return Err(PluginError::NoCredential);
    }
    Ok(Credential {
        authorization,
        identity,
        expires_at: status.expiration_timestamp,
    })
}

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// How often to look whether the plugin has ended.
const POLL_INTERVAL: Duration = Duration::from_millis(10);
const MAX_OUTPUT_LEN: u64 = 1 << 20;
const MAX_QUOTED_CHARACTERS: usize = 500;
