//! The line that `--log-queries` writes for each reply.

use std::net::SocketAddr;

use crate::answer::Answered;
use crate::wire::{Query, Transport};

/// The tracing target of the query log, which is shown whatever the log level.
pub const QUERY_LOG_TARGET: &str = "query";

/// Marked cold, so that the formatting stays out of the code that answers queries.
#[cold]
pub(super) fn log_query(
    transport: Transport,
    client: SocketAddr,
    query: &Query<'_>,
    answered: Answered,
) {
    tracing::info!(
        target: QUERY_LOG_TARGET,
        client = %client,
        proto = %transport.name(),
        name = query.question.map(|question| display(question.name)),
        "type" = query.question.map(|question| display(question.qtype)),
        rcode = %answered.rcode.name(),
        bytes = answered.len,
        truncated = answered.truncated,
        "query"
    );
}
