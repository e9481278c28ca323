//! Tells secondaries that the zones have changed (RFC 1996).

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::UdpSocket;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::keys::Keys;
use super::tsig::Signer;
use crate::record::Name;
use crate::server::Responder;
use crate::sys;
use crate::wire::{CLASS_IN, Rcode, Type};

/// Notifies `secondary` of each zone whenever the serial changes, which it does
/// at most once a second, and repeats what is not acknowledged.
pub async fn run(
    responder: Arc<Responder>,
    secondary: SocketAddr,
    mut serials: watch::Receiver<u32>,
) {
    // A secondary knows its primary by the address that it transfers from.
    let mut listeners = responder
        .config
        .listen
        .iter()
        .flat_map(|listen| listen.addresses());
    let is_usable = |ip: IpAddr| {
        ip.is_ipv4() == secondary.is_ipv4() && ip.is_loopback() == secondary.ip().is_loopback()
    };
    let any: IpAddr = if secondary.is_ipv4() {
        Ipv4Addr::UNSPECIFIED.into()
    } else {
        Ipv6Addr::UNSPECIFIED.into()
    };
    let source = listeners
        .find(|address| is_usable(address.ip()))
        .map_or(any, |address| address.ip());
    let (mut pause, mut complaint) = (MIN_RETRY, None);
    loop {
        let zones: Vec<Name> = {
            let snapshot = responder.current.load();
            let ready = snapshot
                .zones()
                .iter()
                .filter(|zone| responder.transfers.can_offer(&snapshot, zone));
            ready.map(|zone| zone.apex().into()).collect()
        };
        let keys = &responder.transfers.keys;
        let notices = zones
            .iter()
            .map(|zone| notify(source, secondary, zone, keys));
        let outcomes = futures::future::join_all(notices).await;
        let is_silent = outcomes.iter().any(Result::is_err);
        // A secondary need not take every zone, but one that takes none is set up wrongly.
        let problem = match outcomes
            .iter()
            .find(|outcome| matches!(outcome, Ok(Rcode::NOERROR)))
            .or(outcomes.first())
        {
            None | Some(Ok(Rcode::NOERROR)) => None,
            Some(Ok(rcode)) => Some(format!(
                "it answers {}; allow NOTIFY from this server there",
                rcode.name()
            )),
            Some(Err(error)) => Some(error.to_string()),
        };
        if let Some(problem) = problem.as_ref().filter(|_| problem != complaint) {
            tracing::warn!("cannot notify {secondary}: {problem}");
        }
        complaint = problem;
        pause = if is_silent {
            (pause * 2).min(MAX_RETRY)
        } else {
            MIN_RETRY
        };
        tokio::select! {
            changed = serials.changed() => if changed.is_err() { return },
            () = sleep_until(Instant::now() + pause), if is_silent => {}
        }
    }
}

async fn notify(
    source: IpAddr,
    secondary: SocketAddr,
    zone: &Name,
    keys: &Keys,
) -> io::Result<Rcode> {
    const NOTIFY_AND_AA: u16 = 0x2400;
    let header = [rand::random(), NOTIFY_AND_AA, 1, 0, 0, 0].map(u16::to_be_bytes);
    let tail = [Type::SOA.0, CLASS_IN].map(u16::to_be_bytes);
    let mut notice = [header.as_flattened(), zone.bytes(), tail.as_flattened()].concat();
    if let Some(key) = keys.first() {
        Signer::for_request(key).sign(&mut notice, sys::unix_time().as_secs());
    }
    let socket = UdpSocket::bind((source, 0)).await?;
    socket.connect(secondary).await?;
    socket.send(&notice).await?;
    let (deadline, mut reply) = (Instant::now() + REPLY_TIME, [0; 4]);
    loop {
        let received = timeout_at(deadline, socket.recv(&mut reply)).await;
        let len = received.map_err(|_| io::Error::other("it does not reply"))??;
        if len == reply.len() && reply[..2] == notice[..2] {
            return Ok(Rcode((reply[3] & 0xF).into()));
        }
    }
}

const REPLY_TIME: Duration = Duration::from_secs(1);
const MIN_RETRY: Duration = Duration::from_millis(500);
const MAX_RETRY: Duration = Duration::from_secs(60);
