//! Announces this machine as an API server. mdns-sd probes, renames and answers.

use std::time::Duration;

use mdns_sd::{IfKind, ServiceDaemon, ServiceInfo};

use super::SERVICE;

pub struct Announcer {
    daemon: ServiceDaemon,
    instance: String,
}

impl Announcer {
    pub fn start(cluster: &str, port: u16, interfaces: &[String]) -> Result<Self, mdns_sd::Error> {
        let daemon = ServiceDaemon::new()?;
        daemon.set_ip_check_interval(super::RESCAN_INTERVAL.as_secs() as u32)?;
        if !interfaces.is_empty() {
            daemon.disable_interface(IfKind::All)?;
            daemon
                .enable_interface(Vec::from_iter(interfaces.iter().cloned().map(IfKind::Name)))?;
        }
        daemon.disable_interface(vec![
            IfKind::LoopbackV4,
            IfKind::LoopbackV6,
            IfKind::Name("lo".into()),
        ])?;
        // avahi has the machine's own name, and the process before this one its own.
        let host = format!("rollcall-{:012x}.local.", fastrand::u64(..1 << 48));
        let service = ServiceInfo::new(SERVICE, cluster, &host, (), port, None)?.enable_addr_auto();
        let instance = service.get_fullname().to_owned();
        daemon.register(service)?;
        tracing::info!("announcing {cluster} by mDNS");
        Ok(Self { daemon, instance })
    }
}

/// Says goodbye.
impl Drop for Announcer {
    fn drop(&mut self) {
        if let Ok(done) = self.daemon.unregister(&self.instance) {
            let _ = done.recv_timeout(Duration::from_secs(1));
        }
    }
}
