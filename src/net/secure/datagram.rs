//! Encrypts single datagrams. Each is the version byte, a random nonce, and the
//! payload under XChaCha20-Poly1305.

use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};

use super::keys::{DerivedKey, Keys};
use super::protocol::{Refusal, VERSION};

impl Keys {
    /// Makes a datagram of `payload` under the first key, or nothing if there is no key.
    pub fn seal(&self, payload: &[u8]) -> Option<Vec<u8>> {
        let cipher = cipher(self.current().first()?);
        let nonce: [u8; NONCE_LEN] = rand::random();
        let sealed = cipher
            .encrypt(&XNonce::from(nonce), with_version(payload))
            .ok()?;
        Some([&[VERSION][..], &nonce, &sealed].concat())
    }

    /// The payload of a datagram that was sealed under any of the keys.
    pub fn open(&self, datagram: &[u8]) -> Result<Vec<u8>, Refusal> {
        let Some((&VERSION, rest)) = datagram.split_first() else {
            return Err(Refusal::WrongProtocol);
        };
        let Some((nonce, sealed)) = rest.split_first_chunk::<NONCE_LEN>() else {
            return Err(Refusal::WrongProtocol);
        };

        let nonce = XNonce::from(*nonce);
        self.current()
            .iter()
            .find_map(|key| cipher(key).decrypt(&nonce, with_version(sealed)).ok())
            .ok_or(Refusal::WrongSecret)
    }
}

fn cipher(key: &DerivedKey) -> XChaCha20Poly1305 {
    XChaCha20Poly1305::new(&key.for_datagrams.into())
}

/// Has the tag cover the version byte too, which travels in the clear.
fn with_version(message: &[u8]) -> Payload<'_, 'static> {
    Payload {
        msg: message,
        aad: &[VERSION],
    }
}

/// Long enough that random nonces never repeat.
const NONCE_LEN: usize = 24;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::secure::keys::Purpose;

    fn keys(purpose: Purpose, secrets: &[&str]) -> Keys {
        let keys = Keys::new(purpose);
        keys.set(secrets).unwrap();
        keys
    }

    #[test]
    fn only_an_intact_datagram_under_a_known_key_opens() {
        let own = keys(Purpose::Gossip, &["new", "old"]);
        let sealed = keys(Purpose::Gossip, &["old"]).seal(b"plain text").unwrap();
        assert_eq!(own.open(&sealed).unwrap(), b"plain text");
        assert!(!sealed.windows(5).any(|window| window == b"plain"));
        assert_eq!(
            keys(Purpose::Feed, &["old"]).open(&sealed),
            Err(Refusal::WrongSecret)
        );
        for index in 0..sealed.len() {
            let mut changed = sealed.clone();
            changed[index] ^= 1;
            assert!(own.open(&changed).is_err() && own.open(&sealed[..index]).is_err());
        }
        let released = crate::testing::format_sample("datagram-1", || sealed);
        assert_eq!(own.open(&released).unwrap(), b"plain text");
    }
}
