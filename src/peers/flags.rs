//! peer-finder's flags.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Command, ValueEnum};

use crate::config::{Klog, Selector};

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
    #[arg(long, value_name = "SELECTOR", value_parser = selector)]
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
    /// An empty name turns the aliases off.
    pub(super) fn alias_file(&self) -> Option<PathBuf> {
        let path = self.hosts_file.clone().unwrap_or("/etc/hosts".into());
        (!path.is_empty()).then(|| path.into())
    }
}

/// Templates leave flags empty, and to Go that is the same as leaving them out.
pub(super) fn given(flag: &Option<String>) -> Option<&str> {
    flag.as_deref()
        .map(str::trim)
        .filter(|text| !text.is_empty())
}

/// Turns Go's `-flag` into `--flag`, and leaves values alone.
pub fn with_double_dashes(command: &Command, arguments: Vec<OsString>) -> Vec<OsString> {
    let mut is_value = false;
    let convert = |argument: OsString| {
        let text = argument.to_string_lossy();
        if std::mem::take(&mut is_value) || !text.starts_with('-') {
            return argument;
        }
        let name = text.trim_start_matches('-');
        is_value = (command.get_arguments())
            .any(|flag| flag.get_long() == Some(name) && !flag.is_require_equals_set());
        let head = name.split('=').next();
        let is_long = command.get_arguments().any(|flag| flag.get_long() == head);
        let shorts = |flag: &clap::Arg| {
            flag.get_all_short_aliases()
                .unwrap_or_default()
                .into_iter()
                .chain(flag.get_short())
        };
        let is_short = command
            .get_arguments()
            .flat_map(shorts)
            .any(|short| name.starts_with(short));
        if text.starts_with("--") || name == "h" || is_short && !is_long {
            return argument;
        }
        let mut doubled = OsString::from("-");
        doubled.push(argument);
        doubled
    };
    arguments.into_iter().map(convert).collect()
}

fn selector(text: &str) -> Result<String, String> {
    if !text.trim().is_empty() {
        text.parse::<Selector>()?;
    }
    Ok(text.to_owned())
}
