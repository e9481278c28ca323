//! The peer finder's loop: ask for the peers each second, and run a script when they differ.

use std::collections::BTreeSet;
use std::time::Duration;

use super::children::{Children, Signals};
use super::error::{RunError, SetupError};
use super::flags::{Flags, given};
use super::place;
use super::script::Script;
use super::source::PeerSource;

/// Runs `-on-start` once the peers include this pod, and `-on-change` after each change.
pub struct Finder {
    source: PeerSource,
    on_start: Script,
    on_change: Option<Script>,
    stays_alive: bool,
    /// Whether `on_start` has run to its end.
    has_started: bool,
}

impl Finder {
    /// Checks the flags. With `-selector`, it also starts to watch the Pods.
    pub async fn new(flags: &Flags) -> Result<Self, SetupError> {
        let on_change = Script::parse("-on-change", given(&flags.on_change))?;
        let on_start = Script::parse("-on-start", given(&flags.on_start))?;
        let Some(on_start) = on_start.or(on_change.clone()) else {
            return Err(SetupError::NoScript);
        };
        Ok(Self {
            source: PeerSource::new(flags).await?,
            on_start,
            on_change,
            stays_alive: flags.stay_alive,
            has_started: false,
        })
    }

    /// Runs until there is no more to do, or a signal ends it. Returns the exit code.
    pub async fn run(mut self) -> Result<u8, RunError> {
        let mut signals = Signals::new().map_err(RunError::Signals)?;
        let children = Children::default();
        let signal = tokio::select! {
            outcome = self.follow(&children) => return outcome.map(|()| 0),
            signal = children.supervise(&mut signals) => signal,
        };
        children.wait_for_all(&mut signals).await;

        if self.has_started {
            return Ok(0);
        }
        // An init container that was cut short must not count as done. This is the code
        // that a shell gives for a command that the signal killed.
        Ok(128 + signal.as_raw_value() as u8)
    }

    async fn follow(&mut self, children: &Children) -> Result<(), RunError> {
        let own_addresses = place::own_addresses().await;
        let pod_address = own_addresses.first().copied();
        let mut last_peers = BTreeSet::new();
        // Each reason for waiting is logged once between two runs of a script.
        let mut logged = BTreeSet::new();
        loop {
            match self.source.group(&own_addresses).await {
                Ok(group) => {
                    if group.peers != last_peers
                        && let Some(script) = self.next_script()
                    {
                        script.run(children, &group, pod_address).await?;
                        last_peers = group.peers;
                        self.has_started = true;
                        logged.clear();
                    }
                }
                Err(waiting) => {
                    if logged.insert(waiting.to_string()) {
                        tracing::info!("{waiting}");
                    }
                }
            }

            if self.next_script().is_none() && !self.stays_alive {
                return Ok(());
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    fn next_script(&self) -> Option<&Script> {
        if self.has_started {
            self.on_change.as_ref()
        } else {
            Some(&self.on_start)
        }
    }
}

const POLL_INTERVAL: Duration = Duration::from_secs(1);
