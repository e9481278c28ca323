//! The DNS-SD service under which API servers are announced, and the names made from it.

use crate::record::{Name, NameError};

/// An instance of this service is named after its cluster.
pub const SERVICE: &str = "_kubernetes._tcp.local.";

/// [`SERVICE`] as a name.
pub fn service_name() -> Name {
    SERVICE.parse().unwrap_or_else(|_| Name::root())
}

/// The name under which a cluster's API servers are served.
pub fn api_name(cluster: &Name) -> Result<Name, NameError> {
    cluster.prefixed(&["api", "internal"])
}

/// The cluster that an instance stands for. When several machines announce one cluster,
/// responders rename all but the first to `name #2` or `name (2)`, perhaps repeatedly.
pub fn cluster_of(instance: &str) -> Result<Name, NameError> {
    let mut cluster = instance;
    while let Some((rest, last_word)) = cluster.rsplit_once(' ')
        && is_rename_mark(last_word)
    {
        cluster = rest;
    }
    cluster.parse()
}

fn is_rename_mark(word: &str) -> bool {
    let in_parentheses = word
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'));
    let number = word.strip_prefix('#').or(in_parentheses);
    number.is_some_and(|number| number.parse::<u32>().is_ok())
}
