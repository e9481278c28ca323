//! Why the peer finder cannot start, has to stop, or has to wait.

use std::fmt;
use std::io;
use std::process::ExitStatus;

use hickory_resolver::net::NetError;

use crate::apiserver::AccessError;
use crate::record::{Name, NameError};

/// The flags, or the pod's surroundings, must change before the finder can start.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("there is nothing to run; give -on-start or -on-change")]
    NoScript,
    #[error("{flag}: {cause}; balance the quotes")]
    Quotes {
        flag: &'static str,
        cause: shell_words::ParseError,
    },
    #[error("give -service, or -selector")]
    NoSource,
    #[error("-master {text:?} is not valid: {cause}")]
    Master {
        text: String,
        cause: http::uri::InvalidUri,
    },
    #[error("/etc/resolv.conf: {0}")]
    Resolver(NetError),
    #[error(transparent)]
    Place(#[from] PlaceError),
    #[error(transparent)]
    Access(#[from] AccessError),
}

/// Why a DNS name cannot be made for a pod or its Service.
#[derive(Clone, Debug, thiserror::Error)]
pub enum PlaceError {
    #[error("the namespace is not known, and {0}; give -ns, or set POD_NAMESPACE")]
    NoNamespace(SearchLine),
    #[error("looked for svc.<domain>, but {0}; give -domain")]
    NoDomain(SearchLine),
    #[error("{what} {text:?} is not valid: {cause}")]
    BadName {
        what: &'static str,
        text: String,
        cause: NameError,
    },
}

/// The search domains of resolv.conf. Its text is a clause that says what they are.
#[derive(Clone, Debug)]
pub struct SearchLine(pub Vec<String>);

impl fmt::Display for SearchLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the search line of /etc/resolv.conf ")?;
        if self.0.is_empty() {
            f.write_str("is empty")
        } else {
            write!(f, "is `{}`", self.0.join(" "))
        }
    }
}

/// Why a finder that had started has to stop.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Signals(io::Error),
    #[error("{flag}: cannot run {program}: {cause}; name an executable file, as no shell is used")]
    Spawn {
        flag: &'static str,
        program: String,
        cause: io::Error,
    },
    #[error("{flag}: {program} failed with {status}")]
    Failed {
        flag: &'static str,
        program: String,
        status: ExitStatus,
    },
}

/// Why the peers are not known yet. The finder logs it, and asks again.
#[derive(Debug, thiserror::Error)]
pub enum Waiting {
    #[error(
        "waiting for {own_name} among the SRV records of {service}; a pod that is not \
         ready has none, unless its Service sets publishNotReadyAddresses: true"
    )]
    OwnSrvRecord { own_name: Name, service: Name },
    #[error("waiting for {0} to have an address of that type")]
    OwnAddressRecord(Name),
    #[error("waiting for the records of {0} to fit in one reply; use -selector")]
    WholeReply(Name),
    #[error("waiting for DNS to answer for {service}: {cause}")]
    Dns { service: Name, cause: Box<NetError> },

    #[error("waiting for the API server")]
    FirstList,
    #[error("waiting for the API server: {last_error}")]
    ApiServer { last_error: String },
    #[error("waiting for this pod to have an address and match -selector")]
    OwnPod,
    #[error("waiting for this pod to have an address of that type")]
    OwnPodAddress,
    #[error("waiting for this pod to have a DNS name; give -service, or -address-type IP")]
    OwnPodName,
    #[error(transparent)]
    Place(#[from] PlaceError),
}
