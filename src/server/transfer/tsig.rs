//! Checks and makes transaction signatures (RFC 8945). They are made over the bytes
//! that are really sent, and chain the messages of a transfer to each other.

use std::sync::Arc;

use ring::hmac;

use super::keys::{TsigKey, TsigKeys};
use crate::record::Name;
use crate::wire::{Cursor, Header, NameRef, Signature, Type, counted, push_counted};

/// Signs the messages of one exchange: a request, or the replies to one.
pub(in crate::server) struct Signer {
    /// Absent if the request's key or MAC was bad. That error goes out with no MAC.
    key: Option<Arc<TsigKey>>,
    key_name: Box<[u8]>,
    algorithm: Name,
    /// The MAC of the message before, which the next one covers.
    prior_mac: Option<Vec<u8>>,
    is_first_message: bool,
    verdict: Verdict,
    /// The time in the request, which an error must repeat.
    request_time: u64,
}

/// What was found of a request's signature. The numbers are the TSIG error codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Valid = 0,
    BadSignature = 16,
    BadKey = 17,
    BadTime = 18,
}

/// The data of a TSIG record (section 4.2).
struct TsigData<'a> {
    algorithm: NameRef<'a>,
    /// In seconds since 1970.
    time_signed: u64,
    /// By how many seconds the clocks may differ.
    fudge: u16,
    mac: &'a [u8],
    /// The message's ID when it was signed, which a forwarder may have changed since.
    original_id: u16,
    error: u16,
    other: &'a [u8],
}

impl Signer {
    /// A signer for a request of this server's own.
    pub fn for_request(key: Arc<TsigKey>) -> Self {
        Self {
            key_name: key.name.bytes().into(),
            algorithm: key.algorithm.clone(),
            key: Some(key),
            prior_mac: None,
            is_first_message: true,
            verdict: Verdict::Valid,
            request_time: 0,
        }
    }

    /// Checks the `signature` of a request, and returns the signer for its replies.
    /// Returns nothing if the record is malformed, or its MAC has a forbidden length.
    pub fn for_reply(
        packet: &[u8],
        signature: &Signature,
        keys: &TsigKeys,
        now: u64,
    ) -> Option<Self> {
        let received = TsigData::parse(&signature.data)?;
        // This makes the name lowercase, as the MAC needs it.
        let algorithm = Name::from(received.algorithm);
        let tsig = TsigData {
            algorithm: algorithm.as_ref(),
            ..received
        };
        let mut covered = message_as_signed(packet, signature, tsig.original_id)?;
        covered.extend(tsig.variables(&signature.key_name));

        let key = keys.find(&signature.key_name, &algorithm);
        let verdict = match &key {
            None => Verdict::BadKey,
            Some(key) if !is_allowed_length(key, tsig.mac) => return None,
            Some(key) if !is_genuine(key, &covered, tsig.mac) => Verdict::BadSignature,
            Some(_) if now.abs_diff(tsig.time_signed) > tsig.fudge.into() => Verdict::BadTime,
            Some(_) => Verdict::Valid,
        };

        Some(Self {
            key: key.filter(|_| verdict != Verdict::BadSignature),
            key_name: signature.key_name.clone(),
            prior_mac: Some(tsig.mac.to_vec()),
            is_first_message: true,
            verdict,
            request_time: tsig.time_signed,
            algorithm,
        })
    }

    /// If not, the reply must be NOTAUTH, and [`Self::sign`] adds the cause to it.
    pub fn is_request_valid(&self) -> bool {
        self.verdict == Verdict::Valid
    }

    /// How many bytes [`Self::sign`] adds at most.
    pub fn max_record_len(&self) -> usize {
        let mac_len = self.key.as_ref().map_or(0, |key| key.mac_len());
        self.key_name.len() + self.algorithm.bytes().len() + mac_len + MAX_FIXED_FIELDS_LEN
    }

    /// Appends a TSIG record to a complete message. `now` is in seconds since 1970.
    pub fn sign(&mut self, message: &mut Vec<u8>, now: u64) {
        let Some((mut header, _)) = Header::split(message) else {
            return;
        };

        // An error repeats the client's time, so that the client can verify it whatever
        // its clock says. BADTIME also tells it this server's time (section 5.2.3).
        let own_time = time_bytes(now);
        let mut tsig = TsigData {
            algorithm: self.algorithm.as_ref(),
            time_signed: if self.is_request_valid() {
                now
            } else {
                self.request_time
            },
            fudge: FUDGE,
            mac: &[],
            original_id: header.id,
            error: self.verdict as u16,
            other: if self.verdict == Verdict::BadTime {
                &own_time
            } else {
                &[]
            },
        };
        let mac = self.mac(message, &tsig);
        tsig.mac = &mac;

        message.extend(&self.key_name);
        message.extend(Type::TSIG.0.to_be_bytes());
        message.extend(CLASS_AND_TTL);
        push_counted(message, &tsig.to_bytes());
        header.additionals += 1;
        header.write(message);

        self.prior_mac = Some(mac);
        self.is_first_message = false;
    }

    /// The MAC of `message`, or an empty one if there is no key (sections 4.3 and 5.3.1).
    fn mac(&self, message: &[u8], tsig: &TsigData<'_>) -> Vec<u8> {
        let Some(key) = &self.key else {
            return Vec::new();
        };

        let mut digest = hmac::Context::with_key(&key.secret);
        if let Some(prior_mac) = &self.prior_mac {
            digest.update(&counted(prior_mac));
        }
        digest.update(message);
        if self.is_first_message {
            digest.update(&tsig.variables(&self.key_name));
        } else {
            digest.update(&tsig.timers());
        }
        digest.sign().as_ref().to_vec()
    }
}

impl<'a> TsigData<'a> {
    fn parse(data: &'a [u8]) -> Option<Self> {
        let algorithm = NameRef::read(data)?;
        let mut cursor = Cursor::new(&data[algorithm.bytes().len()..]);
        let time_high = u64::from(cursor.u16()?);
        let time_low = u64::from(cursor.u32()?);
        let tsig = Self {
            algorithm,
            time_signed: time_high << u32::BITS | time_low,
            fudge: cursor.u16()?,
            mac: cursor.counted()?,
            original_id: cursor.u16()?,
            error: cursor.u16()?,
            other: cursor.counted()?,
        };
        cursor.rest().is_empty().then_some(tsig)
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.algorithm.bytes().to_vec();
        bytes.extend(self.timers());
        push_counted(&mut bytes, self.mac);
        bytes.extend(self.original_id.to_be_bytes());
        bytes.extend(self.error.to_be_bytes());
        push_counted(&mut bytes, self.other);
        bytes
    }

    /// The fields that the MAC of a first message covers (section 4.3.3).
    fn variables(&self, key_name: &[u8]) -> Vec<u8> {
        let mut bytes = key_name.to_vec();
        bytes.extend(CLASS_AND_TTL);
        bytes.extend(self.algorithm.bytes());
        bytes.extend(self.timers());
        bytes.extend(self.error.to_be_bytes());
        push_counted(&mut bytes, self.other);
        bytes
    }

    /// The fields that the MAC of a later message covers.
    fn timers(&self) -> Vec<u8> {
        let mut bytes = time_bytes(self.time_signed).to_vec();
        bytes.extend(self.fudge.to_be_bytes());
        bytes
    }
}

/// A sender may shorten its MAC, to no less than half (section 5.2.2.1). That section
/// also asks for 10 bytes at least, which half of any algorithm here exceeds.
fn is_allowed_length(key: &TsigKey, mac: &[u8]) -> bool {
    (key.mac_len() / 2..=key.mac_len()).contains(&mac.len())
}

/// Whether `mac` is the MAC of `covered`, or the beginning of it.
fn is_genuine(key: &TsigKey, covered: &[u8], mac: &[u8]) -> bool {
    // ring compares in constant time, but only whole MACs. So a shortened one is first
    // completed with the right bytes.
    let expected = hmac::sign(&key.secret, covered);
    let mut completed = mac.to_vec();
    completed.extend(expected.as_ref().iter().skip(mac.len()));
    hmac::verify(&key.secret, covered, &completed).is_ok()
}

/// `packet` as it was before its sender added the signature (section 4.3.2).
fn message_as_signed(packet: &[u8], signature: &Signature, original_id: u16) -> Option<Vec<u8>> {
    let mut message = packet.get(..signature.offset)?.to_vec();
    let (mut header, _) = Header::split(&message)?;
    header.id = original_id;
    header.additionals = header.additionals.checked_sub(1)?;
    header.write(&mut message);
    Some(message)
}

/// TSIG gives a time in 48 bits.
fn time_bytes(seconds: u64) -> [u8; 6] {
    let [_, _, low @ ..] = seconds.to_be_bytes();
    low
}

/// Class ANY, and a TTL of 0.
const CLASS_AND_TTL: [u8; 6] = [0, 255, 0, 0, 0, 0];
/// The record's type, class, TTL and length take 10 bytes, the numbers in its data 16,
/// and the time in a BADTIME error 6.
const MAX_FIXED_FIELDS_LEN: usize = 10 + 16 + 6;
/// The value that section 10 recommends.
const FUDGE: u16 = 300;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::reload::Loader;
    use crate::files::text::FileError;
    use crate::wire::Message;

    fn keys(text: &str) -> Result<TsigKeys, FileError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut keys = TsigKeys::default();
        std::fs::write(&file, text).unwrap();
        keys.load(file.path())?;
        Ok(keys)
    }

    #[test]
    fn each_fault_of_a_request_has_its_error() {
        let mut packet = crate::testing::dns::query("a. AXFR").to_vec().unwrap();
        let own = keys("hmac-sha256:k:AAAA").unwrap();
        Signer::for_request(own.first().unwrap()).sign(&mut packet, 1000);
        let verdict = |packet: &[u8], file: &str, now: u64| {
            let signature = Message::parse(packet).unwrap().signature.unwrap();
            Signer::for_reply(packet, &signature, &keys(file).unwrap(), now)
                .unwrap()
                .verdict
        };
        let both = "hmac-sha512:old:AAAA # note\nkey \"K.\" {\n algorithm HMAC-SHA256;\n secret \"AAAA\";\n};";
        assert_eq!(verdict(&packet, both, 1300), Verdict::Valid);
        assert_eq!(verdict(&packet, both, 1301), Verdict::BadTime);
        assert_eq!(verdict(&packet, both, 699), Verdict::BadTime);
        assert_eq!(
            verdict(&packet, "hmac-sha256:k:BBBB", 1000),
            Verdict::BadSignature
        );
        assert_eq!(
            verdict(&packet, "hmac-sha512:k:AAAA", 1000),
            Verdict::BadKey
        );
        packet[13] = b'b';
        assert_eq!(verdict(&packet, both, 1000), Verdict::BadSignature);
    }

    #[test]
    fn a_mac_may_be_shortened_to_half() {
        for (algorithm, whole_len) in [("sha256", 32), ("sha384", 48), ("sha512", 64)] {
            let keys = keys(&format!("hmac-{algorithm}:k:AAAA")).unwrap();
            let mut packet = crate::testing::dns::query("a. AXFR").to_vec().unwrap();
            Signer::for_request(keys.first().unwrap()).sign(&mut packet, 1000);
            let signature = Message::parse(&packet).unwrap().signature.unwrap();
            let tsig = TsigData::parse(&signature.data).unwrap();

            let verdict_with = |mac: &[u8]| {
                let changed = Signature {
                    offset: signature.offset,
                    key_name: signature.key_name.clone(),
                    data: TsigData { mac, ..tsig }.to_bytes().into(),
                };
                Signer::for_reply(&packet, &changed, &keys, 1000).map(|signer| signer.verdict)
            };
            for len in 0..whole_len / 2 {
                assert_eq!(verdict_with(&tsig.mac[..len]), None, "{len} bytes");
            }
            for len in whole_len / 2..=whole_len {
                let mut mac = tsig.mac[..len].to_vec();
                assert_eq!(verdict_with(&mac), Some(Verdict::Valid), "{len} bytes");
                mac[len - 1] ^= 1;
                assert_eq!(
                    verdict_with(&mac),
                    Some(Verdict::BadSignature),
                    "{len} bytes"
                );
            }
            assert_eq!(verdict_with(&[tsig.mac, &[0]].concat()), None);
        }
    }

    #[test]
    fn a_bad_key_file_is_explained_without_its_secret() {
        for (text, want) in [
            ("\nhmac-md5:k:c2VjcmV0", ":2: the algorithm must be"),
            ("hmac-sha256:k:c2VjcmV0!", ":1: the secret is not base64"),
            ("c2VjcmV0", ":1: write ALGORITHM:NAME:SECRET"),
            ("# none", "has no key"),
        ] {
            let error = keys(text).err().unwrap().to_string();
            assert!(
                error.contains(want) && !error.contains("c2VjcmV0"),
                "{error}"
            );
        }
    }
}
