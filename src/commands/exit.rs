//! How a command ends: 0 is success, 1 a failure or a finding, and 2 a fault in what it was given.

use std::io;
use std::process::ExitCode;

use crate::daemon::{Failure, logging};

const USAGE_ERROR: u8 = 2;

/// The code of a command that ran to its end, and found either that all is well or that it is not.
pub fn exit_code(is_well: bool) -> ExitCode {
    if is_well {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// Writes `failure` to stderr, and returns its code.
pub fn report(failure: Failure) -> ExitCode {
    let (error, code) = match failure {
        // The reader of stdout has had enough, as `head` does, and wants no message.
        Failure::Runtime(error) if is_closed_pipe(&error) => return ExitCode::FAILURE,
        Failure::Runtime(error) => (error, ExitCode::FAILURE),
        Failure::Usage(error) => (error, ExitCode::from(USAGE_ERROR)),
    };
    logging::write_last_words(&format!("error: {error:#}"));
    code
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref::<io::Error>();
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
