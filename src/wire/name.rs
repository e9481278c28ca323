//! Names in wire form: length-prefixed labels that end in a zero byte.

use std::fmt::{self, Write};

/// A borrowed, uncompressed name. Comparisons are byte for byte, so look-ups
/// use a lowercase copy.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NameRef<'a>(&'a [u8]);

impl<'a> NameRef<'a> {
    /// The name with no label, written `.`.
    pub const ROOT: NameRef<'static> = NameRef(&[0]);

    /// Reads the uncompressed name that `bytes` begins with. Returns nothing if it is
    /// cut short, too long, or has a compression pointer.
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

    /// The wire form, with its final zero byte.
    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    /// The first label and the parent, or nothing at the root.
    pub fn split_first(self) -> Option<(&'a [u8], Self)> {
        let (&len, rest) = self.0.split_first()?;
        let (label, parent) = rest.split_at_checked(usize::from(len))?;
        (len > 0).then_some((label, Self(parent)))
    }

    /// This name without its first label, or nothing at the root.
    pub fn parent(self) -> Option<Self> {
        self.split_first().map(|(_, parent)| parent)
    }

    /// This name, its parent, and so on to the root.
    pub fn suffixes(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |name| name.parent())
    }

    /// The labels from left to right, without their length bytes.
    pub fn labels(self) -> impl Iterator<Item = &'a [u8]> {
        self.suffixes()
            .filter_map(|name| name.split_first().map(|(label, _)| label))
    }

    /// Whether this name is `apex` or lies below it.
    pub fn is_within(self, apex: NameRef<'_>) -> bool {
        // Equal trailing bytes are not enough: they may begin inside a label.
        self.0.ends_with(apex.0) && self.suffixes().any(|name| name.0.len() == apex.0.len())
    }

    /// Whether the first label is `*`.
    pub fn is_wildcard(self) -> bool {
        self.0.starts_with(b"\x01*")
    }
}

/// Zone-file text. Unusual bytes are escaped as `\DDD`, so that a name cannot forge a
/// dot, a space or a new line in a log or a file.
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

/// An owned name that needs no allocation.
#[derive(Clone)]
pub struct NameBuf {
    bytes: [u8; MAX_NAME],
    len: u8,
}

impl NameBuf {
    /// A copy of `name` in lowercase, which is how names are looked up.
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
        let parent_start = 1 + label.len();
        let len = u8::try_from(parent_start + parent.0.len()).ok()?;
        if !(1..=MAX_LABEL).contains(&label.len()) {
            return None;
        }

        let mut bytes = [0; MAX_NAME];
        bytes[0] = label.len() as u8;
        bytes[1..parent_start].copy_from_slice(label);
        bytes[parent_start..usize::from(len)].copy_from_slice(parent.0);
        Some(Self { bytes, len })
    }

    /// `name` with the suffix `from` replaced by `to`, if that is a legal name.
    pub fn moved(name: NameRef<'_>, from: NameRef<'_>, to: NameRef<'_>) -> Option<Self> {
        if !name.is_within(from) {
            return None;
        }
        let head = &name.0[..name.0.len() - from.0.len()];
        let len = u8::try_from(head.len() + to.0.len()).ok()?;

        let mut bytes = [0; MAX_NAME];
        bytes[..head.len()].copy_from_slice(head);
        bytes[head.len()..usize::from(len)].copy_from_slice(to.0);
        Some(Self { bytes, len })
    }

    /// Borrows the name.
    pub fn as_ref(&self) -> NameRef<'_> {
        NameRef(&self.bytes[..usize::from(self.len)])
    }
}

/// The most bytes in a label (RFC 1035, section 2.3.4).
pub const MAX_LABEL: usize = 63;
/// The most bytes in the wire form of a name.
pub const MAX_NAME: usize = 255;
