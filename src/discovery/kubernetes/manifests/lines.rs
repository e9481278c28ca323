//! Finds the line on which a value begins, while a file is being parsed.
//!
//! The YAML parser can say so itself. serde_json cannot, but it takes its input a byte
//! at a time, and has taken just the first byte of a value when it is asked for that value.
//! So for JSON it is enough to count the line ends that have been read.

use std::cell::Cell;
use std::io::{self, Read};

use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

/// A value, and the line on which it begins.
pub struct Located<T> {
    pub value: T,
    pub line: usize,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Located<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if let Some(line) = COUNTED_LINE.get() {
            let value = T::deserialize(deserializer)?;
            return Ok(Self { value, line });
        }
        let spanned = Spanned::<T>::deserialize(deserializer)?;
        Ok(Self {
            value: spanned.value,
            line: spanned.referenced.line() as usize,
        })
    }
}

/// The input of the JSON parser. While it lives, [`Located`] takes its lines from here.
pub struct LineCounter<R>(R);

impl<R> LineCounter<R> {
    pub fn new(reader: R) -> Self {
        COUNTED_LINE.set(Some(1));
        Self(reader)
    }
}

impl<R: Read> Read for LineCounter<R> {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        for &byte in &buffer[..len] {
            if byte == b'\n' {
                COUNTED_LINE.set(COUNTED_LINE.get().map(|line| line + 1));
            }
        }
        Ok(len)
    }
}

impl<R> Drop for LineCounter<R> {
    fn drop(&mut self) {
        COUNTED_LINE.set(None);
    }
}

thread_local! {
    /// The line that this thread's [`LineCounter`] has reached. A `Deserialize` impl has
    /// no other way to its input.
    static COUNTED_LINE: Cell<Option<usize>> = const { Cell::new(None) };
}
