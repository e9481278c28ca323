//! Tells a secondary that the zones have changed (RFC 1996).

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::net::UdpSocket;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::respond::Responder;
use super::transfer::Signer;
use crate::config::Listen;
use crate::record::Name;
use crate::sys;
use crate::wire::{CLASS_IN, HEADER_LEN, Header, Rcode, Type, flag};

/// Sends the NOTIFY messages for one secondary.
struct Notifier {
    responder: Arc<Responder>,
    source: IpAddr,
    secondary: SocketAddr,
}

/// Why a secondary has not taken a NOTIFY.
#[derive(Debug, thiserror::Error)]
enum NotifyError {
    #[error("it answers {}; allow NOTIFY from this server there", .0.name())]
    Refused(Rcode),
    #[error("it does not reply")]
    NoReply,
    #[error(transparent)]
    Socket(#[from] io::Error),
}

/// Notifies `secondary` of each zone whenever the serial changes, which it does at
/// most once a second. A round that gets no reply is repeated, after a growing pause.
/// It sends from one of `listens` where it can, since a secondary expects its primary's address.
pub async fn run(
    responder: Arc<Responder>,
    listens: Vec<Listen>,
    secondary: SocketAddr,
    mut serials: watch::Receiver<u32>,
) {
    let notifier = Notifier {
        source: source_address(&listens, secondary.ip()),
        responder,
        secondary,
    };
    let mut pause = MIN_RETRY;
    let mut last_warning = None;
    loop {
        let zones = notifier.offered_zones();
        let outcomes = join_all(zones.iter().map(|zone| notifier.notify(zone))).await;
        let must_repeat = outcomes.iter().any(is_unanswered);

        // A problem that lasts is logged once.
        let warning = problem_of_round(outcomes).map(|problem| problem.to_string());
        if warning != last_warning
            && let Some(warning) = &warning
        {
            tracing::warn!("cannot notify {secondary}: {warning}");
        }
        last_warning = warning;

        pause = if must_repeat {
            (pause * 2).min(MAX_RETRY)
        } else {
            MIN_RETRY
        };
        tokio::select! {
            changed = serials.changed() => {
                if changed.is_err() {
                    return;
                }
            }
            () = sleep(pause), if must_repeat => {}
        }
    }
}

impl Notifier {
    /// The zones that a secondary could transfer now.
    fn offered_zones(&self) -> Vec<Name> {
        let snapshot = self.responder.current.load();
        snapshot
            .zones()
            .iter()
            .filter(|zone| self.responder.transfers.can_offer(&snapshot, zone))
            .map(|zone| zone.apex().into())
            .collect()
    }

    /// Sends one NOTIFY, and waits for its reply.
    async fn notify(&self, zone: &Name) -> Result<(), NotifyError> {
        let id = rand::random();
        let socket = UdpSocket::bind((self.source, 0)).await?;
        socket.connect(self.secondary).await?;
        socket.send(&self.message(id, zone)).await?;

        let rcode = timeout(REPLY_TIMEOUT, receive_rcode(&socket, id))
            .await
            .map_err(|_| NotifyError::NoReply)??;
        if rcode != Rcode::NOERROR {
            return Err(NotifyError::Refused(rcode));
        }
        Ok(())
    }

    /// A NOTIFY for `zone`, which is signed if there is a key.
    fn message(&self, id: u16, zone: &Name) -> Vec<u8> {
        let header = Header {
            id,
            flags: OPCODE_NOTIFY | flag::AA,
            questions: 1,
            ..Header::default()
        };
        let mut message = vec![0; HEADER_LEN];
        header.write(&mut message);
        message.extend(zone.bytes());
        message.extend(Type::SOA.0.to_be_bytes());
        message.extend(CLASS_IN.to_be_bytes());

        if let Some(key) = self.responder.transfers.keys.first() {
            Signer::for_request(key).sign(&mut message, sys::unix_time().as_secs());
        }
        message
    }
}

/// Waits for the reply with this `id`.
async fn receive_rcode(socket: &UdpSocket, id: u16) -> io::Result<Rcode> {
    let mut reply = [0; HEADER_LEN];
    loop {
        let len = socket.recv(&mut reply).await?;
        if let Some((header, _)) = Header::split(&reply[..len])
            && header.id == id
        {
            return Ok(Rcode(header.flags & flag::RCODE));
        }
    }
}

/// A secondary knows its primary by the address that it transfers from. So a NOTIFY
/// comes from the first listening address that can reach the secondary.
fn source_address(listens: &[Listen], secondary: IpAddr) -> IpAddr {
    let can_reach = |ip: &IpAddr| {
        ip.is_ipv4() == secondary.is_ipv4() && ip.is_loopback() == secondary.is_loopback()
    };
    let any = match secondary {
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    listens
        .iter()
        .flat_map(|listen| listen.addresses())
        .map(|address| address.ip())
        .find(can_reach)
        .unwrap_or(any)
}

fn is_unanswered(outcome: &Result<(), NotifyError>) -> bool {
    matches!(outcome, Err(NotifyError::NoReply | NotifyError::Socket(_)))
}

/// A secondary need not take every zone, but one that takes none is set up wrongly.
fn problem_of_round(outcomes: Vec<Result<(), NotifyError>>) -> Option<NotifyError> {
    if outcomes.iter().any(Result::is_ok) {
        return None;
    }
    outcomes.into_iter().find_map(Result::err)
}

/// Opcode 4, in its place among the header's flags.
const OPCODE_NOTIFY: u16 = 4 << flag::OPCODE.trailing_zeros();
const REPLY_TIMEOUT: Duration = Duration::from_secs(1);
const MIN_RETRY: Duration = Duration::from_millis(500);
const MAX_RETRY: Duration = Duration::from_secs(60);
