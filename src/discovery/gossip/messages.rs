//! The datagram and the summary that members send each other. The third message is
//! the table's [`Parcel`](super::table::Parcel).
//!
//! Their fields go by position, and can never change. Every release ignores the bytes
//! that follow a message, so that is where a later one can add to it.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use foca::Member;
use serde::{Deserialize, Serialize};

use super::membership::MemberId;
use super::table::{ShareId, ShareVersion};

/// All that is sent over UDP.
#[derive(Serialize, Deserialize)]
pub struct Datagram<'a> {
    pub sender: SocketAddr,
    /// That of the sender's table.
    pub digest: u64,
    /// A packet of SWIM. Empty if only the digest is news.
    pub swim: &'a [u8],
}

/// What each end of an exchange says first, so that the other can tell what it lacks.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub sender: MemberId,
    pub versions: BTreeMap<ShareId, ShareVersion>,
    /// Sent when joining, and in reply to that.
    pub members: Option<Vec<Member<MemberId>>>,
}
