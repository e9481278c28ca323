//! `rollcall compare`.

use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use futures::{StreamExt, stream};
use indicatif::ProgressBar;
use serde::Serialize;

use super::remote::{Remote, print, print_json};
use super::{Failure, exit_code};
use crate::admin::{Row, Status};
use crate::answer::listing::Listed;
use crate::config::UpstreamAddress;
use crate::forward::Direct;
use crate::record::{NAME_SERVER, Name};
use crate::wire::{Section, Type};

/// Ask another server and rollcall for every name; exit 1 if they differ
#[derive(clap::Args)]
pub struct Flags {
    /// The other server's DNS address; write tcp://ADDR for a port-forward
    #[arg(long, value_name = "ADDR", value_parser = server_address)]
    with: UpstreamAddress,
    /// rollcall's DNS address [default: the first that it listens on]
    #[arg(long, value_name = "ADDR", value_parser = server_address)]
    server: Option<UpstreamAddress>,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Serialize)]
struct Report {
    questions: usize,
    differences: Vec<Difference>,
}

#[derive(Serialize)]
struct Difference {
    name: String,
    r#type: String,
    other: Reply,
    rollcall: Reply,
}

/// Order and TTLs do not count.
#[derive(PartialEq, Serialize)]
struct Reply {
    code: &'static str,
    answers: BTreeSet<String>,
}

pub(super) fn run(
    Flags {
        with,
        server,
        remote,
    }: Flags,
) -> Result<ExitCode, Failure> {
    let first = remote.get::<Status>("/status")?.listen.first().copied();
    // The server gives a wildcard address as its own loopback.
    let first = first.map(|at| match remote.host() {
        Some(host) if at.ip().is_loopback() && !host.is_loopback() => {
            SocketAddr::new(host, at.port())
        }
        _ => at,
    });
    let own = server
        .or(first.map(UpstreamAddress::from))
        .context("it listens nowhere; give --server")?;
    let questions = questions(remote.get("/records?format=json")?);
    let servers = [&with, &own].map(|address| (address.socket, Direct::new(address.clone())));
    // The bar is drawn only on a terminal.
    let bar = ProgressBar::new(questions.len() as u64);
    let comparisons = stream::iter(&questions).map(|question| compare(&servers, question));
    let outcomes = comparisons.buffered(IN_FLIGHT).inspect(|_| bar.inc(1));
    let differences = super::small_runtime()?.block_on(async {
        for (address, server) in &servers {
            let silence = || format!("{address} does not answer; check --with and --server");
            ask(server, &Name::root(), Type::NS)
                .await
                .with_context(silence)?;
        }
        anyhow::Ok(outcomes.filter_map(async |found| found).collect().await)
    });
    bar.finish_and_clear();
    let report = Report {
        questions: questions.len(),
        differences: differences?,
    };
    match remote.json {
        true => print_json(&report)?,
        false => print(report.lines(with.socket, own.socket))?,
    }
    Ok(exit_code(report.differences.is_empty()))
}

fn server_address(text: &str) -> Result<UpstreamAddress, &'static str> {
    let address = text
        .parse::<UpstreamAddress>()
        .ok()
        .filter(|address| address.tls_name.is_none());
    address.ok_or("write ADDRESS[:PORT], or tcp://ADDRESS[:PORT]")
}

/// Each server has its own SOA, NS and name server's address.
fn questions(rows: Vec<Row>) -> BTreeSet<(Name, Type)> {
    let mut questions = BTreeSet::new();
    let apexes = rows.iter().filter(|row| row.r#type == "SOA");
    let servers =
        BTreeSet::from_iter(apexes.map(|row| format!("{}.{}", NAME_SERVER.join("."), row.name)));
    for row in rows.iter().filter(|row| !servers.contains(&row.name)) {
        let types = match Type::from_text(&row.r#type) {
            None | Some(Type::SOA | Type::NS) => continue,
            // The other server may have the family that rollcall lacks.
            Some(Type::A | Type::AAAA) => [Type::A, Type::AAAA],
            Some(other) => [other; 2],
        };
        if let Ok(name) = Name::from_zone_text(&row.name, None) {
            questions.extend(types.map(|rtype| (name.clone(), rtype)));
        }
    }
    questions
}

/// A difference has to show twice, since a live cluster changes between two questions.
async fn compare(
    servers: &[(SocketAddr, Direct); 2],
    (name, rtype): &(Name, Type),
) -> Option<Difference> {
    let mut difference = None;
    for _ in 0..2 {
        let (other, rollcall) = tokio::join!(
            ask(&servers[0].1, name, *rtype),
            ask(&servers[1].1, name, *rtype)
        );
        let silence = || Reply {
            code: "no reply",
            answers: BTreeSet::new(),
        };
        let [other, rollcall] = [other, rollcall].map(|reply| reply.unwrap_or_else(|_| silence()));
        if other == rollcall && other != silence() {
            return None;
        }
        difference = Some(Difference {
            name: name.to_string(),
            r#type: rtype.to_string(),
            other,
            rollcall,
        });
    }
    difference
}

async fn ask(server: &Direct, name: &Name, rtype: Type) -> io::Result<Reply> {
    let mut outcome = Err(io::ErrorKind::TimedOut.into());
    for _ in 0..ATTEMPTS {
        if let Ok(heard) = tokio::time::timeout(PATIENCE, server.ask(name.as_ref(), rtype)).await {
            outcome = heard;
            break;
        }
    }
    let message = outcome?;
    let answers = message
        .records()
        .filter(|record| record.section == Section::Answer)
        .map(|record| {
            let (name, data) = (record.owner.into(), record.data.to_vec());
            let row = Row::from(Listed {
                name,
                rtype: record.rtype,
                ttl: 0,
                data,
            });
            format!("{} {}", row.r#type, row.data)
        });
    Ok(Reply {
        code: message.rcode().name(),
        answers: answers.collect(),
    })
}

impl Report {
    fn lines(&self, other: SocketAddr, own: SocketAddr) -> Vec<String> {
        let show = |reply: &Reply| match (reply.answers.is_empty(), reply.code) {
            (true, "NOERROR") => "no records".to_owned(),
            (true, code) => code.to_owned(),
            (false, _) => Vec::from_iter(reply.answers.iter().cloned()).join(", "),
        };
        let each = self.differences.iter().flat_map(|difference| {
            [
                format!("{} {}", difference.name, difference.r#type),
                format!("  {other}: {}", show(&difference.other)),
                format!("  rollcall at {own}: {}", show(&difference.rollcall)),
            ]
        });
        let total = format!(
            "{} of {} questions differ",
            self.differences.len(),
            self.questions
        );
        each.chain([total]).collect()
    }
}

/// Few enough not to trouble a server that is in use.
const IN_FLIGHT: usize = 16;
const ATTEMPTS: usize = 3;
const PATIENCE: Duration = Duration::from_secs(4);
