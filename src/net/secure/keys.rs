//! Keys from secrets, which may be passwords. The first is used, and a second is
//! accepted too, so that a secret can be replaced with no gap.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use arc_swap::ArcSwap;
use argon2::{Algorithm, Argon2, Params, Version};

use crate::files::reload::Reloadable;
use crate::files::text::{self, FileError};

#[derive(Clone)]
pub struct Keys {
    pub(super) purpose: Purpose,
    current: Arc<ArcSwap<Vec<Key>>>,
}

/// One secret gives each of these different keys.
#[derive(Clone, Copy)]
pub enum Purpose {
    Gossip,
    Feed,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Key {
    pub for_channels: [u8; 32],
    pub for_datagrams: [u8; 32],
}

impl Purpose {
    pub(super) fn label(self) -> &'static [u8] {
        match self {
            Self::Gossip => b"rollcall gossip 1",
            Self::Feed => b"rollcall feed 1",
        }
    }
}

impl Keys {
    /// With no key, nothing is sent or accepted.
    pub fn new(purpose: Purpose) -> Self {
        let current = Arc::default();
        Self { purpose, current }
    }

    pub fn set(&self, secrets: &[impl AsRef<str>]) -> Result<(), String> {
        let keys = secrets
            .iter()
            .map(|secret| derive(secret.as_ref(), self.purpose));
        let keys: Result<Vec<Key>, argon2::Error> = keys.collect();
        self.current
            .store(keys.map_err(|error| error.to_string())?.into());
        crate::sys::release_free_memory();
        Ok(())
    }

    /// They tell secrets apart, and give nothing away that a datagram would not.
    pub fn fingerprints(&self) -> Vec<u64> {
        let keys = self.get();
        keys.iter()
            .map(|key| crate::encoding::stable_hash(&key.for_datagrams))
            .collect()
    }

    pub(super) fn get(&self) -> Arc<Vec<Key>> {
        self.current.load_full()
    }
}

impl Reloadable for Keys {
    fn load(&mut self, path: &Path) -> Result<Vec<FileError>, FileError> {
        self.set(&read(path)?)
            .map_err(|error| FileError::new(path, error))?;
        Ok(Vec::new())
    }

    fn commit(&mut self, _: Instant) {}
}

/// No message here quotes the file.
fn read(path: &Path) -> Result<Vec<String>, FileError> {
    const MAKE_ONE: &str = "make one with `openssl rand -base64 32`";
    let mut secrets = Vec::new();
    text::for_each_line(path, |number, line| {
        let (line, fault) = (line.trim(), |text: &str| {
            Err(FileError::at(path, number, text))
        });
        if line.is_empty() || line.starts_with('#') {
            Ok(())
        } else if line.contains(|c: char| c == '\u{FFFD}' || c.is_control() && c != '\t') {
            fault(&format!("this secret is not text; {MAKE_ONE}"))
        } else if secrets.len() == 2 {
            fault("this is a third secret; keep two at most, one to a line")
        } else {
            secrets.push(line.to_owned());
            Ok(())
        }
    })?;
    match secrets.is_empty() {
        true => Err(FileError::new(path, format!("holds no secret; {MAKE_ONE}"))),
        false => Ok(secrets),
    }
}

/// Argon2id makes each guess at a password costly. It has 7 MiB, to fit beside a
/// small server, and five passes to make up for that.
fn derive(secret: &str, purpose: Purpose) -> Result<Key, argon2::Error> {
    let (parameters, mut both) = (Params::new(7 << 10, 5, 1, None)?, [[0; 32]; 2]);
    let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, parameters);
    argon2.hash_password_into(secret.as_bytes(), purpose.label(), both.as_flattened_mut())?;
    let [for_channels, for_datagrams] = both;
    Ok(Key {
        for_channels,
        for_datagrams,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_reads_the_same_however_it_was_saved() {
        let secrets = |bytes: &[u8]| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            read(file.path()).map_err(|error| error.to_string())
        };
        for saved in [
            "new one\nold",
            "\u{FEFF}# mine\r\n\r\n\tnew one \r\nold\r\n",
        ] {
            assert_eq!(secrets(saved.as_bytes()).unwrap(), ["new one", "old"]);
        }
        for (saved, fault) in [
            (&b"# none\n"[..], "holds no secret"),
            (b"hunter\nhunter\nhunter\n", ":3: this is a third"),
            (b"hunter\xFF\x01", ":1: this secret is not text"),
        ] {
            let error = secrets(saved).unwrap_err();
            assert!(
                error.contains(fault) && !error.contains("hunter"),
                "{error}"
            );
        }
    }
}
