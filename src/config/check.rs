//! Finds settings that cannot work together.

use super::{Config, PodMode};
use crate::record::Name;

impl Config {
    fn check_forwarding(&self) -> Result<(), String> {
        let flags = &self.forwarding;
        let is_inside = |name: &&Name| {
            self.cluster_zones()
                .any(|zone| name.as_ref().is_within(zone.as_ref()))
        };
        if let Some(name) = flags
            .stub_domain
            .iter()
            .map(|stub| &stub.suffix)
            .find(is_inside)
        {
            return Err(format!(
                "the stub domain {name} is inside the cluster's zone, whose names never go \
                 upstream; choose another name"
            ));
        }
        for zone in &flags.fallthrough {
            let problem = if is_inside(&zone) {
                "the cluster's names never go upstream; choose another zone"
            } else if self.zone_file.is_empty()
                && !self.feed.is_follower()
                && self.further_zones().all(|z| z != zone)
            {
                "that is no zone here; add it as --zone"
            } else if !flags.covers(zone.as_ref()) {
                "it has no upstream; add --forward or --stub-domain"
            } else {
                continue;
            };
            return Err(format!("--fallthrough {zone}: {problem}"));
        }
        let problem = if !flags.autopath {
            return Ok(());
        } else if flags.forward.is_empty() {
            "--forward"
        } else if !self.feed.is_follower()
            && (!self.has_cluster() || self.pods != PodMode::Verified)
        {
            "a cluster and --pods verified, to know each client's namespace"
        } else if flags.autopath_search.is_empty() && flags.resolv_confs().next().is_none() {
            "the nodes' search domains; give --autopath-search, with `.` for none"
        } else {
            return Ok(());
        };
        Err(format!("--autopath needs {problem}"))
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let sources = [
            ("--kubeconfig", self.kubeconfig.is_some()),
            ("--in-cluster", self.in_cluster),
            ("--manifests", !self.manifests.is_empty()),
            ("--follow", self.feed.is_follower()),
        ];
        let mut chosen = sources.iter().filter(|s| s.1).map(|s| s.0);
        if let (Some(first), Some(second)) = (chosen.next(), chosen.next()) {
            return Err(format!(
                "{first} and {second} both say where cluster names come from; keep one"
            ));
        }
        let has_static = !self.zone_file.is_empty() || !self.hosts_source.is_empty();
        let has_zones = self
            .cluster_zones()
            .chain(self.further_zones())
            .next()
            .is_some();
        if !(has_zones || has_static || self.forwarding.is_on() || self.mdns.is_on()) {
            return Err("nothing to serve; give --kubeconfig FILE, --in-cluster, \
                        --manifests PATH, --zone-file FILE, --hosts-source FILE or --forward ADDR"
                .to_owned());
        }
        if self.flat_domain.is_some() && self.cluster_zones().next().is_none() {
            return Err("--flat-domain names Services, so it needs --kubeconfig, \
                        --in-cluster or --manifests"
                .to_owned());
        }
        if self.relist_interval.as_secs() == 0 {
            return Err("--relist-interval under 1s would list without a pause; try 1h".to_owned());
        }
        if self.tcp_idle_timeout.is_zero() {
            return Err("--tcp-idle-timeout 0 would close every connection; try 10s".to_owned());
        }
        self.operation.check()?;
        self.mdns.check()?;
        self.gossip.check()?;
        if self.replaced.asks_for_gossip() && self.gossip.listen().is_none() {
            return Err(
                "--dns=gossip needs --gossip-seed or --gossip-listen, and a secret".to_owned(),
            );
        }
        self.feed.check()?;
        self.mirrors.check(self)?;
        self.encryption.check()?;
        self.transfers.check()?;
        self.check_forwarding()?;
        // Room for the labels of a Service and its namespace, and `svc`.
        const MAX_ZONE_LEN: usize = 255 - 2 * 64 - 4;
        let mut zones = self.cluster_zones().chain(self.further_zones());
        match zones.find(|zone| zone.bytes().len() > MAX_ZONE_LEN) {
            Some(zone) => Err(format!(
                "the zone {zone} leaves no room for names; shorten it to {} characters",
                MAX_ZONE_LEN - 2
            )),
            None => Ok(()),
        }
    }
}
