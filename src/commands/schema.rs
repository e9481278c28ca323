//! `rollcall schema`: prints the JSON Schema of the config file.

use std::process::ExitCode;

use super::remote::print_json;
use crate::config::json_schema;
use crate::daemon::Failure;

pub(super) fn run() -> Result<ExitCode, Failure> {
    print_json(&json_schema())?;
    Ok(ExitCode::SUCCESS)
}
