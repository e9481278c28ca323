//! Splits a zone file into entries and their words (RFC 1035, section 5.1).
//!
//! hickory-proto's lexer reports no line numbers, needs the whole file in
//! memory, and misreads `\DDD` and quotes inside parentheses.

/// One record or directive, which parentheses may spread over several lines.
#[derive(Debug, Default)]
pub(super) struct Entry {
    pub line: usize,
    /// An entry that begins with a blank belongs to the name before it.
    pub has_owner: bool,
    pub words: Vec<Word>,
}

#[derive(Debug, Default)]
pub(super) struct Word {
    /// With its escapes, but without the quotes around it.
    pub text: String,
    pub is_quoted: bool,
}

#[derive(Default)]
pub(super) struct Splitter {
    entry: Entry,
    open_parentheses: usize,
}

impl Splitter {
    /// Returns the entry that this line completes, if any.
    pub fn feed(&mut self, number: usize, line: &str) -> Result<Option<Entry>, &'static str> {
        if self.open_parentheses == 0 {
            self.entry.line = number;
            self.entry.has_owner = !line.starts_with(char::is_whitespace);
        }
        let mut word: Option<Word> = None;
        let mut in_quotes = false;
        let mut characters = line.chars();
        while let Some(character) = characters.next() {
            let ends_word = match character {
                '\\' => {
                    let text = &mut word.get_or_insert_default().text;
                    text.extend([character].into_iter().chain(characters.next()));
                    false
                }
                '"' => {
                    in_quotes = !in_quotes;
                    let word = word.get_or_insert_default();
                    word.is_quoted |= word.text.is_empty();
                    // In `alpn="h2"` the quotes are part of the word.
                    word.text.extend((!word.is_quoted).then_some('"'));
                    word.is_quoted && !in_quotes
                }
                ';' if !in_quotes => break,
                '(' if !in_quotes => {
                    self.open_parentheses += 1;
                    true
                }
                ')' if !in_quotes => {
                    let fewer = self.open_parentheses.checked_sub(1);
                    self.open_parentheses = fewer.ok_or("`)` closes nothing; remove it")?;
                    true
                }
                blank if blank.is_whitespace() && !in_quotes => true,
                other => {
                    word.get_or_insert_default().text.push(other);
                    false
                }
            };
            self.entry.words.extend(word.take_if(|_| ends_word));
        }
        if in_quotes {
            return Err("a quote is never closed; add `\"` before the end of the line");
        }
        self.entry.words.extend(word);
        let is_complete = self.open_parentheses == 0 && !self.entry.words.is_empty();
        Ok(is_complete.then(|| std::mem::take(&mut self.entry)))
    }

    /// The first line of an entry whose `(` is still open.
    pub fn unfinished_line(&self) -> Option<usize> {
        (self.open_parentheses > 0).then_some(self.entry.line)
    }
}
