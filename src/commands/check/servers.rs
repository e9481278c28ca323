//! Checks that the upstreams and the feeders answer.

use tokio::runtime::Handle;

use super::files;
use super::findings::Findings;
use crate::config::{Reloadable, Startup};
use crate::daemon::Forwarding;
use crate::discovery::follower::try_feeder;
use crate::metrics::Metrics;
use crate::net::secure::{Keys, Purpose};
use crate::policy::Policy;

/// Sends one query to each upstream of each route.
pub async fn try_upstreams(findings: &mut Findings, settings: &Reloadable) {
    // Autopath has no bearing on which upstreams there are.
    let policy = Policy::compile(settings, false);
    let metrics = Metrics::new(None);
    let forwarder = match Forwarding::start(&policy, settings, &metrics, &Handle::current()) {
        Ok(forwarding) => forwarding.forwarder,
        Err(error) => return findings.fail("forwarding", error),
    };
    let Some(forwarder) = forwarder else {
        return;
    };

    let trials = forwarder.try_upstreams().await;
    if trials.is_empty() {
        findings.fail(
            "forwarding",
            "there is no upstream; give --forward an address",
        );
    }
    for trial in trials {
        findings.record(format!("the upstream {}", trial.address), trial.outcome);
    }
}

/// Reads the feed's secret, and with it connects to each feeder.
pub async fn try_feeders(findings: &mut Findings, startup: &Startup) {
    let Some(path) = &startup.feed.feed_secret_file else {
        return;
    };
    let keys = Keys::new(Purpose::Feed);
    files::read(findings, "feed-secret", vec![path.clone()], keys.clone());

    let has_secret = !keys.fingerprints().is_empty();
    if !has_secret {
        return;
    }
    for feeder in &startup.feed.follow {
        let outcome = try_feeder(feeder, &keys, startup.zones()).await;
        findings.record(format!("the feeder {feeder}"), outcome);
    }
}
