//! The state file: a signature, a version byte, the contents in postcard's form,
//! and a CRC-32 of all that.

use serde::{Deserialize, Serialize};

use super::{DecodeError, append, decode, take};
use crate::health::freshness::Progress;
use crate::record::{ChangeSet, Source};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// Tells one cluster from another.
    pub identity: u64,
    pub serial: u32,
    pub progress: Progress,
}

pub type Sections = Vec<(Source, ChangeSet)>;

/// The sources that version 1 can hold. Places are codes.
const SOURCES: [Source; 4] = [
    Source::named("cluster"),
    Source::named("annotations"),
    Source::named("feed"),
    Source::named("gossip"),
];

/// Each section is an encoded change set.
pub fn write(header: &Header, sections: impl Iterator<Item = (Source, Vec<u8>)>) -> Vec<u8> {
    let mut bytes = [SIGNATURE, &[VERSION]].concat();
    append(header, &mut bytes);
    for (source, changes) in sections {
        if let Some(code) = SOURCES.iter().position(|known| *known == source) {
            append(&(code, changes.len()), &mut bytes);
            bytes.extend(changes);
        }
    }
    bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
    bytes
}

pub fn read(bytes: &[u8]) -> Result<(Header, Sections), DecodeError> {
    match bytes.strip_prefix(SIGNATURE).and_then(<[u8]>::first) {
        Some(&VERSION) => {}
        Some(&later) if later > VERSION => return Err(DecodeError::Version(later)),
        _ => return Err(DecodeError::Damaged),
    }
    let checked = bytes
        .split_last_chunk()
        .filter(|(body, sum)| crc32fast::hash(body).to_be_bytes() == **sum);
    let mut rest = checked
        .and_then(|(body, _)| body.get(SIGNATURE.len() + 1..))
        .ok_or(DecodeError::Damaged)?;
    let (header, mut sections) = (take(&mut rest)?, Sections::new());
    while !rest.is_empty() {
        let (code, changes): (usize, &[u8]) = take(&mut rest)?;
        sections.push((
            *SOURCES.get(code).ok_or(DecodeError::Damaged)?,
            decode(changes)?,
        ));
    }
    Ok((header, sections))
}

const SIGNATURE: &[u8] = b"rollcall state\n";
const VERSION: u8 = 1;
