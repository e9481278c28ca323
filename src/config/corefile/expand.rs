//! Reads a Corefile into server blocks, with each `import` replaced by what it names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::directive::Directive;
use super::error::CorefileError;
use super::parser::{MAX_DEPTH, parse};
use crate::files::text::FileError;

/// Snippets that import each other twice over would otherwise grow without bound.
const MAX_IMPORTS: usize = 256;

/// The server blocks of the Corefile at `path`. An `import` that names nothing stays in place.
pub fn read_server_blocks(path: &Path) -> Result<Vec<Directive>, FileError> {
    let mut blocks = Expander::default().expand(parse(path)?, 0)?;

    // A lone server block needs no braces: its plugins then follow it at the top level.
    let has_no_braces = |first: &Directive| first.block.is_empty() && first.name() != "import";
    if blocks.first().is_some_and(has_no_braces) {
        blocks[0].block = blocks.split_off(1);
    }
    Ok(blocks)
}

#[derive(Default)]
struct Expander {
    /// The blocks that were defined as `(name) { ... }`, by name.
    snippets: BTreeMap<String, Vec<Directive>>,
    import_count: usize,
}

impl Expander {
    /// `depth` counts the blocks and the imports around `directives`.
    fn expand(
        &mut self,
        directives: Vec<Directive>,
        depth: usize,
    ) -> Result<Vec<Directive>, FileError> {
        let mut expanded = Vec::new();
        for mut directive in directives {
            if depth > MAX_DEPTH {
                return Err(directive.fault(CorefileError::ImportsTooDeep));
            }

            match directive.words()[..] {
                [name] if name.starts_with('(') && name.ends_with(')') => {
                    let name = name.trim_matches(['(', ')']).to_owned();
                    self.snippets.insert(name, directive.block);
                }
                ["import", target] => match self.import(&directive, target)? {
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

    /// The directives of the snippet or the files that `target` names, if there are any such.
    fn import(
        &mut self,
        directive: &Directive,
        target: &str,
    ) -> Result<Option<Vec<Directive>>, FileError> {
        self.import_count += 1;
        if self.import_count > MAX_IMPORTS {
            return Err(directive.fault(CorefileError::TooManyImports));
        }
        if let Some(snippet) = self.snippets.get(target) {
            return Ok(Some(snippet.clone()));
        }

        let folder = directive.file.with_file_name("");
        let files = matching_files(&folder.join(target));
        if files.is_empty() {
            return Ok(None);
        }

        let mut directives = Vec::new();
        for file in &files {
            directives.extend(parse(file)?);
        }
        Ok(Some(directives))
    }
}

/// The files that `pattern` names, sorted. As in CoreDNS, its last part may hold one `*`.
fn matching_files(pattern: &Path) -> Vec<PathBuf> {
    let name = pattern.file_name().unwrap_or_default().to_string_lossy();
    let mut paths = match name.split_once('*') {
        Some((prefix, suffix)) => siblings_named(pattern, prefix, suffix),
        None => vec![pattern.to_owned()],
    };
    paths.retain(|path| path.is_file());
    paths.sort();
    paths
}

/// The paths beside `pattern` whose names have this prefix and suffix, and are not hidden.
fn siblings_named(pattern: &Path, prefix: &str, suffix: &str) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(pattern.with_file_name(".")) else {
        return Vec::new();
    };
    let matches = |name: &str| {
        let rest = name.strip_prefix(prefix);
        rest.is_some_and(|rest| rest.ends_with(suffix)) && !name.starts_with('.')
    };

    entries
        .flatten()
        .map(|entry| entry.file_name())
        .filter(|name| matches(&name.to_string_lossy()))
        .map(|name| pattern.with_file_name(name))
        .collect()
}
