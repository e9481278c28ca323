//! An exchange, by which two members come to have the same table. It runs over TCP.
//!
//! Each member sends a summary, and then the shares that the other lacks. The caller goes
//! first in both steps. Names are never sent in datagrams, because an attacker could
//! replay a datagram, but not a connection.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use tokio::net::TcpStream;
use tokio::time::timeout;

use super::local::LocalMember;
use super::membership::MemberId;
use super::messages::Summary;
use super::sharing::MAX_SHARE_LEN;
use crate::encoding::positional::{take, to_bytes};
use crate::net::secure::Channel;

/// Why a member calls another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Call {
    /// To enter its group, or to catch up on who has. The two also trade their lists of members.
    Join,
    /// To trade shares, because their digests differ.
    Sync,
}

/// Calls the member at `address`, and returns who answered.
pub async fn call(local: &LocalMember, address: SocketAddr, call: Call) -> io::Result<MemberId> {
    let mut channel = timeout(CONNECT_TIME, Channel::connect(address, &local.keys)).await??;
    let exchange = async {
        channel.send(&summary(local, call)).await?;
        let theirs = receive_summary(&mut channel).await?;
        send_parcels(local, &mut channel, &theirs).await?;
        receive_parcels(local, &mut channel).await?;
        // Only a callee's list shows who has joined. A caller may be new, and know nobody.
        if call == Call::Join {
            local.view().alive_to_others.clear();
        }
        Ok(local.end_exchange(theirs))
    };
    timeout(EXCHANGE_TIME, exchange).await?
}

/// Answers a call, and returns who made it.
pub async fn answer(local: &LocalMember, stream: TcpStream) -> io::Result<MemberId> {
    let mut channel = Channel::accept(stream, &local.keys).await?;
    let theirs = receive_summary(&mut channel).await?;
    let call = match theirs.members {
        Some(_) => Call::Join,
        None => Call::Sync,
    };
    if call == Call::Join && !local.view().membership.has_room_for(&theirs.sender) {
        let reason = "the group has its 10,000 members; use --follow for more";
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, reason));
    }

    channel.send(&summary(local, call)).await?;
    receive_parcels(local, &mut channel).await?;
    send_parcels(local, &mut channel, &theirs).await?;
    Ok(local.end_exchange(theirs))
}

fn summary(local: &LocalMember, call: Call) -> Vec<u8> {
    let view = local.view();
    to_bytes(&Summary {
        sender: view.membership.own().clone(),
        versions: view.table.versions(),
        members: (call == Call::Join).then(|| view.membership.everyone()),
    })
}

async fn receive_summary(channel: &mut Channel) -> io::Result<Summary> {
    let message = channel.receive(MAX_SUMMARY_LEN).await?;
    Ok(take(&mut &message[..])?)
}

/// An empty message follows the last parcel.
async fn send_parcels(
    local: &LocalMember,
    channel: &mut Channel,
    theirs: &Summary,
) -> io::Result<()> {
    let lacking = local.view().table.newer_than(&theirs.versions);
    for id in lacking {
        let parcel = local.view().table.parcel(id, Instant::now());
        if let Some(parcel) = parcel {
            channel.send(&to_bytes(&parcel)).await?;
        }
    }
    channel.send(&[]).await
}

async fn receive_parcels(local: &LocalMember, channel: &mut Channel) -> io::Result<()> {
    loop {
        let message = channel.receive(MAX_PARCEL_LEN).await?;
        if message.is_empty() {
            return Ok(());
        }
        local.merge(take(&mut &message[..])?);
    }
}

const CONNECT_TIME: Duration = Duration::from_secs(3);
/// The longest that an exchange may take.
pub const EXCHANGE_TIME: Duration = Duration::from_secs(20);
/// A summary lists every share and every member of a full group.
const MAX_SUMMARY_LEN: usize = 16 << 20;
/// A share, with room for its id and its version.
const MAX_PARCEL_LEN: usize = MAX_SHARE_LEN + 1024;
