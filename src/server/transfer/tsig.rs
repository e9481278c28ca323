//! Checks and makes transaction signatures (RFC 8945).
//!
//! hickory-proto's cannot sign the later messages of a transfer, and signs its
//! own encoding of a message, not the bytes that are sent.

use std::sync::Arc;

use ring::hmac;

use super::keys::{Key, Keys};
use crate::record::Name;
use crate::wire::{NameRef, Signature, Type, counted};

/// Signs the messages of one exchange, each chained to the one before.
pub struct Signer {
    /// Absent if the request's key or MAC was bad: that error goes unsigned.
    key: Option<Arc<Key>>,
    key_name: Box<[u8]>,
    algorithm: Name,
    prior_mac: Option<Vec<u8>>,
    has_signed: bool,
    error: u16,
    /// The client's time, which a BADTIME error must repeat.
    request_time: u64,
}

impl Signer {
    pub fn for_request(key: Arc<Key>) -> Self {
        Self {
            key_name: key.name.bytes().into(),
            algorithm: key.algorithm.clone(),
            key: Some(key),
            prior_mac: None,
            has_signed: false,
            error: 0,
            request_time: 0,
        }
    }

    /// Checks a request. Returns nothing if its TSIG record is malformed.
    pub fn for_reply(packet: &[u8], signature: &Signature, keys: &Keys, now: u64) -> Option<Self> {
        let algorithm = NameRef::read(&signature.data)?;
        let mut rest = &signature.data[algorithm.bytes().len()..];
        let number = |bytes: &[u8]| {
            bytes
                .iter()
                .fold(0, |n: u64, byte| n << 8 | u64::from(*byte))
        };
        let timers = rest.split_off(..8)?;
        let mac_len = number(rest.split_off(..2)?) as usize;
        let (mac, original_id) = (rest.split_off(..mac_len)?, rest.split_off(..2)?);
        if number(rest.get(2..4)?) as usize != rest.len() - 4 {
            return None;
        }
        let algorithm = Name::from(algorithm);
        let mut signer = Self {
            key: keys.find(&signature.key_name, &algorithm),
            key_name: signature.key_name.clone(),
            algorithm,
            prior_mac: Some(mac.to_vec()),
            has_signed: false,
            error: 0,
            request_time: number(&timers[..6]),
        };
        let mut signed = packet.get(..signature.offset)?.to_vec();
        signed[..2].copy_from_slice(original_id);
        add_to_additional_count(&mut signed, -1);
        signed.extend(signer.variables(timers, rest));
        signer.error = match &signer.key {
            None => BAD_KEY,
            Some(key) if hmac::verify(&key.secret, &signed, mac).is_err() => BAD_SIGNATURE,
            Some(_) if now.abs_diff(signer.request_time) > number(&timers[6..]) => BAD_TIME,
            Some(_) => 0,
        };
        signer.key.take_if(|_| signer.error == BAD_SIGNATURE);
        Some(signer)
    }

    pub fn is_valid(&self) -> bool {
        self.error == 0
    }

    /// How much [`Self::sign`] adds at most.
    pub fn size(&self) -> usize {
        let mac = self.key.as_ref().map_or(0, |key| {
            key.secret.algorithm().digest_algorithm().output_len()
        });
        self.key_name.len() + 10 + self.algorithm.bytes().len() + 22 + mac
    }

    /// Appends a TSIG record to a complete message.
    pub fn sign(&mut self, message: &mut Vec<u8>, now: u64) {
        let time = if self.is_valid() {
            now
        } else {
            self.request_time
        };
        let timers = (time << 16 | FUDGE).to_be_bytes();
        let other = if self.error == BAD_TIME {
            &now.to_be_bytes()[2..]
        } else {
            &[]
        };
        let trailer = [&self.error.to_be_bytes()[..], &counted(other)].concat();
        let mac = self.key.as_ref().map_or(Vec::new(), |key| {
            let mut digest = hmac::Context::with_key(&key.secret);
            digest.update(&self.prior_mac.as_deref().map(counted).unwrap_or_default());
            digest.update(message);
            match self.has_signed {
                true => digest.update(&timers),
                false => digest.update(&self.variables(&timers, &trailer)),
            }
            digest.sign().as_ref().to_vec()
        });
        let data = [
            self.algorithm.bytes(),
            &timers,
            &counted(&mac),
            &message[..2],
            &trailer,
        ]
        .concat();
        let rtype = Type::TSIG.0.to_be_bytes();
        message.extend([&self.key_name[..], &rtype, &CLASS_AND_TTL, &counted(&data)].concat());
        add_to_additional_count(message, 1);
        (self.prior_mac, self.has_signed) = (Some(mac), true);
    }

    fn variables(&self, timers: &[u8], trailer: &[u8]) -> Vec<u8> {
        [
            &self.key_name[..],
            &CLASS_AND_TTL,
            self.algorithm.bytes(),
            timers,
            trailer,
        ]
        .concat()
    }
}

fn add_to_additional_count(message: &mut [u8], change: i16) {
    let count = u16::from_be_bytes([message[10], message[11]]).wrapping_add_signed(change);
    message[10..12].copy_from_slice(&count.to_be_bytes());
}

/// Class ANY, and a TTL of 0.
const CLASS_AND_TTL: [u8; 6] = [0, 255, 0, 0, 0, 0];
const FUDGE: u64 = 300;
const BAD_SIGNATURE: u16 = 16;
const BAD_KEY: u16 = 17;
const BAD_TIME: u16 = 18;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::reload::Reloadable;
    use crate::wire::Message;

    fn keys(text: &str) -> Result<Keys, String> {
        let (file, mut keys) = (tempfile::NamedTempFile::new().unwrap(), Keys::default());
        std::fs::write(&file, text).unwrap();
        keys.load(file.path()).map_err(|error| error.to_string())?;
        Ok(keys)
    }

    #[test]
    fn each_fault_of_a_request_has_its_error() {
        let mut packet = crate::testing::dns::query("a. AXFR").to_vec().unwrap();
        let own = keys("hmac-sha256:k:AAAA").unwrap();
        Signer::for_request(own.first().unwrap()).sign(&mut packet, 1000);
        let error = |packet: &[u8], file: &str, now: u64| {
            let signature = Message::parse(packet).unwrap().signature.unwrap();
            Signer::for_reply(packet, &signature, &keys(file).unwrap(), now)
                .unwrap()
                .error
        };
        let both = "hmac-sha512:old:AAAA # note\nkey \"K.\" {\n algorithm HMAC-SHA256;\n secret \"AAAA\";\n};";
        assert_eq!(error(&packet, both, 1300), 0);
        assert_eq!(error(&packet, both, 1301), BAD_TIME);
        assert_eq!(error(&packet, both, 699), BAD_TIME);
        assert_eq!(error(&packet, "hmac-sha256:k:BBBB", 1000), BAD_SIGNATURE);
        assert_eq!(error(&packet, "hmac-sha512:k:AAAA", 1000), BAD_KEY);
        packet[13] = b'b';
        assert_eq!(error(&packet, both, 1000), BAD_SIGNATURE);
    }

    #[test]
    fn a_bad_key_file_is_explained_without_its_secret() {
        for (text, want) in [
            ("\nhmac-md5:k:c2VjcmV0", ":2: the algorithm must be"),
            ("hmac-sha256:k:c2VjcmV0!", ":1: the secret is not base64"),
            ("c2VjcmV0", ":1: write ALGORITHM:NAME:SECRET"),
            ("# none", "has no key"),
        ] {
            let error = keys(text).err().unwrap();
            assert!(
                error.contains(want) && !error.contains("c2VjcmV0"),
                "{error}"
            );
        }
    }
}
