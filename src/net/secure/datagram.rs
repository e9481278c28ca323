//! A datagram: the version, a random nonce, and the payload under XChaCha20-Poly1305.

use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};

use super::keys::Key;
use super::{Keys, Refusal, VERSION};

impl Keys {
    pub fn seal(&self, payload: &[u8]) -> Option<Vec<u8>> {
        let nonce: [u8; NONCE_LEN] = rand::random();
        let sealed = cipher(self.get().first()?).encrypt(&XNonce::from(nonce), bound(payload));
        Some([&[VERSION][..], &nonce, &sealed.ok()?].concat())
    }

    pub fn open(&self, datagram: &[u8]) -> Result<Vec<u8>, Refusal> {
        let rest = datagram
            .strip_prefix(&[VERSION])
            .ok_or(Refusal::WrongProtocol)?;
        let (nonce, sealed) = rest
            .split_first_chunk::<NONCE_LEN>()
            .ok_or(Refusal::WrongProtocol)?;
        let open = |key: &Key| {
            cipher(key)
                .decrypt(&XNonce::from(*nonce), bound(sealed))
                .ok()
        };
        self.get().iter().find_map(open).ok_or(Refusal::WrongSecret)
    }
}

fn cipher(key: &Key) -> XChaCha20Poly1305 {
    XChaCha20Poly1305::new(&key.for_datagrams.into())
}

/// The version is authenticated too.
fn bound(msg: &[u8]) -> Payload<'_, 'static> {
    Payload {
        msg,
        aad: &[VERSION],
    }
}

const NONCE_LEN: usize = 24;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::secure::Purpose;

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
