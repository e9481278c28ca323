//! Finds and replaces a marked block, and leaves every other byte alone.

/// Each marker is the start of a line.
pub struct Markers {
    pub begin: &'static str,
    pub end: &'static str,
    /// Those of a block to take over.
    pub inherited: Option<[&'static str; 2]>,
    /// Whether a beginning with more text after it, and no end, claims the rest of the file.
    pub tagged_block_runs_on: bool,
}

/// A file, cut where its block belongs.
pub struct Parts {
    before: Vec<u8>,
    after: Vec<u8>,
    /// The lines of every whole block.
    pub content: String,
    has_markers: bool,
}

impl Markers {
    /// Stray markers are dropped, but a beginning with no end claims no lines:
    /// they may be anyone's.
    pub fn split(&self, file: &[u8]) -> Parts {
        let is_marker = |line: &[u8], own: &str, side: usize| {
            let mut known = [own]
                .into_iter()
                .chain(self.inherited.map(|pair| pair[side]));
            known.any(|marker| line.trim_ascii_start().starts_with(marker.as_bytes()))
        };
        let text = file.strip_prefix(BOM).unwrap_or(file);
        let mut kept = file[..file.len() - text.len()].to_vec();
        let (mut open, mut place, mut content, mut has_markers) = (None, None, Vec::new(), false);
        let mut runs_on = false;
        for line in text.split_inclusive(|byte| *byte == b'\n') {
            if is_marker(line, self.begin, 0) {
                open = Some(kept.len());
                runs_on = self.tagged_block_runs_on && line.trim_ascii().len() > self.begin.len();
            } else if !is_marker(line, self.end, 1) {
                kept.extend(line);
                continue;
            } else if let Some(start) = open.take() {
                content.extend(kept.drain(start..));
                place.get_or_insert(start);
            }
            has_markers = true;
        }
        if let Some(start) = open.filter(|_| runs_on) {
            content.extend(kept.drain(start..));
        }
        Parts {
            after: kept.split_off(place.unwrap_or(kept.len())),
            before: kept,
            content: String::from_utf8_lossy(&content).into_owned(),
            has_markers,
        }
    }

    /// A file that has no block gets none for no lines.
    pub fn join(&self, parts: Parts, lines: &str) -> Vec<u8> {
        let mut file = parts.before;
        if parts.has_markers || !lines.is_empty() {
            if !file.is_empty() && !file.ends_with(b"\n") && file != BOM {
                file.push(b'\n');
            }
            for line in [self.begin]
                .into_iter()
                .chain(lines.lines())
                .chain([self.end])
            {
                file.extend(line.bytes().chain([b'\n']));
            }
        }
        file.extend(parts.after);
        file
    }
}

const BOM: &[u8] = b"\xEF\xBB\xBF";

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const MARKERS: Markers = Markers {
        begin: "#B",
        end: "#E",
        inherited: Some(["#b", "#e"]),
        tagged_block_runs_on: true,
    };

    fn with_block(file: &[u8], lines: &str) -> Vec<u8> {
        MARKERS.join(MARKERS.split(file), lines)
    }

    #[test]
    fn only_whole_blocks_and_markers_are_replaced() {
        for (what, file, want) in [
            ("empty", "", "#B\nnew\n#E\n"),
            ("no last newline", "a", "a\n#B\nnew\n#E\n"),
            (
                "in the middle",
                "a\n#B\nold\n#E\n\nz",
                "a\n#B\nnew\n#E\n\nz",
            ),
            (
                "inherited",
                "a\r\n #b x\r\nold\r\n#e\r\nz\r\n",
                "a\r\n#B\nnew\n#E\nz\r\n",
            ),
            ("doubled", "#b\n#b\nold\n#e\n#e\nz\n", "#B\nnew\n#E\nz\n"),
            (
                "two blocks",
                "#b\nold\n#e\na\n#B\nold\n#E\n",
                "#B\nnew\n#E\na\n",
            ),
            ("no beginning", "a\n#e\nz\n", "a\nz\n#B\nnew\n#E\n"),
            ("tagged, with no end", "a\n#B12ab\nold", "a\n#B\nnew\n#E\n"),
            ("no end", "#b\nmine\n", "mine\n#B\nnew\n#E\n"),
            (
                "no end, then a block",
                "#b\nmine\n#B\nold\n#E",
                "mine\n#B\nnew\n#E\n",
            ),
            ("a BOM", "\u{FEFF}#B\nold\n#E\n", "\u{FEFF}#B\nnew\n#E\n"),
        ] {
            let got = String::from_utf8(with_block(file.as_bytes(), "new")).unwrap();
            assert_eq!(got, want, "{what}");
        }
        assert_eq!(with_block(b"caf\xE9", ""), b"caf\xE9");
        assert_eq!(with_block(b"#b\nold\n#e\n", ""), b"#B\n#E\n");
    }

    #[test]
    fn what_another_program_writes_meanwhile_is_kept() {
        let (file, is_first) = (
            tempfile::NamedTempFile::new().unwrap(),
            std::cell::Cell::new(true),
        );
        let outcome = crate::mirror::set_block(file.path(), &MARKERS, |_| {
            if is_first.replace(false) {
                std::fs::write(&file, "theirs\n").unwrap();
            }
            Some("new".to_owned())
        });
        assert_eq!(outcome, Ok(true));
        assert_eq!(
            std::fs::read_to_string(&file).unwrap(),
            "theirs\n#B\nnew\n#E\n"
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn a_second_write_changes_nothing(file in "(#B|#E|#b|#e|x|\r| |\n|\n){0,24}") {
            let once = with_block(file.as_bytes(), "new");
            prop_assert_eq!(MARKERS.split(&once).content, "new\n");
            prop_assert_eq!(with_block(&once, "new"), once);
        }
    }
}
