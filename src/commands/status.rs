//! `rollcall status`.

use std::process::ExitCode;
use std::time::Duration;

use super::remote::{Remote, print, print_json};
use super::{Failure, exit_code};
use crate::admin::Status;

/// Show a running server's state; exit 1 if it is not ready
#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    remote: Remote,
    /// Ask only this probe, as a kubelet would
    #[arg(long, value_parser = ["ready", "health"], conflicts_with = "json")]
    probe: Option<String>,
}

pub(super) fn run(Flags { remote, probe }: Flags) -> Result<ExitCode, Failure> {
    if let Some(probe) = probe {
        remote.copy(&format!("/{probe}"), &mut std::io::stdout())?;
        return Ok(ExitCode::SUCCESS);
    }
    let status: Status = remote.get("/status")?;
    match remote.json {
        true => print_json(&status)?,
        false => print(
            describe(&status)
                .into_iter()
                .map(|(label, text)| format!("{label:10}{text}")),
        )?,
    }
    Ok(exit_code(status.problems.is_empty()))
}

fn describe(status: &Status) -> Vec<(&'static str, String)> {
    let time = |seconds: u64| humantime::format_duration(Duration::from_secs(seconds));
    let state = if status.problems.is_empty() {
        "ready"
    } else {
        "not ready"
    };
    let mut lines = vec![(
        "server",
        format!(
            "{state}, version {}, up {}",
            status.version,
            time(status.uptime_seconds)
        ),
    )];
    lines.extend(
        status
            .problems
            .iter()
            .map(|problem| ("problem", problem.clone())),
    );
    lines.extend(
        status
            .restart_needed
            .then(|| ("problem", "a changed setting needs a restart".to_owned())),
    );
    lines.extend(
        status
            .listen
            .iter()
            .map(|address| ("dns", address.to_string())),
    );
    lines.extend(status.zones.iter().map(|zone| ("zone", zone.clone())));
    lines.push((
        "names",
        match status.data_age_seconds {
            0 => format!("{} stored", status.names),
            age => format!(
                "{} stored, last known to be right {} ago",
                status.names,
                time(age)
            ),
        },
    ));
    lines.extend(status.rates.last().map(|rate| {
        (
            "queries",
            format!(
                "{:.1} a second, {:.1} of them errors",
                rate.queries, rate.errors
            ),
        )
    }));
    for source in &status.sources {
        let state = (source.error.as_ref()).map_or("current".to_owned(), |error| {
            format!("{} old: {error}", time(source.age_seconds))
        });
        let skipped =
            (source.rejected > 0).then(|| format!("; {} skipped, see the log", source.rejected));
        lines.push((
            "source",
            format!("{}: {state}{}", source.name, skipped.unwrap_or_default()),
        ));
    }
    for upstream in &status.upstreams {
        lines.push((
            "upstream",
            format!(
                "{}: {}",
                upstream.address,
                if upstream.healthy { "healthy" } else { "down" }
            ),
        ));
    }
    lines.extend(status.feeder.map(|address| ("feeder", address.to_string())));
    lines.extend(
        (!status.followers.is_empty()).then(|| ("followers", status.followers.len().to_string())),
    );
    lines.extend(
        status
            .members
            .iter()
            .map(|member| ("member", format!("{} at {}", member.name, member.address))),
    );
    lines
}
