//! The `[[route]]` table of the config file.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{
    Bounded, Domain, Forward, ForwardPolicy, ForwardProtocol, Listen, Network, Period, Rewrite,
    TypeBlock,
};
use crate::record::Name;

/// The rules and upstreams for the names under some suffixes. It inherits no flat setting.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct RouteSettings {
    /// The route is for these names and those below them; `.` is every name
    pub suffix: Vec<Domain>,
    /// The route is only for these listeners; by default it is for all
    #[serde(default)]
    pub listen: Vec<Listen>,
    /// Send other names to ADDR, tcp://ADDR, tls://ADDR#NAME, or the servers of a resolv.conf
    #[serde(default)]
    pub forward: Vec<Forward>,
    /// Let these clients forward, beside the local and private ones
    #[serde(default)]
    pub forward_allow: Vec<Network>,
    /// Which upstream to ask first
    forward_policy: Option<ForwardPolicy>,
    /// How to reach upstreams
    forward_protocol: Option<ForwardProtocol>,
    /// Most queries waiting for the upstreams, for each suffix
    forward_max_in_flight: Option<Bounded<1, 1_000_000>>,
    /// Keep an upstream answer, and let clients keep it, at most this long
    cache_max_ttl: Option<Period>,
    /// Serve an expired answer this long if no upstream answers
    cache_stale: Option<Period>,
    /// Pass the names that this zone lacks upstream
    #[serde(default)]
    pub fallthrough: Vec<Name>,
    /// FROM=TO: answer the name FROM with the records of TO
    #[serde(default)]
    pub rewrite: Vec<Rewrite>,
    /// FROM=TO: the same for each name that ends in FROM
    #[serde(default)]
    pub rewrite_suffix: Vec<Rewrite>,
    /// Answer NXDOMAIN for this name and those below it
    #[serde(default)]
    pub block: Vec<Name>,
    /// TYPE or TYPE=NAME: answer this type empty, in the whole route or in NAME
    #[serde(default)]
    pub block_type: Vec<TypeBlock>,
}

/// The values in force. A key that is left out has the default of its flat namesake.
impl RouteSettings {
    pub fn forward_policy(&self) -> ForwardPolicy {
        self.forward_policy.unwrap_or(ForwardPolicy::Random)
    }

    pub fn forward_protocol(&self) -> ForwardProtocol {
        self.forward_protocol.unwrap_or(ForwardProtocol::Match)
    }

    pub fn forward_max_in_flight(&self) -> u32 {
        self.forward_max_in_flight.map_or(1000, |limit| limit.0)
    }

    pub fn cache_max_ttl(&self) -> Duration {
        let default = Duration::from_secs(30);
        self.cache_max_ttl.map_or(default, |time| time.0)
    }

    pub fn cache_stale(&self) -> Duration {
        let default = Duration::from_hours(1);
        self.cache_stale.map_or(default, |time| time.0)
    }

    /// The first key that is given and has no use without upstreams.
    pub(super) fn key_that_needs_upstreams(&self) -> Option<&'static str> {
        let keys = [
            ("forward-allow", !self.forward_allow.is_empty()),
            ("forward-policy", self.forward_policy.is_some()),
            ("forward-protocol", self.forward_protocol.is_some()),
            (
                "forward-max-in-flight",
                self.forward_max_in_flight.is_some(),
            ),
            ("cache-max-ttl", self.cache_max_ttl.is_some()),
            ("cache-stale", self.cache_stale.is_some()),
            ("fallthrough", !self.fallthrough.is_empty()),
        ];
        keys.into_iter()
            .find_map(|(key, is_given)| is_given.then_some(key))
    }
}
