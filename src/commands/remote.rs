//! Asks a running server, on its admin port or socket.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio::time::timeout;

use crate::config::socket_address;

#[derive(clap::Args)]
pub struct Remote {
    /// The server's admin address, or the path of its admin socket
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9153", value_parser = place)]
    admin: Place,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone)]
enum Place {
    Port(SocketAddr),
    Socket(PathBuf),
}

fn place(text: &str) -> Result<Place, String> {
    match text.trim_start_matches("http://").trim_end_matches('/') {
        path if path.contains('/') => Ok(Place::Socket(path.into())),
        address if address.starts_with(':') && !address.starts_with("::") => {
            place(&format!("127.0.0.1{address}"))
        }
        address => socket_address(&address.replace("localhost", "127.0.0.1"), 9153)
            .map(Place::Port)
            .map_err(|error| format!("{error}, or a socket's path with a `/`")),
    }
}

impl Remote {
    pub fn host(&self) -> Option<std::net::IpAddr> {
        match self.admin {
            Place::Port(address) => Some(address.ip()),
            Place::Socket(_) => None,
        }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        let mut body = Vec::new();
        self.copy(path, &mut body)?;
        serde_json::from_slice(&body).context("the reply is not rollcall's; check --admin")
    }

    /// Any status but success is an error, with the server's own words.
    pub fn copy(&self, path: &str, output: &mut impl Write) -> anyhow::Result<()> {
        super::small_runtime()?.block_on(async {
            let unreachable = |at: &dyn std::fmt::Display| {
                format!("cannot reach a server at {at}; start one, or give --admin")
            };
            match &self.admin {
                Place::Port(address) => {
                    let stream = async { timeout(PATIENCE, TcpStream::connect(address)).await? };
                    exchange(
                        stream.await.with_context(|| unreachable(address))?,
                        path,
                        output,
                    )
                    .await
                }
                Place::Socket(file) => {
                    let stream = crate::sys::connect_unix(file)
                        .with_context(|| unreachable(&file.display()))?;
                    stream.set_nonblocking(true)?;
                    exchange(UnixStream::from_std(stream)?, path, output).await
                }
            }
        })
    }
}

async fn exchange<S>(stream: S, path: &str, output: &mut impl Write) -> anyhow::Result<()>
where
    S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
{
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let request = http::Request::get(path)
        .header("host", "localhost")
        .body(String::new())?;
    let response = timeout(PATIENCE, sender.send_request(request))
        .await
        .context("the server does not answer")??;
    let (is_success, mut body, mut refusal) = (
        response.status().is_success(),
        response.into_body(),
        Vec::new(),
    );
    while let Some(frame) = timeout(PATIENCE, body.frame()).await? {
        let data = frame
            .context("the reply was cut short")?
            .into_data()
            .unwrap_or_default();
        match is_success {
            true => output.write_all(&data)?,
            false => refusal.extend(data),
        }
    }
    if !is_success {
        bail!(
            "{}",
            String::from_utf8_lossy(&refusal).trim().replace('\n', "; ")
        );
    }
    Ok(())
}

/// Writes lines to stdout, in which no text can steer the terminal.
pub fn print(lines: impl IntoIterator<Item = String>) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    lines
        .into_iter()
        .try_for_each(|line| writeln!(stdout, "{}", super::logging::one_line(&line)))
}

pub fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)
}

const PATIENCE: Duration = Duration::from_secs(10);
