//! Hidden flags of the tools that rollcall replaces. Each is mapped, or refused
//! with what to do instead.

#[derive(clap::Args, Clone, Debug)]
pub struct Replaced {
    #[command(flatten)]
    klog: Klog,
    #[arg(long, hide = true)]
    verbose: bool,
    #[arg(long, hide = true)]
    pub(super) containerized: bool,
    #[arg(long, hide = true, alias = "etcd_mutation_timeout", value_parser = refuse(NO_ETCD))]
    etcd_server: Option<String>,
    #[arg(long, hide = true, value_parser = provider)]
    dns: Option<String>,
    #[arg(long, hide = true, alias = "route53-batch-size", value_parser = refuse(NO_PROVIDER))]
    dns_server: Option<String>,
    #[arg(long, hide = true, value_parser = refuse(ONE_PROTOCOL))]
    #[arg(aliases = ["gossip-protocol-secondary", "gossip-listen-secondary"])]
    #[arg(aliases = ["gossip-seed-secondary", "gossip-secret-secondary"])]
    gossip_protocol: Option<String>,
}

impl Replaced {
    pub(super) fn asks_for_gossip(&self) -> bool {
        self.dns.is_some()
    }

    pub fn asks_for_debug_logs(&self) -> bool {
        self.verbose || self.klog.asks_for_debug_logs()
    }
}

/// The logging flags that Kubernetes programs share.
#[derive(clap::Args, Clone, Debug)]
pub struct Klog {
    #[arg(short = 'v', long = "v", hide = true, default_value_t = 0)]
    v: u8,
    /// Everything goes to stderr, which is what these ask for.
    #[arg(long, hide = true)]
    logtostderr: bool,
    #[arg(long, hide = true)]
    alsologtostderr: bool,
    #[arg(long, hide = true)]
    stderrthreshold: Option<String>,
    #[arg(long = "log_dir", hide = true, value_parser = refuse(ONLY_STDERR))]
    #[arg(aliases = ["log_file", "log_file_max_size", "log_backtrace_at", "vmodule"])]
    log_dir: Option<String>,
}

impl Klog {
    /// The levels below 4 are what klog's users run in production.
    pub fn asks_for_debug_logs(&self) -> bool {
        self.v >= 4
    }
}

fn provider(name: &str) -> Result<String, &'static str> {
    match name {
        "gossip" => Ok(name.to_owned()),
        _ => Err(NO_PROVIDER),
    }
}

fn refuse(why: &'static str) -> impl Fn(&str) -> Result<String, &'static str> + Clone {
    move |_| Err(why)
}

const NO_ETCD: &str = "rollcall answers queries itself, so there is no etcd to write to; \
    remove this flag and point clients at --listen";
const NO_PROVIDER: &str = "rollcall answers for the zones itself, and writes to no provider; \
    remove this flag, and delegate each zone to rollcall or transfer it to a secondary \
    (docs/reference/transfers.md)";
const ONE_PROTOCOL: &str = "rollcall speaks only its own gossip protocol; remove this flag, \
    and run the old and the new gossip side by side, on different ports, while you move";
const ONLY_STDERR: &str = "rollcall logs to stderr, at one level; remove this flag, and use -v 4 \
    for more detail";
