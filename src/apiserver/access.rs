//! Makes a client from a kubeconfig, or from a pod's own credentials.

use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use http::header::{HeaderValue, USER_AGENT};
use kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig};
use secrecy::ExposeSecret;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};

use super::client::{Client, causes};

/// Where the API server's address and the credentials come from.
#[derive(Clone, Default)]
pub struct Access {
    /// Without one, the pod's own credentials are used.
    pub kubeconfig: Option<PathBuf>,
    /// Replaces the server's address.
    pub server: Option<http::Uri>,
}

impl Access {
    /// Reads the credentials anew, but does not yet connect.
    pub async fn client(&self) -> Result<Client, String> {
        let explain = |error: &dyn Error| match &self.kubeconfig {
            Some(path) => format!(
                "{}: {}; check it with `kubectl --kubeconfig FILE get services`",
                path.display(),
                causes(error)
            ),
            None => format!(
                "cannot use the pod's own credentials: {}; outside a pod, use --kubeconfig FILE",
                causes(error)
            ),
        };
        let mut names_a_proxy = false;
        let mut config = match (&self.kubeconfig, &self.server) {
            (Some(path), _) => {
                let file = Kubeconfig::read_from(path).map_err(|error| explain(&error))?;
                names_a_proxy = has_own_proxy(&file);
                let options = KubeConfigOptions::default();
                let config = kube::Config::from_custom_kubeconfig(file, &options).await;
                config.map_err(|error| explain(&error))?
            }
            // As with client-go, a bare address gets no credentials.
            (None, Some(server)) => kube::Config::new(server.clone()),
            (None, None) => kube::Config::incluster().map_err(|error| explain(&error))?,
        };
        config.cluster_url = self.server.clone().unwrap_or(config.cluster_url);
        // As with kubectl, HTTPS_PROXY does not apply to this machine.
        if !names_a_proxy && config.cluster_url.host().is_some_and(is_this_machine) {
            config.proxy_url = None;
        }
        // Callers back off themselves, and say why.
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.read_timeout = Some(SILENCE_LIMIT);
        config.reset_reader_on_write = true;
        let agent = HeaderValue::from_static(concat!("rollcall/", env!("CARGO_PKG_VERSION")));
        config.headers.push((USER_AGENT, agent));
        let server = config.cluster_url.to_string();
        let authority = config
            .root_cert
            .as_ref()
            .map_or_else(|| server.clone().into_bytes(), |all| all.concat());
        trim_token(&mut config.auth_info).map_err(|error| explain(&error))?;
        let inner = build(config).await.map_err(|error| explain(&error))?;
        Ok(Client {
            inner,
            server,
            authority: authority.into(),
        })
    }
}

/// kube runs an exec plugin here, and waits for it without a limit. The thread is not
/// the runtime's, which would wait for it at exit.
async fn build(config: kube::Config) -> io::Result<kube::Client> {
    static THREADS: Semaphore = Semaphore::const_new(32);
    if config.auth_info.exec.is_none() && config.auth_info.auth_provider.is_none() {
        return kube::Client::try_from(config).map_err(io::Error::other);
    }
    let stuck = || io::Error::other("its credential plugin does not finish");
    let (turn, runtime) = (
        THREADS.try_acquire().map_err(|_| stuck())?,
        Handle::current(),
    );
    let (reply, built) = oneshot::channel();
    std::thread::Builder::new().spawn(move || {
        let _held = (turn, runtime.enter());
        let _ = reply.send(kube::Client::try_from(config));
    })?;
    let outcome = tokio::time::timeout(PLUGIN_TIME, built).await;
    outcome
        .ok()
        .and_then(Result::ok)
        .ok_or_else(stuck)?
        .map_err(io::Error::other)
}

fn has_own_proxy(file: &Kubeconfig) -> bool {
    let current =
        (file.contexts.iter()).find(|named| Some(&named.name) == file.current_context.as_ref());
    let name = current
        .and_then(|named| named.context.as_ref())
        .map(|context| &context.cluster);
    let clusters = file
        .clusters
        .iter()
        .filter(|named| Some(&named.name) == name);
    clusters
        .flat_map(|named| &named.cluster)
        .any(|cluster| cluster.proxy_url.is_some())
}

/// kubectl allows a newline after a token. kube fails on one in a file, and panics on one inline.
fn trim_token(auth: &mut AuthInfo) -> io::Result<()> {
    let in_file = auth
        .token_file
        .as_ref()
        .and_then(|path| std::fs::read_to_string(path).ok());
    let inline = auth.token.as_ref().map(ExposeSecret::expose_secret);
    // A clean file is left to kube, which reads it again each minute.
    let Some(text) = inline.or(in_file.as_deref().filter(|text| text.trim() != *text)) else {
        return Ok(());
    };
    if !text.trim().bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(io::Error::other(
            "its token has a space or a line break inside",
        ));
    }
    auth.token = Some(text.trim().into());
    Ok(())
}

fn is_this_machine(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse();
    host == "localhost" || address.is_ok_and(|address: IpAddr| address.is_loopback())
}

const PLUGIN_TIME: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection that is silent for longer than any watch lasts is dead.
const SILENCE_LIMIT: Duration = Duration::from_secs(50);
