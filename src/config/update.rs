//! Which settings a running server can change.

use super::Config;

impl Config {
    /// These settings with what can be taken from `wanted`, and the keys that cannot.
    pub fn updated(&self, wanted: &Self) -> (Self, Vec<String>) {
        let mut settings = self.settings.clone();
        let mut postponed = Vec::new();
        for key in self.differences(wanted) {
            if !(UPSTREAM.contains(&key) || RELOADED_IN_PLACE.contains(&key))
                || self.turns_transfers(wanted, key)
            {
                postponed.push(key.to_owned());
            } else if let Some(values) = wanted.settings.get(key) {
                settings.insert(key.to_owned(), values.clone());
            } else {
                settings.remove(key);
            }
        }
        // One change may need another that has to wait.
        match Self::from_settings(settings) {
            Ok(config) => (config, postponed),
            Err(_) => (
                self.clone(),
                self.differences(wanted).map(str::to_owned).collect(),
            ),
        }
    }

    /// Whether the forwarder has to be made anew, which empties the cache.
    pub fn differs_upstream(&self, other: &Self) -> bool {
        self.differences(other).any(|key| UPSTREAM.contains(&key))
    }

    fn differences<'c>(&'c self, other: &'c Self) -> impl Iterator<Item = &'c str> {
        let added = other
            .settings
            .keys()
            .filter(|key| !self.settings.contains_key(*key));
        let keys = self.settings.keys().chain(added);
        keys.filter(|key| self.settings.get(*key) != other.settings.get(*key))
            .map(String::as_str)
    }

    /// Whether there are transfers at all decides how serials are kept.
    fn turns_transfers(&self, wanted: &Self, key: &str) -> bool {
        key == "transfer-allow" && self.transfers.are_on() != wanted.transfers.are_on()
    }
}

const UPSTREAM: [&str; 11] = [
    "forward",
    "stub-domain",
    "forward-allow",
    "forward-policy",
    "forward-protocol",
    "forward-max-in-flight",
    "forward-tls-ca",
    "cache-size",
    "cache-max-ttl",
    "cache-stale",
    "autopath-search",
];
const RELOADED_IN_PLACE: [&str; 9] = [
    "fallthrough",
    "rewrite",
    "rewrite-suffix",
    "block",
    "block-type",
    "transfer-allow",
    "admin-allow",
    "log-level",
    "log-queries",
];
