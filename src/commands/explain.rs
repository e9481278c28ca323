//! `rollcall explain`: asks a running server about one name.

use std::process::ExitCode;

use super::exit::exit_code;
use super::remote::{Remote, print, print_json};
use crate::admin::Explanation;
use crate::daemon::Failure;

/// Say what is behind a name's answer, or why there is none; exit 1 if there is none
#[derive(clap::Args)]
pub struct ExplainFlags {
    /// A full name, or an address for its reverse name
    name: String,
    #[command(flatten)]
    remote: Remote,
}

pub(super) fn run(ExplainFlags { name, remote }: ExplainFlags) -> Result<ExitCode, Failure> {
    let name = String::from_iter(form_urlencoded::byte_serialize(name.as_bytes()));
    let explanation: Explanation = remote.get(&format!("/explain?name={name}"))?;

    if remote.json {
        print_json(&explanation)?;
    } else {
        print(lines(&explanation))?;
    }
    Ok(exit_code(!explanation.records.is_empty()))
}

/// The explanation for a person: the records first, then how they came about.
fn lines(explanation: &Explanation) -> Vec<String> {
    let mut lines = Vec::from_iter(explanation.records.iter().map(ToString::to_string));
    if lines.is_empty() {
        lines.push(format!("{} has no records here", explanation.name));
    }
    for origin in &explanation.origins {
        lines.push(format!(
            "from {}, by the source {}",
            origin.object, origin.source
        ));
    }
    for step in &explanation.steps {
        lines.push(format!("step: {}", step.text));
    }
    for reason in &explanation.reasons {
        lines.push(format!("note: {reason}"));
    }
    for other in &explanation.similar {
        lines.push(format!("did you mean {other}"));
    }
    lines
}
