//! Names in wire form: length-prefixed labels that end in a zero byte.

use std::fmt::{self, Write};

/// A borrowed, uncompressed name. Comparisons are byte for byte, so look-ups
/// use a lowercase copy.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NameRef<'a>(&'a [u8]);

impl<'a> NameRef<'a> {
    pub const ROOT: NameRef<'static> = NameRef(&[0]);

    /// Reads the uncompressed name that `bytes` begins with.
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let mut end = 0;
        loop {
            let len = usize::from(*bytes.get(end)?);
            end += 1 + len;
            if len > MAX_LABEL || end > MAX_NAME {
                return None;
            }
            if len == 0 {
                return Some(Self(&bytes[..end]));
            }
        }
    }

    /// Wraps bytes that were checked when they were stored.
    pub const fn stored(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    /// The first label and the parent, or nothing at the root.
    pub fn split_first(self) -> Option<(&'a [u8], Self)> {
        let (&len, rest) = self.0.split_first()?;
        let (label, parent) = rest.split_at_checked(usize::from(len))?;
        (len > 0).then_some((label, Self(parent)))
    }

    pub fn parent(self) -> Option<Self> {
        self.split_first().map(|(_, parent)| parent)
    }

    /// This name, its parent, and so on to the root.
    pub fn suffixes(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |name| name.parent())
    }

    pub fn labels(self) -> impl Iterator<Item = &'a [u8]> {
        self.suffixes()
            .filter_map(|name| name.split_first().map(|(label, _)| label))
    }

    /// Whether this name is `apex` or lies below it.
    pub fn is_within(self, apex: NameRef<'_>) -> bool {
        // Equal trailing bytes are not enough: they may begin inside a label.
        self.0.ends_with(apex.0) && self.suffixes().any(|name| name.0.len() == apex.0.len())
    }

    pub fn is_wildcard(self) -> bool {
        self.0.starts_with(b"\x01*")
    }
}

/// Zone-file text, in which no byte of a name can pass for anything else.
impl fmt::Display for NameRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == NameRef::ROOT {
            return f.write_char('.');
        }
        for label in self.labels() {
            for &byte in label {
                if byte.is_ascii_alphanumeric() || b"-_*/".contains(&byte) {
                    f.write_char(char::from(byte))?;
                } else {
                    write!(f, "\\{byte:03}")?;
                }
            }
            f.write_char('.')?;
        }
        Ok(())
    }
}

impl fmt::Debug for NameRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A name on the stack.
#[derive(Clone)]
pub struct NameBuf {
    bytes: [u8; MAX_NAME],
    len: u8,
}

impl NameBuf {
    #[inline]
    pub fn lowercase(name: NameRef<'_>) -> Self {
        let mut bytes = [0; MAX_NAME];
        // Length bytes are at most 63, below 'A', so they pass unchanged.
        for (to, from) in bytes.iter_mut().zip(name.0) {
            *to = from.to_ascii_lowercase();
        }
        let len = name.0.len() as u8;
        Self { bytes, len }
    }

    /// `label` in front of `parent`, if that is a legal name.
    pub fn child(label: &[u8], parent: NameRef<'_>) -> Option<Self> {
        let split = 1 + label.len();
        let len = u8::try_from(split + parent.0.len()).ok()?;
        if !(1..=MAX_LABEL).contains(&label.len()) {
            return None;
        }
        let mut bytes = [0; MAX_NAME];
        bytes[0] = label.len() as u8;
        bytes[1..split].copy_from_slice(label);
        bytes[split..usize::from(len)].copy_from_slice(parent.0);
        Some(Self { bytes, len })
    }

    /// `name` with the suffix `from` replaced by `to`, if that is a legal name.
    pub fn moved(name: NameRef<'_>, from: NameRef<'_>, to: NameRef<'_>) -> Option<Self> {
        let head = name
            .0
            .strip_suffix(from.0)
            .filter(|_| name.is_within(from))?;
        let len = u8::try_from(head.len() + to.0.len()).ok()?;
        let mut bytes = [0; MAX_NAME];
        bytes[..head.len()].copy_from_slice(head);
        bytes[head.len()..usize::from(len)].copy_from_slice(to.0);
        Some(Self { bytes, len })
    }

    pub fn as_ref(&self) -> NameRef<'_> {
        NameRef(&self.bytes[..usize::from(self.len)])
    }
}

pub const MAX_LABEL: usize = 63;
pub const MAX_NAME: usize = 255;
