//! The TSIG keys, from a file that is reloaded on change.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use arc_swap::ArcSwap;
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;

use crate::files::reload::Reloadable;
use crate::files::text::{self, FileError};
use crate::record::Name;

#[derive(Clone, Default)]
pub struct Keys(Arc<ArcSwap<Vec<Arc<Key>>>>);

pub struct Key {
    pub name: Name,
    pub algorithm: Name,
    pub secret: hmac::Key,
}

impl Keys {
    pub fn first(&self) -> Option<Arc<Key>> {
        self.0.load().first().cloned()
    }

    pub fn find(&self, name: &[u8], algorithm: &Name) -> Option<Arc<Key>> {
        let is_it = |key: &&Arc<Key>| key.name.bytes() == name && key.algorithm == *algorithm;
        self.0.load().iter().find(is_it).cloned()
    }
}

impl Reloadable for Keys {
    /// Reads `ALGORITHM:NAME:SECRET` lines, as dig takes them, and the `key`
    /// blocks that tsig-keygen writes. No message repeats a word of the file.
    fn load(&mut self, path: &Path) -> Result<Vec<FileError>, FileError> {
        const FORM: &str = "write ALGORITHM:NAME:SECRET, as in hmac-sha256:transfer:<base64>";
        let mut words: Vec<(usize, String)> = Vec::new();
        text::for_each_line(path, |number, line| {
            let content = line.split('#').next().unwrap_or_default();
            let line_words = content.split(|c: char| c.is_whitespace() || "{};\":".contains(c));
            words.extend(
                line_words
                    .filter(|w| !w.is_empty())
                    .map(|w| (number, w.to_owned())),
            );
            Ok(())
        })?;
        let texts: Vec<&str> = words.iter().map(|(_, word)| word.as_str()).collect();
        let (mut keys, mut at) = (Vec::new(), 0);
        while let Some((line, _)) = words.get(at) {
            let (fields, len) = match texts[at..] {
                ["key", name, "algorithm", algorithm, "secret", secret, ..] => {
                    ([algorithm, name, secret], 6)
                }
                [algorithm, name, secret, ..] => ([algorithm, name, secret], 3),
                _ => return Err(FileError::at(path, *line, FORM)),
            };
            let fault = |problem: &str| FileError::at(path, *line, format!("{problem}; {FORM}"));
            keys.push(Arc::new(key(fields).map_err(fault)?));
            at += len;
        }
        if keys.is_empty() {
            return Err(FileError::new(path, format!("has no key; {FORM}")));
        }
        self.0.store(Arc::new(keys));
        Ok(Vec::new())
    }

    fn commit(&mut self, _: Instant) {}
}

fn key([algorithm, name, secret]: [&str; 3]) -> Result<Key, &'static str> {
    const UNKNOWN: &str = "the algorithm must be hmac-sha256, hmac-sha384 or hmac-sha512";
    let algorithm: Name = algorithm.parse().map_err(|_| UNKNOWN)?;
    let digest = match algorithm.to_string().as_str() {
        "hmac-sha256." => hmac::HMAC_SHA256,
        "hmac-sha384." => hmac::HMAC_SHA384,
        "hmac-sha512." => hmac::HMAC_SHA512,
        _ => return Err(UNKNOWN),
    };
    let secret = BASE64_STANDARD
        .decode(secret)
        .map_err(|_| "the secret is not base64")?;
    Ok(Key {
        name: name
            .parse()
            .map_err(|_| "the key's name is not a DNS name")?,
        algorithm,
        secret: hmac::Key::new(digest, &secret),
    })
}
