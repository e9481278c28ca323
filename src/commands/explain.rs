//! `rollcall explain`.

use std::process::ExitCode;

use super::remote::{Remote, print, print_json};
use super::{Failure, exit_code};
use crate::admin::Explanation;

/// Say what is behind a name's answer, or why there is none; exit 1 if there is none
#[derive(clap::Args)]
pub struct Flags {
    /// A full name, or an address for its reverse name
    name: String,
    #[command(flatten)]
    remote: Remote,
}

pub(super) fn run(Flags { name, remote }: Flags) -> Result<ExitCode, Failure> {
    let name = String::from_iter(form_urlencoded::byte_serialize(name.as_bytes()));
    let explanation: Explanation = remote.get(&format!("/explain?name={name}"))?;
    let Explanation {
        name,
        records,
        origins,
        reasons,
        similar,
    } = &explanation;
    let lines = (records.iter().map(ToString::to_string))
        .chain(
            records
                .is_empty()
                .then(|| format!("{name} has no records here")),
        )
        .chain(
            origins
                .iter()
                .map(|from| format!("from {}, by the source {}", from.object, from.source)),
        )
        .chain(reasons.iter().map(|reason| format!("note: {reason}")))
        .chain(similar.iter().map(|other| format!("did you mean {other}")));
    match remote.json {
        true => print_json(&explanation)?,
        false => print(lines)?,
    }
    Ok(exit_code(!records.is_empty()))
}
