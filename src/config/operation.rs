//! The flags of restarts, upgrades and running on a node.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::values::{Network, duration};

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Operation")]
pub struct Operation {
    /// Keep the cluster's names here, and take over from a server that uses it too
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// The least time between two writes of the state
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration)]
    pub state_interval: Duration,
    /// Stand by after a new process has taken over, as a pod has to
    #[arg(long)]
    pub stay_after_handover: bool,
    /// Put this address on lo, serve DNS there, and bypass conntrack for it [repeats]
    #[arg(long, value_name = "IP", value_delimiter = ',')]
    pub node_address: Vec<IpAddr>,
    /// Also serve the admin routes on a Unix socket, which is this process's alone
    #[arg(long, value_name = "FILE")]
    pub admin_socket: Option<PathBuf>,
    /// Let these clients see names and status, beside loopback [repeats]
    #[arg(long, value_name = "CIDR", value_delimiter = ',')]
    pub admin_allow: Vec<Network>,
}

impl Operation {
    pub(super) fn check(&self) -> Result<(), &'static str> {
        if self.stay_after_handover && self.state_dir.is_none() {
            Err("--stay-after-handover needs --state-dir")
        } else if self.state_interval.is_zero() {
            Err("--state-interval 0 would write without a pause; try 10s")
        } else {
            Ok(())
        }
    }
}
