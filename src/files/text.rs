//! Opens the files that people write, however their editor saved them.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// A fault in a file, shown as `path:line: message`.
#[derive(Debug, thiserror::Error)]
pub struct FileError {
    path: PathBuf,
    line: Option<usize>,
    message: String,
    /// Whether reading may succeed later although the file stays as it is.
    pub may_pass: bool,
}

impl FileError {
    pub fn new(path: &Path, message: impl fmt::Display) -> Self {
        Self::at(path, None, message)
    }

    pub fn at(path: &Path, line: impl Into<Option<usize>>, message: impl fmt::Display) -> Self {
        Self {
            path: path.to_owned(),
            line: line.into(),
            message: message.to_string(),
            may_pass: false,
        }
    }

    pub fn unreadable(path: &Path, error: &io::Error) -> Self {
        let fix = match error.kind() {
            io::ErrorKind::NotFound => "; check the path",
            io::ErrorKind::PermissionDenied => "; let the user that runs rollcall read it",
            io::ErrorKind::IsADirectory => "; name a file",
            _ => "",
        };
        // A bare kind would read "entity not found".
        let cause = match error.kind() {
            io::ErrorKind::NotFound => "no such file".to_owned(),
            _ => error.to_string(),
        };
        Self {
            may_pass: fix.is_empty() && error.kind() != io::ErrorKind::FileTooLarge,
            ..Self::new(path, format!("cannot be read: {cause}{fix}"))
        }
    }

    /// For a syntax error. Text from a web page often has these, and no editor shows them.
    pub fn noting_no_break_space(mut self) -> Self {
        // A pipe cannot be read twice, and a file may be one long line.
        let text = self
            .path
            .is_file()
            .then(|| open(&self.path, MAX_DATA_MIB).ok())
            .flatten();
        let (mut line, mut last) = (1, 0);
        let is_found = text
            .into_iter()
            .flat_map(Read::bytes)
            .map_while(Result::ok)
            .any(|byte| {
                line += usize::from(byte == b'\n');
                let is_near = self.line.is_none_or(|blamed| blamed.abs_diff(line) <= 1);
                [std::mem::replace(&mut last, byte), byte] == "\u{A0}".as_bytes() && is_near
            });
        if is_found {
            self.message +=
                &format!("; line {line} has a no-break space, so type a plain one there");
        }
        self
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        write!(f, ": {}", self.message)
    }
}

/// Streams a file as UTF-8 with no byte-order mark. UTF-16 is converted, and
/// bytes that are not text, such as Latin-1 in a comment, become U+FFFD.
pub fn open(path: &Path, max_mib: u64) -> Result<impl BufRead + use<>, FileError> {
    let unreadable = |error: io::Error| FileError::unreadable(path, &error);
    let file = File::open(path).map_err(unreadable)?;
    let max_bytes = max_mib << 20;
    if file.metadata().map_err(unreadable)?.len() > max_bytes {
        return Err(FileError::new(path, too_large(max_mib)));
    }
    let mut bytes = BufReader::new(Bounded {
        file: file.take(max_bytes + 1),
        max_mib,
    });
    let unmarked_encoding = match bytes.fill_buf().map_err(unreadable)? {
        [1..=127, 0, ..] => UTF_16LE,
        [0, 1..=127, ..] => UTF_16BE,
        _ => UTF_8,
    };
    let text = DecodeReaderBytesBuilder::new()
        .encoding(Some(unmarked_encoding))
        .bom_override(true)
        .strip_bom(true)
        .build(bytes);
    Ok(BufReader::new(text))
}

/// A device or pipe has no length to check beforehand.
struct Bounded {
    /// Allows one byte too many.
    file: io::Take<File>,
    max_mib: u64,
}

impl Read for Bounded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match (self.file.read(buffer)?, self.file.limit()) {
            (_, 0) => Err(io::Error::new(
                io::ErrorKind::FileTooLarge,
                format!("it {}", too_large(self.max_mib)),
            )),
            (len, _) => Ok(len),
        }
    }
}

fn too_large(max_mib: u64) -> String {
    format!("is larger than the limit of {max_mib} MiB; split or shorten it")
}

pub fn is_blank(path: &Path) -> bool {
    let is_space = |byte: io::Result<u8>| byte.is_ok_and(|byte| byte.is_ascii_whitespace());
    open(path, MAX_DATA_MIB).is_ok_and(|text| text.bytes().all(is_space))
}

/// Reads a small file whole.
pub fn read(path: &Path, max_mib: u64) -> Result<String, FileError> {
    // Not `read_to_string`: into its last few free bytes, the decoder writes only part of a character.
    let bytes: io::Result<Vec<u8>> = open(path, max_mib)?.bytes().collect();
    let bytes = bytes.map_err(|error| FileError::unreadable(path, &error))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Passes each line, which may end in LF, CRLF or CR, with its number.
pub fn for_each_line(
    path: &Path,
    mut handle: impl FnMut(usize, &str) -> Result<(), FileError>,
) -> Result<(), FileError> {
    let mut number = 0;
    for chunk in open(path, MAX_DATA_MIB)?.lines() {
        let chunk = chunk.map_err(|error| FileError::unreadable(path, &error))?;
        for line in chunk.split('\r') {
            number += 1;
            // Joining files with `cat` leaves their byte-order marks inside.
            handle(number, line.trim_start_matches('\u{FEFF}'))?;
        }
    }
    Ok(())
}

/// The limit on one manifest, zone or hosts file.
pub const MAX_DATA_MIB: u64 = 1024;
pub const MAX_CONFIG_MIB: u64 = 1;

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_of(bytes: &[u8]) -> Vec<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let mut lines = Vec::new();
        for_each_line(file.path(), |number, line| {
            lines.push(format!("{number} {line}"));
            Ok(())
        })
        .unwrap();
        lines
    }

    #[test]
    fn every_encoding_and_line_ending_reads_alike() {
        let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
            text.encode_utf16().flat_map(bytes).collect()
        };
        for bytes in [
            "one\ntwö\n".into(),
            "one\r\ntwö".into(),
            "one\rtwö".into(),
            "\u{FEFF}one\n\u{FEFF}twö\n".into(),
            utf16("\u{FEFF}one\r\ntwö\r\n", u16::to_le_bytes),
            utf16("\u{FEFF}one\ntwö", u16::to_be_bytes),
            utf16("one\ntwö", u16::to_le_bytes),
            utf16("one\ntwö", u16::to_be_bytes),
        ] {
            assert_eq!(lines_of(&bytes), ["1 one", "2 twö"], "{bytes:?}");
        }
        assert_eq!(lines_of(b"# caf\xE9\nx"), ["1 # caf\u{FFFD}", "2 x"]);
    }

    #[test]
    fn a_file_that_ends_inside_a_character_is_still_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for len in 1..40 {
            std::fs::write(&file, "a\0".repeat(len) + "b").unwrap();
            assert_eq!(read(file.path(), 1).unwrap(), "a".repeat(len) + "\u{FFFD}");
        }
    }

    #[test]
    fn the_size_limit_holds_from_both_sides() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, vec![b'#'; 1 << 20]).unwrap();
        assert_eq!(read(file.path(), 1).unwrap().len(), 1 << 20);
        std::fs::write(&file, vec![b'#'; (1 << 20) + 1]).unwrap();
        let error = read(file.path(), 1).unwrap_err().to_string();
        assert!(error.contains("limit of 1 MiB"), "{error}");
        let error = read("/dev/zero".as_ref(), 1).unwrap_err().to_string();
        assert!(error.contains("limit of 1 MiB"), "{error}");

        file.as_file().set_len(1 << 30).unwrap();
        assert!(open(file.path(), MAX_DATA_MIB).is_ok());
        file.as_file().set_len((1 << 30) + 1).unwrap();
        let error = for_each_line(file.path(), |_, _| Ok(())).unwrap_err();
        assert!(error.to_string().contains("limit of 1024 MiB"), "{error}");
    }
}
