//! Announces this machine as an API server. mdns-sd probes, renames and answers.

use std::time::Duration;

use mdns_sd::{IfKind, ServiceDaemon, ServiceInfo};

use super::links::RESCAN_INTERVAL;
use super::service::SERVICE;

/// Answers for one instance on a thread of its own, and says goodbye when it is dropped.
pub struct Announcer {
    daemon: ServiceDaemon,
    /// The full name of the instance.
    instance: String,
}

impl Announcer {
    /// Announces `cluster` at `port`, on `interfaces` or with none on all but loopback.
    pub fn start(cluster: &str, port: u16, interfaces: &[String]) -> Result<Self, mdns_sd::Error> {
        let daemon = ServiceDaemon::new()?;
        daemon.set_ip_check_interval(RESCAN_INTERVAL.as_secs() as u32)?;
        choose_interfaces(&daemon, interfaces)?;

        // The host name is random, since avahi may hold the machine's own, and during an
        // upgrade the old process still holds the one that it chose.
        let host = format!("rollcall-{:012x}.local.", fastrand::u64(..1 << 48));
        let service = ServiceInfo::new(SERVICE, cluster, &host, (), port, None)?.enable_addr_auto();
        let instance = service.get_fullname().to_owned();
        daemon.register(service)?;

        tracing::info!("announcing {cluster} by mDNS");
        Ok(Self { daemon, instance })
    }
}

impl Drop for Announcer {
    fn drop(&mut self) {
        if let Ok(done) = self.daemon.unregister(&self.instance) {
            let _ = done.recv_timeout(GOODBYE_TIME);
        }
    }
}

fn choose_interfaces(daemon: &ServiceDaemon, names: &[String]) -> Result<(), mdns_sd::Error> {
    if !names.is_empty() {
        let named: Vec<IfKind> = names.iter().cloned().map(IfKind::Name).collect();
        daemon.disable_interface(IfKind::All)?;
        daemon.enable_interface(named)?;
    }
    daemon.disable_interface(vec![
        IfKind::LoopbackV4,
        IfKind::LoopbackV6,
        IfKind::Name("lo".into()),
    ])
}

/// How long an exit waits for the goodbye to be sent.
const GOODBYE_TIME: Duration = Duration::from_secs(1);
