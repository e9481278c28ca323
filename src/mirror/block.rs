//! Finds and replaces a marked block of lines in a file, and leaves every other byte alone.

/// How to recognise the block that rollcall manages.
pub struct Markers {
    /// The markers that rollcall writes.
    pub own: MarkerPair,
    /// The markers of another program, whose block is to be taken over.
    pub inherited: Option<MarkerPair>,
    /// Whether a beginning with more text after it, and no end, claims the rest of the file.
    pub tagged_block_runs_on: bool,
}

/// The texts that start the first and the last line of a block.
pub struct MarkerPair {
    pub begin: &'static str,
    pub end: &'static str,
}

/// A file, cut where its block belongs: at the first whole block, or else at the end.
pub struct SplitFile {
    before: Vec<u8>,
    after: Vec<u8>,
    /// The lines of every whole block, without the markers.
    pub content: String,
    has_markers: bool,
}

/// A block whose end has not been seen yet.
struct OpenBlock {
    /// Where its lines start among the bytes that are kept.
    start: usize,
    runs_on: bool,
}

impl Markers {
    /// Takes the blocks out of `file`. Stray markers are dropped, but a beginning with
    /// no end claims no lines: they may be anyone's.
    pub fn split(&self, file: &[u8]) -> SplitFile {
        let bom_len = if file.starts_with(BOM) { BOM.len() } else { 0 };
        let (bom, text) = file.split_at(bom_len);

        // Each line goes to `kept`, and moves to `content` once its block proves whole.
        let mut kept = bom.to_vec();
        let mut content = Vec::new();
        let mut open_block = None;
        let mut first_block_start = None;
        let mut has_markers = false;
        for line in text.split_inclusive(|byte| *byte == b'\n') {
            if self.is_beginning(line) {
                has_markers = true;
                let is_tagged = line.trim_ascii().len() > self.own.begin.len();
                open_block = Some(OpenBlock {
                    start: kept.len(),
                    runs_on: is_tagged && self.tagged_block_runs_on,
                });
            } else if self.is_end(line) {
                has_markers = true;
                if let Some(block) = open_block.take() {
                    content.extend(kept.drain(block.start..));
                    first_block_start.get_or_insert(block.start);
                }
            } else {
                kept.extend(line);
            }
        }
        if let Some(block) = open_block
            && block.runs_on
        {
            content.extend(kept.drain(block.start..));
        }

        let after = kept.split_off(first_block_start.unwrap_or(kept.len()));
        SplitFile {
            before: kept,
            after,
            content: String::from_utf8_lossy(&content).into_owned(),
            has_markers,
        }
    }

    /// Puts the file together again, with `lines` as its one block. A file that had no
    /// markers gets none if there are no lines.
    pub fn join(&self, parts: SplitFile, lines: &str) -> Vec<u8> {
        let mut file = parts.before;
        if parts.has_markers || !lines.is_empty() {
            let is_at_line_start = file.is_empty() || file == BOM || file.ends_with(b"\n");
            if !is_at_line_start {
                file.push(b'\n');
            }
            push_line(&mut file, self.own.begin);
            for line in lines.lines() {
                push_line(&mut file, line);
            }
            push_line(&mut file, self.own.end);
        }
        file.extend(parts.after);
        file
    }

    fn is_beginning(&self, line: &[u8]) -> bool {
        self.pairs()
            .any(|pair| starts_with_marker(line, pair.begin))
    }

    fn is_end(&self, line: &[u8]) -> bool {
        self.pairs().any(|pair| starts_with_marker(line, pair.end))
    }

    fn pairs(&self) -> impl Iterator<Item = &MarkerPair> {
        std::iter::once(&self.own).chain(&self.inherited)
    }
}

fn starts_with_marker(line: &[u8], marker: &str) -> bool {
    line.trim_ascii_start().starts_with(marker.as_bytes())
}

fn push_line(file: &mut Vec<u8>, line: &str) {
    file.extend(line.as_bytes());
    file.push(b'\n');
}

/// The byte order mark of UTF-8, which must stay first in the file.
const BOM: &[u8] = b"\xEF\xBB\xBF";

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const MARKERS: Markers = Markers {
        own: MarkerPair {
            begin: "#B",
            end: "#E",
        },
        inherited: Some(MarkerPair {
            begin: "#b",
            end: "#e",
        }),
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
