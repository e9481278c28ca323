//! The unit of a stream of changes.

use prost::{Message, Oneof};

use super::clients::ClientEntry;
use super::faults::FaultEntry;
use super::names::NameEntry;
use super::origins::OriginEntry;

/// One entry of the stream. That of a later release reads as one with no content.
#[derive(Message)]
pub struct Entry {
    #[prost(oneof = "Content", tags = "1, 2, 3, 4")]
    pub content: Option<Content>,
}

/// The kinds of entry. Each but the first belongs to the origin that came before it.
#[derive(Oneof)]
pub enum Content {
    #[prost(message, tag = 1)]
    Origin(OriginEntry),
    #[prost(message, tag = 2)]
    Name(NameEntry),
    #[prost(message, tag = 3)]
    Fault(FaultEntry),
    #[prost(message, tag = 4)]
    Client(ClientEntry),
}
