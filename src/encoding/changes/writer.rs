//! Writes changes as a stream of entries.

use prost::Message;

use super::clients::ClientEntry;
use super::entry::{Content, Entry};
use super::faults::FaultEntry;
use super::names::NameEntry;
use super::origins::OriginEntry;
use crate::record::ChangeRef;

/// The stream for `changes`. Two streams, end to end, are a stream too.
pub fn encode<'c>(changes: impl IntoIterator<Item = ChangeRef<'c>>) -> Vec<u8> {
    let mut stream = Vec::new();
    for change in changes {
        append(
            Content::Origin(OriginEntry::new(change.origin)),
            &mut stream,
        );
        for records in change.records {
            append(Content::Name(NameEntry::new(records)), &mut stream);
        }
        for fault in change.faults.iter().filter_map(FaultEntry::new) {
            append(Content::Fault(fault), &mut stream);
        }
        for client in change.clients {
            append(Content::Client(ClientEntry::new(client)), &mut stream);
        }
    }
    stream
}

fn append(content: Content, stream: &mut Vec<u8>) {
    let entry = Entry {
        content: Some(content),
    };
    // Encoding fails only for want of room, and a `Vec` grows.
    let _ = entry.encode_length_delimited(stream);
}
