//! The flags of `serve`. Variables and keys of the file take their names from here.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Command, ValueEnum, ValueHint, value_parser};

use super::values::{duration, zone};
use super::{Annotations, Feed, Gossip, Mdns, Mirrors, Operation, Replaced};
use super::{Encryption, Forwarding, Listen, Selector, Transfers, ZoneFile};
use crate::record::{Label, Name};

#[derive(clap::Args, Clone, Debug)]
pub struct Flags {
    /// TOML file with the same keys as these flags
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// Serve DNS here, over UDP and TCP; `:53` means every address [repeats]
    #[arg(
        long,
        value_name = "ADDR",
        default_value = "127.0.0.1:1053",
        value_delimiter = ','
    )]
    pub listen: Vec<Listen>,
    /// Serve probes, metrics and status here [repeats]
    #[arg(
        long,
        value_name = "ADDR",
        default_value = "127.0.0.1:9153",
        value_delimiter = ','
    )]
    #[arg(alias = "metrics-listen")]
    pub admin_listen: Vec<Listen>,
    /// UDP threads for each address [default: the CPUs allowed, at most 4]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    pub workers: Option<u16>,
    /// Largest UDP reply
    #[arg(long, value_name = "BYTES", default_value_t = 1232)]
    #[arg(value_parser = value_parser!(u16).range(512..=1452))]
    pub max_udp_size: u16,
    /// Hand two replies for one client to the kernel as one buffer; not for gVisor clients
    #[arg(long)]
    pub udp_pairs: bool,
    /// Most TCP connections; the longest idle one makes room
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    pub tcp_max_connections: u32,
    /// Close a TCP connection that completes no query for this long
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration)]
    pub tcp_idle_timeout: Duration,
    /// After SIGTERM, fail /ready but keep answering for this long [default: 5s with --in-cluster]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub(super) shutdown_delay: Option<Duration>,

    /// Watch the cluster that this kubeconfig names
    #[arg(long, value_name = "FILE", help_heading = CLUSTER, alias = "kubecfg_file")]
    pub kubeconfig: Option<PathBuf>,
    /// Watch the cluster that this pod runs in
    #[arg(long, help_heading = CLUSTER)]
    pub in_cluster: bool,
    /// List everything again about this often, in case a watch has missed something
    #[arg(long, value_name = "TIME", help_heading = CLUSTER)]
    #[arg(default_value = "1h", value_parser = duration)]
    pub relist_interval: Duration,
    /// Read cluster objects from a YAML or JSON file, or a folder of them [repeats]
    #[arg(long, value_name = "PATH", help_heading = CLUSTER)]
    pub manifests: Vec<PathBuf>,
    /// The cluster's domain; reverse names point into the first [repeats]
    #[arg(long, value_name = "NAME", help_heading = CLUSTER)]
    #[arg(default_value = "cluster.local", value_delimiter = ',')]
    pub cluster_domain: Vec<Name>,
    /// Also serve <service>.<namespace>.NAME, as kube2sky did
    #[arg(long, value_name = "NAME", help_heading = CLUSTER, alias = "domain")]
    pub flat_domain: Option<Name>,
    /// Which <address>.<namespace>.pod names to answer
    #[arg(long, value_name = "MODE", help_heading = CLUSTER, ignore_case = true)]
    #[arg(value_enum, default_value_t = PodMode::Insecure)]
    pub pods: PodMode,
    /// Serve only this namespace [repeats]
    #[arg(long, value_name = "NAME", help_heading = CLUSTER, value_delimiter = ',')]
    pub namespace: Vec<Label>,
    /// Serve only namespaces whose labels match
    #[arg(long, value_name = "SELECTOR", help_heading = CLUSTER)]
    pub namespace_selector: Option<Selector>,
    /// Serve only Services whose labels match
    #[arg(long, value_name = "SELECTOR", help_heading = CLUSTER)]
    pub service_selector: Option<Selector>,
    /// Answer NXDOMAIN for a Service with no ready endpoints
    #[arg(long, help_heading = CLUSTER)]
    pub ignore_empty_services: bool,
    /// Name an endpoint with no hostname after its pod, not its address
    #[arg(long, help_heading = CLUSTER)]
    pub endpoint_pod_names: bool,

    /// TTL of records that have none of their own, and of negative answers
    #[arg(long, value_name = "SECONDS", help_heading = RECORDS, default_value_t = 5)]
    #[arg(value_parser = value_parser!(u32).range(..=i64::from(i32::MAX)))]
    pub ttl: u32,
    /// A further zone to be authoritative for [repeats]
    #[arg(long, value_name = "NAME", help_heading = RECORDS, value_delimiter = ',')]
    #[arg(short_alias = 'z', value_parser = zone)]
    pub zone: Vec<Name>,
    /// Serve a zone file; NAME is the origin, if the file has no $ORIGIN [repeats]
    #[arg(long, value_name = "[NAME=]FILE", help_heading = RECORDS)]
    #[arg(value_hint = ValueHint::FilePath)]
    pub zone_file: Vec<ZoneFile>,
    /// Serve the names in a hosts file [repeats]
    #[arg(long, value_name = "FILE", help_heading = RECORDS)]
    pub hosts_source: Vec<PathBuf>,

    /// The least severe messages to log
    #[arg(long, value_name = "LEVEL", help_heading = LOGS, ignore_case = true)]
    #[arg(value_enum, default_value_t = LogLevel::Info)]
    pub log_level: LogLevel,
    /// How to write logs to stderr
    #[arg(long, value_name = "FORMAT", help_heading = LOGS, ignore_case = true)]
    #[arg(value_enum, default_value_t = LogFormat::Text)]
    pub log_format: LogFormat,
    /// Log every query
    #[arg(long, help_heading = LOGS)]
    pub log_queries: bool,
    /// Export the metrics under CoreDNS's names too
    #[arg(long, help_heading = LOGS)]
    pub coredns_metrics: bool,

    #[command(flatten)]
    pub annotations: Annotations,
    #[command(flatten)]
    pub mirrors: Mirrors,
    #[command(flatten)]
    pub mdns: Mdns,
    #[command(flatten)]
    pub gossip: Gossip,
    #[command(flatten)]
    pub feed: Feed,
    #[command(flatten)]
    pub operation: Operation,
    #[command(flatten)]
    pub forwarding: Forwarding,
    #[command(flatten)]
    pub encryption: Encryption,
    #[command(flatten)]
    pub transfers: Transfers,
    #[command(flatten)]
    pub(super) replaced: Replaced,
}

impl Flags {
    pub fn command(name: &'static str) -> Command {
        with_switch_values(<Self as clap::Args>::augment_args(Command::new(name)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum PodMode {
    Disabled,
    Insecure,
    Verified,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Lets each switch take `=false`, so that a flag can undo the file.
pub fn with_switch_values(command: Command) -> Command {
    command.mut_args(|arg: Arg| match arg.get_action() {
        ArgAction::SetTrue if arg.get_default_values().is_empty() => {
            takes_value(arg.default_value("false").hide_default_value(true))
        }
        ArgAction::SetTrue => takes_value(arg),
        _ => arg,
    })
}

fn takes_value(switch: Arg) -> Arg {
    (switch.action(ArgAction::Set))
        .value_parser(BoolishValueParser::new())
        .value_name("BOOL")
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
        .hide_possible_values(true)
}

const CLUSTER: &str = "Cluster";
const RECORDS: &str = "Records";
const LOGS: &str = "Logs and metrics";
