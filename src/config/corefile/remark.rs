//! What an import has to say about a directive.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::directive::Directive;
use crate::config::error::SettingsError;
use crate::config::given::Problem;

/// A directive, where it stands, and a [`Difference`] or a [`NotCarried`].
#[derive(Serialize)]
#[serde(bound = "Reason: fmt::Display")]
pub struct Remark<Reason> {
    pub file: String,
    pub line: usize,
    /// The directive's words, without its block.
    pub directive: String,
    #[serde(serialize_with = "as_sentence")]
    pub reason: Reason,
}

/// How rollcall differs, for a directive that does carry over.
#[derive(Debug, thiserror::Error)]
pub enum Difference {
    #[error("no file here matches; if the cluster has some, import again with them in place")]
    NoFileMatches,
    #[error("upstreams are picked at random")]
    RandomUpstreams,
    #[error("rollcall has fixed times for this")]
    FixedTimes,
    #[error("rollcall answers these itself; on many nodes, use `follow` in place of `in-cluster`")]
    AnswersClusterNames,
    #[error("there is one cache; see `cache-size`, `cache-max-ttl` and `cache-stale`")]
    OneCache,
    #[error("every name in the file is served, not only those in these zones")]
    WholeHostsFile,
    #[error("names that the file lacks are not denied; add a `zone` for that")]
    MissingHostsNotDenied,
    #[error("its names get the server's `ttl`")]
    ServerTtl,
}

/// Why a directive does not carry over, and what to do instead.
#[derive(Debug, thiserror::Error)]
pub enum NotCarried {
    #[error("this server block is empty")]
    EmptyBlock,
    #[error("rollcall has no such transport")]
    Transport,
    #[error("there is no such file or snippet; put it in place, and import again")]
    MissingImport,
    #[error("rollcall has nothing like it; CoreDNS can keep this part, and forward the rest")]
    Plugin,
    #[error("rollcall has no such option")]
    Option,
    #[error("names in the cluster domain never go upstream; a zone file can add to them")]
    ClusterFallthrough,
    #[error("put this line in a file, and name that in `hosts-source`")]
    InlineHosts,
    #[error("only empty answers carry over; a zone file can hold records and wildcards")]
    TemplateRecords,
    #[error("only exact and suffix rewrites of the name carry over")]
    RewriteRule,
    #[error("name each secondary, or its network, in `transfer-allow`")]
    TransferTarget,
    #[error("it has a variable; put its value in")]
    Variable,
    #[error("`{key}` is one setting for the whole server, and has another value")]
    SecondValue { key: &'static str },
    #[error("{value} will not do for `{key}`: {problem}")]
    BadValue {
        key: &'static str,
        value: Value,
        problem: Problem,
    },
    #[error("the result needs an edit: {0}")]
    NeedsEdit(Box<SettingsError>),
}

impl<Reason> Remark<Reason> {
    pub(super) fn new(directive: &Directive, reason: Reason) -> Self {
        Self {
            file: directive.file.display().to_string(),
            line: directive.line,
            directive: directive.words.join(" "),
            reason,
        }
    }
}

impl<Reason: fmt::Display> fmt::Display for Remark<Reason> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: ", self.file, self.line)?;
        write!(f, "`{}`: {}", self.directive, self.reason)
    }
}

fn as_sentence<S: Serializer>(reason: &impl fmt::Display, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(reason)
}
