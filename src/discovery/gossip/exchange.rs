//! Two members bring their tables level, over TCP.
//!
//! Names travel only here, where a recording cannot be played again. Each sends
//! a summary and then the parcels that the other lacks, the caller first.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use foca::Member;
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Gossip;
use super::membership::Identity;
use super::own::MAX_SHARE_LEN;
use super::table::{Parcel, ShareId, Version};
use crate::encoding::{take, to_bytes};
use crate::net::secure::Channel;

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub sender: Identity,
    pub versions: BTreeMap<ShareId, Version>,
    /// Sent when joining, and in reply to that.
    pub members: Option<Vec<Member<Identity>>>,
}

#[derive(PartialEq, Eq)]
pub enum Call {
    /// Also trades the lists of members.
    Join,
    Level,
}

impl Gossip {
    /// Returns who answered.
    pub(super) async fn call(&self, address: SocketAddr, call: Call) -> io::Result<Identity> {
        let mut channel = timeout(CONNECT_TIME, Channel::connect(address, &self.keys)).await??;
        let exchange = async {
            channel.send(&self.summary(call == Call::Join)).await?;
            let theirs: Summary = take(&mut &channel.receive(MAX_SUMMARY_LEN).await?[..])?;
            self.send_parcels(&mut channel, &theirs).await?;
            self.receive_parcels(&mut channel).await?;
            Ok(self.finish(theirs))
        };
        timeout(EXCHANGE_TIME, exchange).await?
    }

    pub(super) async fn answer(&self, stream: TcpStream) -> io::Result<Identity> {
        let mut channel = Channel::accept(stream, &self.keys).await?;
        let theirs: Summary = take(&mut &channel.receive(MAX_SUMMARY_LEN).await?[..])?;
        if theirs.members.is_some() && self.state().is_full_for(&theirs.sender) {
            let why = "the group has its 10,000 members; use --follow for more";
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
        }
        channel
            .send(&self.summary(theirs.members.is_some()))
            .await?;
        self.receive_parcels(&mut channel).await?;
        self.send_parcels(&mut channel, &theirs).await?;
        Ok(self.finish(theirs))
    }

    fn summary(&self, with_members: bool) -> Vec<u8> {
        let state = self.state();
        to_bytes(&Summary {
            sender: state.membership.own().clone(),
            versions: state.table.versions(),
            members: with_members.then(|| state.membership.everyone()),
        })
    }

    async fn send_parcels(&self, channel: &mut Channel, theirs: &Summary) -> io::Result<()> {
        let ids = self.state().table.newer_than(&theirs.versions);
        for id in ids {
            let parcel = self.state().table.parcel(id, Instant::now());
            if let Some(parcel) = parcel {
                channel.send(&to_bytes(&parcel)).await?;
            }
        }
        channel.send(&[]).await
    }

    async fn receive_parcels(&self, channel: &mut Channel) -> io::Result<()> {
        loop {
            let message = channel.receive(MAX_SHARE_LEN + 1024).await?;
            if message.is_empty() {
                return Ok(());
            }
            self.merge(take::<Parcel>(&mut &message[..])?);
        }
    }

    fn finish(&self, theirs: Summary) -> Identity {
        let mut state = self.state();
        // A seed may be this member itself.
        if theirs.sender != *state.membership.own() {
            state.has_exchanged = true;
            state.table.confirm(&theirs.sender.name, Instant::now());
            if let Some(members) = theirs.members {
                state.membership.learn(members);
            }
        }
        self.wake.notify_one();
        theirs.sender
    }
}

const CONNECT_TIME: Duration = Duration::from_secs(3);
pub const EXCHANGE_TIME: Duration = Duration::from_secs(20);
const MAX_SUMMARY_LEN: usize = 16 << 20;

#[cfg(test)]
mod tests {
    use super::super::datagrams::Datagram;
    use super::super::membership::Membership;
    use super::super::table::{Part, Table};
    use super::*;

    #[test]
    fn the_released_messages_open() {
        let (mut table, now) = (Table::default(), Instant::now());
        let id = ShareId {
            member: "one".to_owned(),
            part: Part::Labels,
        };
        table.assert_own(id.clone(), b"content", false, now);
        let [own, other] = [("one", "10.0.0.1:3998"), ("two", "[fd00::2]:3998")]
            .map(|(name, address)| Identity::new(name.to_owned(), address.parse().unwrap()));
        let mut membership = Membership::new(own.clone());
        membership.learn(vec![Member::alive(other.clone())]);
        let swim = membership.poll_packet().unwrap().1;
        let datagram = Datagram {
            sender: own.address,
            digest: table.digest(),
            swim: &swim,
        };
        let summary = Summary {
            sender: own.clone(),
            versions: table.versions(),
            members: Some(membership.everyone()),
        };
        let messages = (summary, table.parcel(id, now).unwrap(), datagram);

        let released = crate::testing::format_sample("gossip-1", || to_bytes(&messages));
        assert_eq!(to_bytes(&messages), released);
        let (_, _, datagram): (Summary, Parcel, Datagram<'_>) = take(&mut &released[..]).unwrap();
        let mut receiver = Membership::new(other);
        receiver.handle_packet(datagram.swim);
        assert!(receiver.knows(&own));
    }
}
