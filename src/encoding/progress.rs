//! How far through the API server's history some names are, in version 2. The feed's
//! status and the state file both carry this.

use prost::Message;

use crate::health::freshness::{Mark, Progress};

/// The resource versions of one kind of object.
#[derive(Message)]
pub struct MarkFields {
    #[prost(string, tag = 1)]
    resource: String,
    #[prost(uint64, tag = 2)]
    newest: u64,
    #[prost(uint64, tag = 3)]
    reached: u64,
}

/// One entry for each kind of object.
pub fn write(progress: &Progress) -> Vec<MarkFields> {
    let mut fields = Vec::new();
    for (resource, mark) in progress.iter() {
        fields.push(MarkFields {
            resource: resource.to_owned(),
            newest: mark.newest,
            reached: mark.reached,
        });
    }
    fields
}

/// The progress that [`write`] wrote.
pub fn read(fields: Vec<MarkFields>) -> Progress {
    let read_one = |fields: MarkFields| {
        let mark = Mark {
            newest: fields.newest,
            reached: fields.reached,
        };
        (fields.resource, mark)
    };
    fields.into_iter().map(read_one).collect()
}
