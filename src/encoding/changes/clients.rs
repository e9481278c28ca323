//! An entry of the table of clients in version 2.

use bytes::Bytes;
use prost::Message;

use super::addresses;
use crate::encoding::error::DecodeError;
use crate::record::{Client, ObjectKey, Origin, Subject};

/// One pod, and its addresses.
#[derive(Message)]
pub struct ClientEntry {
    #[prost(string, tag = 1)]
    namespace: String,
    #[prost(string, tag = 2)]
    name: String,
    #[prost(bytes = "bytes", repeated, tag = 3)]
    addresses: Vec<Bytes>,
    #[prost(bool, tag = 4)]
    has_usual_search: bool,
}

impl ClientEntry {
    pub fn new(client: &Client) -> Self {
        Self {
            namespace: client.namespace().to_owned(),
            name: client.name().to_owned(),
            addresses: addresses::write_all(client.addresses()),
            has_usual_search: client.has_usual_search(),
        }
    }

    /// The client of `origin`. That is usually the pod itself, and the two then share a key.
    pub fn into_client(self, origin: &Origin) -> Result<Client, DecodeError> {
        let mut key = ObjectKey::new(Some(&self.namespace), &self.name);
        if let Subject::Object { key: shared, .. } = &origin.subject
            && *shared == key
        {
            key = shared.clone();
        }
        let addresses = addresses::read_all(&self.addresses)?;
        Ok(Client::new(key, addresses, self.has_usual_search))
    }
}
