//! `rollcall compare`: shows where another DNS server answers otherwise than rollcall.
//!
//! The questions come from rollcall's listing of its records. Both servers are
//! then asked over DNS, so the answers are those that a client would get.

use std::collections::BTreeSet;
use std::fmt;
use std::io;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use futures::{StreamExt, stream};
use indicatif::ProgressBar;
use serde::Serialize;
use tokio::time::timeout;

use super::exit::exit_code;
use super::remote::{Remote, print, print_json};
use crate::admin::{Row, Status};
use crate::answer::listing::Listed;
use crate::config::UpstreamAddress;
use crate::daemon::{Failure, single_thread_runtime};
use crate::forward::Direct;
use crate::record::{NAME_SERVER, Name};
use crate::wire::{Rcode, Section, Type};

/// Ask another server and rollcall for every name; exit 1 if they differ
#[derive(clap::Args)]
pub struct CompareFlags {
    /// The other server's DNS address; write tcp://ADDR for a port-forward
    #[arg(long, value_name = "ADDR", value_parser = server_address)]
    with: UpstreamAddress,
    /// rollcall's DNS address [default: the first that it listens on]
    #[arg(long, value_name = "ADDR", value_parser = server_address)]
    server: Option<UpstreamAddress>,
    #[command(flatten)]
    remote: Remote,
}

/// Runs the command.
pub(super) fn run(flags: CompareFlags) -> Result<ExitCode, Failure> {
    let remote = &flags.remote;
    let status: Status = remote.get("/status")?;
    let own_address = match flags.server {
        Some(given) => given,
        None => first_dns_address(&status, remote).context("it listens nowhere; give --server")?,
    };
    let servers = Servers {
        other: Server::new(flags.with),
        rollcall: Server::new(own_address),
    };

    let rows: Vec<Row> = remote.get("/records?format=json")?;
    let report = single_thread_runtime()?.block_on(servers.compare_all(&questions(&rows)))?;

    if remote.json {
        print_json(&report)?;
    } else {
        print(report.lines(&servers))?;
    }
    Ok(exit_code(report.differences.is_empty()))
}

fn first_dns_address(status: &Status, remote: &Remote) -> Option<UpstreamAddress> {
    let mut address = *status.listen.first()?;

    // A server that listens on every address reports its own loopback, which
    // from another machine would be the wrong one.
    if let Some(host) = remote.host()
        && address.ip().is_loopback()
        && !host.is_loopback()
    {
        address.set_ip(host);
    }
    Some(address.into())
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Question {
    name: Name,
    rtype: Type,
}

/// A question for each listed record, but for those in which any two servers
/// differ: a zone's SOA and NS, and the address of its name server.
fn questions(rows: &[Row]) -> BTreeSet<Question> {
    let name_servers: BTreeSet<String> = rows
        .iter()
        .filter(|row| row.r#type == "SOA")
        .map(|apex| format!("{}.{}", NAME_SERVER.join("."), apex.name))
        .collect();

    let mut questions = BTreeSet::new();
    for row in rows.iter().filter(|row| !name_servers.contains(&row.name)) {
        let Ok(name) = Name::from_zone_text(&row.name, None) else {
            continue;
        };
        let types: &[Type] = match Type::from_text(&row.r#type) {
            None | Some(Type::SOA | Type::NS) => &[],
            // The other server may have the family that rollcall lacks.
            Some(Type::A | Type::AAAA) => &[Type::A, Type::AAAA],
            Some(other) => &[other],
        };
        for &rtype in types {
            let name = name.clone();
            questions.insert(Question { name, rtype });
        }
    }
    questions
}

/// The two servers that are compared.
struct Servers {
    other: Server,
    rollcall: Server,
}

impl Servers {
    async fn compare_all(&self, questions: &BTreeSet<Question>) -> anyhow::Result<Report> {
        self.other.require_a_reply().await?;
        self.rollcall.require_a_reply().await?;

        // The bar is drawn only on a terminal.
        let progress = ProgressBar::new(questions.len() as u64);
        let differences = stream::iter(questions)
            .map(|question| self.compare_twice(question))
            .buffered(IN_FLIGHT)
            .inspect(|_| progress.inc(1))
            .filter_map(std::future::ready)
            .collect()
            .await;
        progress.finish_and_clear();

        Ok(Report {
            questions: questions.len(),
            differences,
        })
    }

    /// A difference has to show twice, since a live cluster changes between two questions.
    async fn compare_twice(&self, question: &Question) -> Option<Difference> {
        self.compare(question).await?;
        self.compare(question).await
    }

    async fn compare(&self, question: &Question) -> Option<Difference> {
        let (other, rollcall) = tokio::join!(self.other.ask(question), self.rollcall.ask(question));

        // Two servers that are both silent have not been shown to agree.
        if let (Ok(other), Ok(rollcall)) = (&other, &rollcall)
            && other == rollcall
        {
            return None;
        }
        Some(Difference {
            name: question.name.to_string(),
            r#type: question.rtype.to_string(),
            other: other.unwrap_or_else(|_| Reply::silence()),
            rollcall: rollcall.unwrap_or_else(|_| Reply::silence()),
        })
    }
}

/// One DNS server, and the client that asks it.
struct Server {
    address: SocketAddr,
    client: Direct,
}

impl Server {
    fn new(address: UpstreamAddress) -> Self {
        Self {
            address: address.socket,
            client: Direct::new(address),
        }
    }

    /// Finds a wrong address at once, where every question would otherwise time out in turn.
    async fn require_a_reply(&self) -> anyhow::Result<()> {
        let probe = Question {
            name: Name::root(),
            rtype: Type::NS,
        };
        let advice = || {
            format!(
                "{} does not answer; check --with and --server",
                self.address
            )
        };
        self.ask(&probe).await.with_context(advice)?;
        Ok(())
    }

    /// Asks again after a timeout, but not after any other failure.
    async fn ask(&self, question: &Question) -> io::Result<Reply> {
        for _ in 0..ATTEMPTS {
            if let Ok(outcome) = timeout(TIMEOUT, self.ask_once(question)).await {
                return outcome;
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }

    async fn ask_once(&self, Question { name, rtype }: &Question) -> io::Result<Reply> {
        let message = self.client.ask(name.as_ref(), *rtype).await?;

        let mut answers = BTreeSet::new();
        for record in message.records() {
            if record.section == Section::Answer {
                let row = Row::from(Listed {
                    name: record.owner.into(),
                    rtype: record.rtype,
                    ttl: 0,
                    data: record.data.to_vec(),
                });
                answers.insert(format!("{} {}", row.r#type, row.data));
            }
        }
        Ok(Reply {
            code: message.rcode().name(),
            answers,
        })
    }
}

/// The outcome of the comparison, as `--json` prints it.
#[derive(Serialize)]
struct Report {
    questions: usize,
    differences: Vec<Difference>,
}

impl Report {
    fn lines(&self, servers: &Servers) -> Vec<String> {
        let other_address = servers.other.address;
        let own_address = servers.rollcall.address;

        let mut lines = Vec::new();
        for difference in &self.differences {
            lines.push(format!("{} {}", difference.name, difference.r#type));
            lines.push(format!("  {other_address}: {}", difference.other));
            lines.push(format!(
                "  rollcall at {own_address}: {}",
                difference.rollcall
            ));
        }

        let differing = self.differences.len();
        lines.push(format!(
            "{differing} of {} questions differ",
            self.questions
        ));
        lines
    }
}

/// A question, and the two replies to it.
#[derive(Serialize)]
struct Difference {
    name: String,
    r#type: String,
    other: Reply,
    rollcall: Reply,
}

/// What is compared of a reply. The order of records and their TTLs do not count.
#[derive(PartialEq, Serialize)]
struct Reply {
    code: &'static str,
    /// The type and the data of each record, as a zone file writes them.
    answers: BTreeSet<String>,
}

impl Reply {
    fn silence() -> Self {
        Self {
            code: "no reply",
            answers: BTreeSet::new(),
        }
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.answers.is_empty() {
            let answers: Vec<&str> = self.answers.iter().map(String::as_str).collect();
            f.write_str(&answers.join(", "))
        } else if self.code == Rcode::NOERROR.name() {
            f.write_str("no records")
        } else {
            f.write_str(self.code)
        }
    }
}

/// The text of `--with` or `--server` is no address of a server without TLS.
#[derive(Debug, thiserror::Error)]
#[error("write ADDRESS[:PORT], or tcp://ADDRESS[:PORT]")]
struct ServerAddressError;

fn server_address(text: &str) -> Result<UpstreamAddress, ServerAddressError> {
    match text.parse::<UpstreamAddress>() {
        Ok(address) if address.tls_name.is_none() => Ok(address),
        _ => Err(ServerAddressError),
    }
}

/// Few enough not to trouble a server that is in use.
const IN_FLIGHT: usize = 16;
const ATTEMPTS: usize = 3;
const TIMEOUT: Duration = Duration::from_secs(4);
