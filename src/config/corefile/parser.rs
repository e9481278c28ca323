//! Reads a Corefile into server blocks and their directives.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::files::text::{self, FileError};

/// A line of words, with the lines of its block. A server block is one too.
#[derive(Clone, Debug)]
pub struct Directive {
    pub file: Rc<Path>,
    pub line: usize,
    /// Never empty.
    pub words: Vec<String>,
    pub block: Vec<Directive>,
}

impl Directive {
    pub fn words(&self) -> Vec<&str> {
        self.words.iter().map(String::as_str).collect()
    }

    fn error(&self, message: &str) -> FileError {
        FileError::at(&self.file, self.line, message)
    }
}

/// Imports are replaced by what they name. One that names nothing stays.
pub fn read(path: &Path) -> Result<Vec<Directive>, FileError> {
    let mut reader = Reader {
        snippets: BTreeMap::new(),
        imports_left: MAX_IMPORTS,
    };
    let mut blocks = reader.expand(parse(path)?, 0)?;
    // A lone server block needs no braces.
    let is_bare = |first: &Directive| first.block.is_empty() && first.words[0] != "import";
    if blocks.first().is_some_and(is_bare) {
        blocks[0].block = blocks.split_off(1);
    }
    Ok(blocks)
}

struct Reader {
    snippets: BTreeMap<String, Vec<Directive>>,
    imports_left: usize,
}

impl Reader {
    fn expand(
        &mut self,
        directives: Vec<Directive>,
        depth: usize,
    ) -> Result<Vec<Directive>, FileError> {
        let mut expanded = Vec::new();
        for mut directive in directives {
            if depth > MAX_DEPTH {
                return Err(
                    directive.error("imports go round in a circle, or too deep; remove one")
                );
            }
            match directive.words()[..] {
                [name] if name.starts_with('(') && name.ends_with(')') => {
                    self.snippets
                        .insert(name.trim_matches(['(', ')']).to_owned(), directive.block);
                }
                ["import", what] => match self.import(&directive, what)? {
                    Some(imported) => expanded.extend(self.expand(imported, depth + 1)?),
                    None => expanded.push(directive),
                },
                _ => {
                    directive.block = self.expand(directive.block, depth + 1)?;
                    expanded.push(directive);
                }
            }
        }
        Ok(expanded)
    }

    fn import(
        &mut self,
        directive: &Directive,
        what: &str,
    ) -> Result<Option<Vec<Directive>>, FileError> {
        self.imports_left = (self.imports_left.checked_sub(1))
            .ok_or_else(|| directive.error("there are too many imports; join some of the files"))?;
        if let Some(snippet) = self.snippets.get(what) {
            return Ok(Some(snippet.clone()));
        }
        let files = matching(&directive.file.with_file_name("").join(what));
        let parsed: Vec<Vec<Directive>> = files
            .iter()
            .map(|file| parse(file))
            .collect::<Result<_, _>>()?;
        Ok((!files.is_empty()).then(|| parsed.concat()))
    }
}

/// As in CoreDNS, the last part of the path may hold one `*`.
fn matching(pattern: &Path) -> Vec<PathBuf> {
    let name = pattern.file_name().unwrap_or_default().to_string_lossy();
    let Some((start, end)) = name.split_once('*') else {
        return Vec::from_iter(pattern.is_file().then(|| pattern.to_owned()));
    };
    let entries = std::fs::read_dir(pattern.with_file_name("."))
        .into_iter()
        .flatten()
        .flatten();
    let fits = |name: &str| {
        name.strip_prefix(start)
            .is_some_and(|rest| rest.ends_with(end))
            && !name.starts_with('.')
    };
    let paths = entries.filter(|entry| fits(&entry.file_name().to_string_lossy()));
    let mut paths = Vec::from_iter(paths.map(|entry| pattern.with_file_name(entry.file_name())));
    paths.retain(|path| path.is_file());
    paths.sort();
    paths
}

#[derive(PartialEq)]
enum Token {
    Word(String),
    Open,
    Close,
    EndOfLine,
}

fn parse(path: &Path) -> Result<Vec<Directive>, FileError> {
    let text = text::read(path, text::MAX_CONFIG_MIB)?
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    let mut tokens =
        tokens(&text).map_err(|line| FileError::at(path, line, "this quote is never closed"))?;
    block(&mut tokens, &path.into(), &mut Vec::new())
}

/// `open` has the line of each brace that is still open.
fn block(
    tokens: &mut VecDeque<(usize, Token)>,
    file: &Rc<Path>,
    open: &mut Vec<usize>,
) -> Result<Vec<Directive>, FileError> {
    let (mut directives, mut is_in_line) = (Vec::<Directive>::new(), false);
    while let Some((line, token)) = tokens.pop_front() {
        let fail = |message: &str| Err(FileError::at(file, line, message));
        match (token, directives.last_mut()) {
            (Token::Word(word), Some(last)) if is_in_line => last.words.push(word),
            (Token::Word(word), _) => {
                let (file, words, block) = (Rc::clone(file), vec![word], Vec::new());
                directives.push(Directive {
                    file,
                    line,
                    words,
                    block,
                });
                is_in_line = true;
            }
            // A comma carries the zones of a server block on to the next line.
            (Token::EndOfLine, last) => {
                is_in_line &= last.is_some_and(|d| d.words.last().is_some_and(|w| w.ends_with(',')))
            }
            (Token::Open, Some(last)) if open.len() < MAX_DEPTH => {
                open.push(line);
                last.block.extend(block(tokens, file, open)?);
                is_in_line = false;
            }
            (Token::Open, _) => {
                return fail("this `{` follows no directive, or nests too deep; remove it");
            }
            (Token::Close, _) if open.pop().is_some() => return Ok(directives),
            (Token::Close, _) => return fail("this `}` closes nothing; remove it"),
        }
    }
    match open.last() {
        Some(&line) => Err(FileError::at(
            file,
            line,
            "this `{` is never closed; add a `}`",
        )),
        None => Ok(directives),
    }
}

/// Fails with the line of a quote that is not closed.
fn tokens(text: &str) -> Result<VecDeque<(usize, Token)>, usize> {
    let (mut tokens, mut line, mut characters) = (VecDeque::new(), 1, text.chars().peekable());
    while let Some(first) = characters.next() {
        let (start, mut word) = (line, String::new());
        let token = match first {
            '\n' => {
                line += 1;
                Token::EndOfLine
            }
            '#' => {
                while characters.next_if(|c| *c != '\n').is_some() {}
                continue;
            }
            '"' => loop {
                match characters.next().ok_or(start)? {
                    '"' => break Token::Word(word),
                    '\\' => word.push(characters.next_if_eq(&'"').unwrap_or('\\')),
                    other => {
                        line += usize::from(other == '\n');
                        word.push(other);
                    }
                }
            },
            _ if first.is_whitespace() || first == '\u{FEFF}' => continue,
            _ => {
                word.push(first);
                word.extend(std::iter::from_fn(|| {
                    characters.next_if(|c| !c.is_whitespace() && *c != '#')
                }));
                match word.as_str() {
                    "{" => Token::Open,
                    "}" => Token::Close,
                    _ => Token::Word(word),
                }
            }
        };
        tokens.push_back((start, token));
    }
    Ok(tokens)
}

const MAX_DEPTH: usize = 16;
const MAX_IMPORTS: usize = 256;
