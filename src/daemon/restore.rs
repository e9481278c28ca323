//! Decides which saved names a starting server may use.

use std::sync::Arc;
use std::time::Duration;

use crate::config::Config;
use crate::discovery::gossip;
use crate::encoding::stable_hash;
use crate::encoding::state::cluster_identity;
use crate::health::freshness::Freshness;
use crate::mirror::state;
use crate::net::secure::Keys;
use crate::registry::SavedNames;
use crate::server::handover::Predecessor;

/// Tells this cluster from others with nobody to ask: by the API server's CA, or
/// else by the secrets that its servers share.
#[derive(Clone)]
pub struct ClusterIdentity {
    pub config: Arc<Config>,
    pub authority: Option<Vec<u8>>,
    pub keys: Keys,
}

impl ClusterIdentity {
    /// The first is the one to save under. Never empty.
    pub fn all(&self) -> Vec<u64> {
        let mut marks = match &self.authority {
            Some(authority) => vec![stable_hash(authority)],
            None => self.keys.fingerprints(),
        };
        marks.resize(marks.len().max(1), 0);
        let domains = Vec::from_iter(self.config.cluster_zones().map(ToString::to_string));
        marks
            .iter()
            .map(|mark| cluster_identity(*mark, &domains))
            .collect()
    }
}

/// The names to serve until their sources have listed.
pub fn restore(
    identity: &ClusterIdentity,
    predecessor: Option<&Predecessor>,
    freshness: &Freshness,
) -> SavedNames {
    let folder = identity.config.operation.state_dir.as_deref();
    let mut serial = 0;
    let mut sections = Vec::new();
    // Gossip begins only after the handover, so the handover cannot wait for it.
    sections.extend(predecessor.map(|_| (gossip::SOURCE.to_string(), Vec::new())));
    if let Some(loaded) = folder.and_then(|folder| state::load(folder, &identity.all())) {
        let saved = loaded.state;
        if saved
            .sections
            .iter()
            .any(|section| section.source != gossip::SOURCE.name())
        {
            let age = humantime::format_duration(Duration::from_secs(loaded.age.as_secs()));
            tracing::info!(
                "the saved names, which are {age} old, stand until they are listed again"
            );
            freshness.set_restored(loaded.age);
        }
        freshness.inherit(saved.header.progress, &[]);
        serial = saved.header.serial;
        for section in saved.sections {
            sections.push((section.source, section.changes));
        }
    }
    SavedNames { serial, sections }
}
