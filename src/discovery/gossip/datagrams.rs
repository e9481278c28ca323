//! Sends and receives datagrams, and calls the members whose digests differ.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde::{Deserialize, Serialize};
use tokio::net::UdpSocket;

use super::exchange::Call;
use super::{Gossip, State};
use crate::encoding::{take, to_bytes};

#[derive(Serialize, Deserialize)]
pub struct Datagram<'a> {
    pub sender: SocketAddr,
    pub digest: u64,
    /// Empty if only the digest is news.
    pub swim: &'a [u8],
}

impl Gossip {
    pub(super) async fn converse(&self, socket: &UdpSocket) {
        let (mut own, mut buffer) = (self.own.clone(), [0; 1500]);
        let (mut calls, mut calling) = (FuturesUnordered::new(), BTreeMap::new());
        let (started, mut told) = (Instant::now(), 0);
        let (mut upkeep_at, mut nudge_at, mut nudges_left) = (started, started, 0);
        let call = async |address: SocketAddr| {
            self.metrics
                .errors
                .inc_by(self.call(address, Call::Level).await.is_err().into());
            tokio::time::sleep(CALL_PAUSE).await;
            address
        };
        loop {
            let now = Instant::now();
            if now >= upkeep_at {
                upkeep_at = now + UPKEEP_INTERVAL;
                let returned = self.keep_up(now, now - started);
                for address in
                    fastrand::choose_multiple(returned, MAX_CALLS.saturating_sub(calling.len()))
                {
                    if calling.insert(address, 0).is_none() {
                        calls.push(call(address));
                    }
                }
            }
            let deadline = {
                let mut state = self.state();
                let digest = state.table.digest();
                if std::mem::replace(&mut told, digest) != digest {
                    (nudge_at, nudges_left) = (now, NUDGE_ROUNDS);
                }
                if nudges_left > 0 && now >= nudge_at {
                    (nudge_at, nudges_left) = (now + NUDGE_INTERVAL, nudges_left - 1);
                    let addresses = state.membership.alive().map(|member| member.address);
                    for to in fastrand::choose_multiple(addresses, NUDGE_FANOUT) {
                        self.send(socket, &state, to, &[]);
                    }
                }
                state.membership.handle_timers(now);
                while let Some((to, swim)) = state.membership.poll_packet() {
                    self.send(socket, &state, to, &swim);
                }
                let others = [
                    state.membership.poll_deadline(now),
                    (nudges_left > 0).then_some(nudge_at),
                ];
                others.into_iter().flatten().fold(upkeep_at, Instant::min)
            };
            tokio::select! {
                // A reply that has arrived must count before its probe times out.
                biased;
                Some(done) = calls.next() => drop(calling.remove(&done)),
                Ok(()) = own.changed() => upkeep_at = now,
                () = self.wake.notified() => upkeep_at = now,
                Ok((len, from)) = socket.recv_from(&mut buffer) => {
                    if let Some((sender, digest)) = self.handle_datagram(&buffer[..len], from)
                        && calling.len() < MAX_CALLS
                        && !calling.contains_key(&sender)
                        && calling.values().filter(|known| **known == digest).count() < 2
                    {
                        calling.insert(sender, digest);
                        calls.push(call(sender));
                    }
                }
                () = tokio::time::sleep_until(deadline.into()) => {}
            }
        }
    }

    /// Returns the sender and its digest, if that differs from this member's.
    fn handle_datagram(&self, sealed: &[u8], from: SocketAddr) -> Option<(SocketAddr, u64)> {
        let refuse = |why| {
            self.strangers
                .note(format_args!("refused gossip from {from}: {why}"))
        };
        let plain = self.keys.open(sealed).map_err(refuse).ok()?;
        let Datagram {
            sender,
            digest,
            swim,
        } = take(&mut &plain[..]).ok()?;
        let mut state = self.state();
        if !swim.is_empty() {
            state.membership.handle_packet(swim);
        }
        (digest != state.table.digest()).then_some((sender, digest))
    }

    fn send(&self, socket: &UdpSocket, state: &State, to: SocketAddr, swim: &[u8]) {
        let (sender, digest) = (state.membership.own().address, state.table.digest());
        if let Some(sealed) = self.keys.seal(&to_bytes(&Datagram {
            sender,
            digest,
            swim,
        })) {
            // SWIM expects datagrams to be lost.
            let _ = socket2::SockRef::from(socket).send_to(&sealed, &to.into());
            self.all_metrics.gossip_bytes.inc_by(sealed.len() as u64);
        }
    }
}

const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);
/// Twelve nudges from each member miss about one in 160,000, whom a probe then reaches.
const NUDGE_FANOUT: usize = 3;
const NUDGE_ROUNDS: u8 = 4;
const NUDGE_INTERVAL: Duration = Duration::from_millis(200);
const MAX_CALLS: usize = 4;
/// Bounds the calls that recorded datagrams can cause.
const CALL_PAUSE: Duration = Duration::from_millis(100);
