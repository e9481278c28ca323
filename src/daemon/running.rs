//! A server's life: taking over from the one before it, serving, and handing on or stopping.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use sd_notify::NotifyState;

use super::duties::Duties;
use super::listeners::Listeners;
use super::{Endings, Server, node, signals};
use crate::daemon::Failure;
use crate::discovery::mdns::Announcer;
use crate::server::Bound;
use crate::server::handover::{Door, Predecessor, Successor};
use crate::snapshot::Snapshot;
use crate::sys;
use crate::wire::Type;

impl Server {
    pub async fn run(
        &self,
        mut endings: Endings,
        mut predecessor: Option<Predecessor>,
    ) -> Result<(), Failure> {
        let (config, listening) = (
            &self.responder.config,
            self.lifecycle.hold_back("the handover"),
        );
        let announcer = self.start_own_tasks()?;
        if let Some(predecessor) = &mut predecessor {
            tracing::info!("the running server keeps answering until this one can");
            let must_be_current = predecessor.is_current;
            tokio::select! {
                ending = endings.next() => return ending,
                () = self.fit_to_take_over(must_be_current) => {}
                () = predecessor.gone() => {}
            }
        }
        if self.sockets.are_activated {
            // Queries wait in systemd's sockets, and a moment more spares them a SERVFAIL.
            let _ = tokio::time::timeout(ACTIVATION_TIME, self.lifecycle.ready()).await;
        }
        let listeners = Listeners::start(self)?;
        let (door, mut duties) = (self.open_door(), Some(Duties::start(self)?));
        let mut conntrack_rules = None;
        let become_ready = async {
            self.lifecycle.ready().await;
            // These must be there before the predecessor's go.
            conntrack_rules = node::skip_conntrack(config);
            if let Some(predecessor) = &mut predecessor {
                predecessor.relieve().await;
            }
            drop(listening);
            self.announce_ready();
            std::future::pending().await
        };
        tokio::select! {
            ending = self.wait_for_end(&mut endings) => ending?,
            outcome = self.serve_until_replaced(door, &mut duties) => outcome?,
            () = become_ready => {}
        }
        self.begin_stop();
        // A Service's address goes back to kube-proxy while queries are still answered.
        drop((conntrack_rules, announcer));
        listeners.stop(&self.responder).await;
        if let Some(duties) = duties {
            duties.stop().await;
            let _ = tokio::time::timeout(SAVE_TIME, self.save_state()).await;
        }
        Ok(())
    }

    /// A server that has only saved names must not replace one that is in touch.
    async fn fit_to_take_over(&self, must_be_current: bool) {
        self.lifecycle.ready().await;
        while must_be_current && !self.sources.freshness.age().is_zero() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// What this process does whether or not it is the one in charge.
    fn start_own_tasks(&self) -> Result<Option<Announcer>, Failure> {
        let config = &self.responder.config;
        if let Some(path) = &config.operation.admin_socket {
            let listener = sys::bind_unix(path).and_then(tokio::net::UnixListener::from_std);
            let listener =
                listener.with_context(|| format!("cannot listen on {}", path.display()))?;
            tokio::spawn(self.lifecycle.guard(
                "the admin socket",
                Arc::clone(&self.admin).listen_unix(listener),
            ));
        }
        if !config.operation.node_address.is_empty() {
            tokio::spawn(node::keep_addresses(config.operation.node_address.clone()));
        }
        tokio::spawn(signals::feed_watchdog(self.lifecycle.clone()));
        tokio::spawn(signals::notify_ready_anyway(self.lifecycle.clone()));
        let announce = |(cluster, port): &(String, u16)| {
            Announcer::start(cluster, *port, &config.mdns.mdns_interface)
        };
        Ok(config
            .mdns
            .mdns_announce
            .as_ref()
            .map(announce)
            .transpose()?)
    }

    async fn wait_for_end(&self, endings: &mut Endings) -> Result<(), Failure> {
        endings.next().await?;
        self.begin_stop();
        // A second signal cuts the delay short.
        let delay = self.responder.config.lame_duck_time();
        let _ = tokio::time::timeout(delay, endings.signals.stop_requested()).await;
        Ok(())
    }

    /// Under a kubelet, an old process that ended would be started again, and take
    /// the sockets back. So there it stays, and stands by until it is told to stop.
    async fn serve_until_replaced<'s>(
        &'s self,
        mut door: Option<Door>,
        duties: &mut Option<Duties<'s>>,
    ) -> Result<(), Failure> {
        loop {
            let successor = self.wait_for_successor(door).await;
            tracing::info!("a new process has taken over");
            if let Some(duties) = duties.take() {
                duties.stop().await;
            }
            if !self.responder.config.operation.stay_after_handover {
                return Ok(());
            }
            successor.gone().await;
            // It may have ended because it was replaced in its turn.
            let find = |folder| {
                tokio::task::block_in_place(|| Predecessor::find(folder))
                    .ok()
                    .flatten()
            };
            if let Some((mut latest, _)) = self.state_dir().and_then(find) {
                latest.gone().await;
            }
            tracing::warn!("the new process has ended; this one is in charge again");
            (*duties, door) = (Some(Duties::start(self)?), self.open_door());
        }
    }

    async fn wait_for_successor(&self, mut door: Option<Door>) -> Successor {
        let prepare = async || {
            let _ = tokio::time::timeout(SAVE_TIME, self.save_state()).await;
            self.sources.freshness.age().is_zero() && self.sources.current.load().is_complete()
        };
        loop {
            match door {
                Some(door) => return door.successor(&self.sockets.all, prepare).await,
                None => tokio::time::sleep(DOOR_RETRY).await,
            }
            door = self.open_door();
        }
    }

    /// A full or read-only disk stops nothing else.
    fn open_door(&self) -> Option<Door> {
        let folder = self.state_dir()?;
        let warn = |error: &std::io::Error| {
            tracing::error!(
                "no new process can take over, as {} cannot hold a socket: {error}",
                folder.display()
            );
        };
        std::fs::create_dir_all(folder)
            .and_then(|()| Door::open(folder))
            .inspect_err(warn)
            .ok()
    }

    fn state_dir(&self) -> Option<&std::path::Path> {
        self.responder.config.operation.state_dir.as_deref()
    }

    async fn save_state(&self) {
        if let Some(state) = &self.sources.state {
            state.save().await;
        }
    }

    fn announce_ready(&self) {
        let address = self.sockets.plain.first().map(Bound::loopback_address);
        let question = sample_question(&self.responder.current.load());
        let dig = address.map(|at| format!("dig @{} -p {} {question}", at.ip(), at.port()));
        tracing::info!("ready; try: {}", dig.unwrap_or_default());
        signals::notify(NotifyState::Ready);
    }

    fn begin_stop(&self) {
        if self.lifecycle.stop() {
            tracing::info!("shutting down");
            signals::notify(NotifyState::Stopping);
        }
    }
}

impl Endings {
    async fn next(&mut self) -> Result<(), Failure> {
        tokio::select! {
            () = self.signals.stop_requested() => Ok(()),
            Ok(error) = &mut self.bad_file, if !self.bad_file.is_terminated() => Err(Failure::usage(error)),
        }
    }
}

/// One that has an answer: for a Service if there is one.
fn sample_question(snapshot: &Snapshot) -> String {
    let candidates = snapshot.iter().filter_map(|records| {
        let (name, rtype) = (records.name(), records.sets().next()?.rtype);
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
        let needs_no_quotes = name.labels().flatten().all(is_plain);
        needs_no_quotes.then_some((records.derived().is_none(), rtype != Type::A, name, rtype))
    });
    match candidates.min() {
        Some((_, _, name, rtype)) => format!("{name} {rtype}"),
        None => ". NS".to_owned(),
    }
}

/// A disk that hangs must not hold up an exit or an upgrade.
const SAVE_TIME: Duration = Duration::from_secs(5);
const ACTIVATION_TIME: Duration = Duration::from_secs(2);
const DOOR_RETRY: Duration = Duration::from_secs(30);
