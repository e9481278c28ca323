//! The flags of `rollcall peers`, which are peer-finder's, and Go's way of writing them.

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;

use clap::{Command, ValueEnum};

use crate::config::{Klog, Selector};

/// The flags of `rollcall peers`.
#[derive(clap::Args, Debug)]
pub struct Flags {
    /// Run this once, when the peers first include this pod
    #[arg(long, value_name = "COMMAND", allow_hyphen_values = true)]
    pub on_start: Option<String>,
    /// Run this whenever they change, and at the start if there is no --on-start
    #[arg(long, value_name = "COMMAND", allow_hyphen_values = true)]
    pub on_change: Option<String>,
    /// The governing headless Service
    #[arg(long, value_name = "NAME")]
    pub service: Option<String>,
    /// This pod's namespace [default: $POD_NAMESPACE]
    #[arg(long, value_name = "NAME")]
    pub ns: Option<String>,
    /// The cluster domain [default: from the search line of /etc/resolv.conf]
    #[arg(long, value_name = "NAME")]
    pub domain: Option<String>,
    /// Take the Pods with these labels from the API server, ready or not
    #[arg(long, value_name = "SELECTOR", value_parser = check_selector)]
    pub selector: Option<String>,
    /// With --selector: the credentials [default: the pod's own]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<String>,
    /// With --selector: the API server's address
    #[arg(long, value_name = "URL")]
    pub master: Option<String>,
    /// How each peer is given to the command
    #[arg(
        long,
        value_name = "TYPE",
        value_enum,
        ignore_case = true,
        default_value = "DNS"
    )]
    pub address_type: AddressType,
    /// With --selector: keep a line for each Pod here [default: /etc/hosts]
    #[arg(long, value_name = "FILE")]
    pub hosts_file: Option<OsString>,
    /// Keep running after --on-start, although there is no --on-change
    #[arg(long)]
    pub stay_alive: bool,
    #[command(flatten)]
    pub klog: Klog,
}

/// The form in which each peer is given to the command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum AddressType {
    #[value(name = "DNS")]
    Dns,
    /// A pod's first address.
    #[value(name = "IP")]
    Ip,
    #[value(name = "IPv4")]
    Ipv4,
    #[value(name = "IPv6")]
    Ipv6,
}

impl Flags {
    /// The hosts file that gets a line for each Pod. An empty name turns that off.
    pub(super) fn alias_file(&self) -> Option<PathBuf> {
        let path = self.hosts_file.clone().unwrap_or("/etc/hosts".into());
        (!path.is_empty()).then(|| path.into())
    }
}

/// A flag's value, unless it is blank. Templates leave flags empty, and to Go that is
/// the same as leaving them out.
pub(super) fn given(flag: &Option<String>) -> Option<&str> {
    flag.as_deref()
        .map(str::trim)
        .filter(|text| !text.is_empty())
}

/// Turns Go's `-flag` into `--flag`, and leaves values and short flags alone.
pub fn with_double_dashes(command: &Command, arguments: Vec<OsString>) -> Vec<OsString> {
    let mut converted = Vec::new();
    let mut arguments = arguments.into_iter();
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy().into_owned();
        if !text.starts_with('-') {
            converted.push(argument);
            continue;
        }

        let flag = text.trim_start_matches('-');
        if text.starts_with("--") || is_short(command, flag) {
            converted.push(argument);
        } else {
            let mut doubled = OsString::from("-");
            doubled.push(argument);
            converted.push(doubled);
        }

        // A value may itself begin with a dash.
        if takes_next_argument(command, flag) {
            converted.extend(arguments.next());
        }
    }
    converted
}

/// Whether `flag`, without its dash, is a one-letter flag, perhaps with its value attached.
fn is_short(command: &Command, flag: &str) -> bool {
    let name = flag.split('=').next();
    let is_long = command
        .get_arguments()
        .any(|known| known.get_long() == name);
    let starts_with_short = command.get_arguments().any(|known| {
        let mut letters = known.get_all_short_aliases().unwrap_or_default();
        letters.extend(known.get_short());
        flag.starts_with(letters.as_slice())
    });
    flag == "h" || (starts_with_short && !is_long)
}

/// As in Go, a switch takes a value only after `=`.
fn takes_next_argument(command: &Command, flag: &str) -> bool {
    command
        .get_arguments()
        .any(|known| known.get_long() == Some(flag) && !known.is_require_equals_set())
}

/// The selector is checked here, but stays text, since it is the API server that applies it.
fn check_selector(text: &str) -> Result<String, <Selector as FromStr>::Err> {
    if !text.trim().is_empty() {
        text.parse::<Selector>()?;
    }
    Ok(text.to_owned())
}
