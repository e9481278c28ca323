//! Owned names and labels, checked once when they are made from text.

use std::fmt;
use std::str::FromStr;

use crate::wire::{MAX_LABEL, MAX_NAME, NameBuf, NameRef};

/// A lowercase, absolute name in wire form.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(Box<[u8]>);

impl Name {
    /// The name `.`, which every name lies within.
    pub fn root() -> Self {
        NameRef::ROOT.into()
    }

    /// The borrowed form, which has the methods that take a name apart.
    pub fn as_ref(&self) -> NameRef<'_> {
        NameRef::stored(&self.0)
    }

    /// The wire form: each label behind its length, and then a zero.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The name without its final dot, if that is safe in a hosts file or a command.
    pub fn host_text(&self) -> Option<String> {
        let mut labels = Vec::new();
        for bytes in self.as_ref().labels() {
            let label = str::from_utf8(bytes).ok()?;
            check_characters(label).ok()?;
            labels.push(label);
        }

        let text = labels.join(".");
        // A command would take a name that begins with a dash for an option.
        let is_safe = !text.is_empty() && !text.starts_with('-');
        is_safe.then_some(text)
    }

    /// This name with `labels` in front, in reading order.
    pub fn prefixed(&self, labels: &[&str]) -> Result<Self, NameError> {
        Self::join(labels.iter().map(|label| label.as_bytes()), self.as_ref())
    }

    /// Reads a name as a zone file writes it: with escapes, and relative to
    /// `origin` unless it ends in a dot.
    pub fn from_zone_text(text: &str, origin: Option<&Self>) -> Result<Self, NameError> {
        let origin = || origin.ok_or(NameError::NoOrigin);
        match text {
            "@" => return origin().cloned(),
            "." => return Ok(Self::root()),
            _ => {}
        }
        if let Some(bad) = text.chars().find(|c| !c.is_ascii()) {
            return Err(NameError::Character(bad));
        }

        let mut labels = Vec::new();
        let mut label = Vec::new();
        for unescaped in unescape(text) {
            let TextByte { byte, is_escaped } = unescaped.ok_or(NameError::Escape)?;
            if byte == b'.' && !is_escaped {
                labels.push(std::mem::take(&mut label));
            } else {
                label.push(byte);
            }
        }

        let is_absolute = label.is_empty();
        let parent = if is_absolute {
            NameRef::ROOT
        } else {
            labels.push(label);
            origin()?.as_ref()
        };
        Self::join(labels.iter().map(Vec::as_slice), parent)
    }

    fn join<'l>(
        labels: impl Iterator<Item = &'l [u8]>,
        parent: NameRef<'_>,
    ) -> Result<Self, NameError> {
        let mut bytes = Vec::with_capacity(MAX_NAME);
        for label in labels {
            check_length(label)?;
            bytes.push(label.len() as u8);
            bytes.extend(label.iter().map(u8::to_ascii_lowercase));
        }
        bytes.extend(parent.bytes());
        if bytes.len() > MAX_NAME {
            return Err(NameError::TooLong);
        }
        Ok(Self(bytes.as_slice().into()))
    }
}

/// Reads a host name, with or without its final dot.
impl FromStr for Name {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let labels = text.strip_suffix('.').unwrap_or(text).split('.');
        labels.clone().try_for_each(check_characters)?;
        Self::join(labels.map(str::as_bytes), NameRef::ROOT)
    }
}

impl From<NameRef<'_>> for Name {
    fn from(name: NameRef<'_>) -> Self {
        Self(NameBuf::lowercase(name).as_ref().bytes().into())
    }
}

/// Lets a map keyed by names be asked with borrowed wire bytes.
impl std::borrow::Borrow<[u8]> for Name {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_ref().fmt(f)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// One lowercase label of a host name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Label(Box<str>);

impl Label {
    /// The label, with no dot.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Label {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        check_characters(text)?;
        check_length(text.as_bytes())?;
        Ok(Self(text.to_ascii_lowercase().into()))
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Why a text is no name, with the fix. The caller says which text it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    #[error("it has an empty label; remove the extra dot, or give a name")]
    EmptyLabel,
    #[error("it has a label of {0} bytes; shorten that to 63")]
    LongLabel(usize),
    #[error("it is longer than the 255 bytes of a DNS name; shorten it")]
    TooLong,
    #[error("it holds {0:?}; use letters, digits, '-' and '_', and xn-- labels for other scripts")]
    Character(char),
    #[error(r"it has a broken escape; write \X, or \DDD up to 255")]
    Escape,
    #[error(
        "it is relative and no origin is known; add a line such as `$ORIGIN example.com.`, \
         or give the file as example.com=FILE"
    )]
    NoOrigin,
}

/// One byte of zone-file text.
pub struct TextByte {
    pub byte: u8,
    /// Whether it was written behind a backslash, which takes its special meaning away.
    pub is_escaped: bool,
}

/// The bytes of zone-file text (RFC 1035, section 5.1). `None` stands for a broken escape.
pub fn unescape(text: &str) -> impl Iterator<Item = Option<TextByte>> {
    let mut rest = text.as_bytes();
    std::iter::from_fn(move || {
        let first = *rest.split_off_first()?;
        let is_escaped = first == b'\\';
        let byte = if is_escaped {
            take_escape(&mut rest)
        } else {
            Some(first)
        };

        Some(byte.map(|byte| TextByte { byte, is_escaped }))
    })
}

/// Takes what follows a backslash: three decimal digits, or one byte that is no digit.
fn take_escape(rest: &mut &[u8]) -> Option<u8> {
    if !rest.first()?.is_ascii_digit() {
        return rest.split_off_first().copied();
    }
    let digits = rest.split_off(..3)?;
    str::from_utf8(digits).ok()?.parse().ok()
}

fn check_length(label: &[u8]) -> Result<(), NameError> {
    match label.len() {
        0 => Err(NameError::EmptyLabel),
        1..=MAX_LABEL => Ok(()),
        len => Err(NameError::LongLabel(len)),
    }
}

fn check_characters(label: &str) -> Result<(), NameError> {
    let is_allowed = |c: &char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    match label.chars().find(|c| !is_allowed(c)) {
        Some(bad) => Err(NameError::Character(bad)),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn host_names_are_checked() {
        let label = "a".repeat(63);
        let longest = format!("{label}.{label}.{label}.{}", "a".repeat(61));
        for (text, want) in [
            ("Web.Example", Ok("web.example.".to_owned())),
            ("web.example.", Ok("web.example.".to_owned())),
            (&longest, Ok(format!("{longest}."))),
            (&format!("{longest}a"), Err(NameError::TooLong)),
            (&format!("{label}a"), Err(NameError::LongLabel(64))),
            ("", Err(NameError::EmptyLabel)),
            ("a..b", Err(NameError::EmptyLabel)),
            ("a\nb", Err(NameError::Character('\n'))),
        ] {
            let got = text.parse::<Name>().map(|name| name.to_string());
            assert_eq!(got, want, "{text:?}");
        }
    }

    #[test]
    fn zone_text_has_escapes_and_an_origin() {
        let origin = "example.com".parse().unwrap();
        for (text, want) in [
            ("@", Ok("example.com.")),
            ("WWW", Ok("www.example.com.")),
            ("www.", Ok("www.")),
            (r"a\.b.c\032d", Ok(r"a\046b.c\032d.example.com.")),
            (r"a\256", Err(NameError::Escape)),
            (r"a\1", Err(NameError::Escape)),
            ("a..", Err(NameError::EmptyLabel)),
        ] {
            let got = Name::from_zone_text(text, Some(&origin)).map(|name| name.to_string());
            assert_eq!(got, want.map(String::from), "{text}");
        }
        assert_eq!(Name::from_zone_text("www", None), Err(NameError::NoOrigin));
    }

    #[test]
    fn a_suffix_counts_only_at_a_label_boundary() {
        let apex: Name = "local".parse().unwrap();
        let inside = Name::from_zone_text("a.local.", None).unwrap();
        let lookalike = Name::from_zone_text(r"a\005local.", None).unwrap();
        assert!(inside.as_ref().is_within(apex.as_ref()));
        assert!(!lookalike.as_ref().is_within(apex.as_ref()));
    }
}
