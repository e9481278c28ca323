//! Finds which file of a crate uses an item of which other file.
//!
//! A name is followed through `use` declarations to the file that defines it, so
//! a `mod.rs` that only re-exports neither uses nor gives anything. Code for
//! tests is left out. A method call names no file, and so is not seen.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit::Visit;
use syn::{Item, ItemUse, UseTree, Visibility};

/// One file's use of an item that another file defines.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    pub user: String,
    pub definer: String,
    pub item: String,
}

/// All imports in the crate whose `lib.rs` is in `folder`. Files are named from there.
pub fn of_crate(folder: &Path) -> BTreeSet<Import> {
    let mut modules = Modules {
        folder: folder.to_owned(),
        by_path: BTreeMap::new(),
    };
    modules.read_file(&[], "lib.rs");

    let mut imports = BTreeSet::new();
    for (path, module) in &modules.by_path {
        for mention in &module.mentions {
            if let Some(Target::Item { file, name }) = modules.resolve(path, mention, 0)
                && file != module.file
            {
                imports.insert(Import {
                    user: module.file.clone(),
                    definer: file,
                    item: name,
                });
            }
        }
    }
    imports
}

/// A path such as `super::a::B`, as its segments.
type Segments = Vec<String>;

/// The modules of a crate, by their paths from its root.
struct Modules {
    folder: PathBuf,
    by_path: BTreeMap<Segments, Module>,
}

#[derive(Default)]
struct Module {
    file: String,
    /// The names of the items that it defines.
    items: BTreeSet<String>,
    /// What each name that a `use` brings in stands for.
    aliases: BTreeMap<String, Segments>,
    /// The paths before each `::*`.
    globs: Vec<Segments>,
    /// Every path in its code, and in each `use` that is no re-export.
    mentions: BTreeSet<Segments>,
}

/// What a path leads to.
enum Target {
    Module(Segments),
    Item { file: String, name: String },
}

impl Modules {
    fn read_file(&mut self, path: &[String], file: &str) {
        let source = fs::read_to_string(self.folder.join(file)).unwrap();
        let items = syn::parse_file(&source).unwrap().items;
        self.read_items(path, file, &items);
    }

    fn read_items(&mut self, path: &[String], file: &str, items: &[Item]) {
        let mut module = Module {
            file: file.to_owned(),
            ..Module::default()
        };
        for item in items.iter().filter(|item| !is_for_tests(item)) {
            let Item::Mod(child) = item else {
                module.add(item);
                continue;
            };
            let child_path = [path, &[child.ident.to_string()]].concat();
            match &child.content {
                Some((_braces, items)) => self.read_items(&child_path, file, items),
                None => self.read_file(&child_path, &self.file_of(&child_path)),
            }
        }
        self.by_path.insert(path.to_vec(), module);
    }

    fn file_of(&self, path: &[String]) -> String {
        let stem = path.join("/");
        let plain = format!("{stem}.rs");
        if self.folder.join(&plain).exists() {
            plain
        } else {
            format!("{stem}/mod.rs")
        }
    }

    /// Follows `path` as the module `from` writes it, as far as the first item.
    ///
    /// Gives nothing for a local variable, or a name of another crate.
    fn resolve(&self, from: &[String], path: &[String], depth: usize) -> Option<Target> {
        let mut module = from.to_vec();
        for (index, segment) in path.iter().enumerate() {
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => _ = module.pop(),
                "self" => {}
                name => {
                    let is_last = index + 1 == path.len();
                    match self.look_up(&module, name, is_last, depth)? {
                        Target::Module(inner) => module = inner,
                        item => return Some(item),
                    }
                }
            }
        }
        Some(Target::Module(module))
    }

    fn look_up(&self, path: &[String], name: &str, is_last: bool, depth: usize) -> Option<Target> {
        // Globs may lead back to where they started.
        const MAX_DEPTH: usize = 8;
        if depth > MAX_DEPTH {
            return None;
        }
        let module = &self.by_path[path];
        let child_path = [path, &[name.to_owned()]].concat();
        let is_child = self.by_path.contains_key(&child_path);

        // A function may share its name with a module, which alone can have more after it.
        if is_child && !is_last {
            return Some(Target::Module(child_path));
        }
        if module.items.contains(name) {
            return Some(Target::Item {
                file: module.file.clone(),
                name: name.to_owned(),
            });
        }
        if let Some(original) = module.aliases.get(name) {
            return self.resolve(path, original, depth + 1);
        }
        if is_child {
            return Some(Target::Module(child_path));
        }
        module.globs.iter().find_map(|glob| {
            let through_glob = [&glob[..], &[name.to_owned()]].concat();
            self.resolve(path, &through_glob, depth + 1)
        })
    }
}

impl Module {
    fn add(&mut self, item: &Item) {
        self.items.extend(name_of(item));
        self.visit_item(item);
        if !matches!(item, Item::Use(_)) {
            self.add_mentions(item.to_token_stream());
        }
    }

    fn add_use(&mut self, prefix: &[String], tree: &UseTree, is_re_export: bool) {
        let extended = |segment: &syn::Ident| [prefix, &[segment.to_string()]].concat();
        let (name, original) = match tree {
            UseTree::Path(path) => {
                return self.add_use(&extended(&path.ident), &path.tree, is_re_export);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_use(prefix, tree, is_re_export);
                }
                return;
            }
            UseTree::Glob(_) => return self.globs.push(prefix.to_vec()),
            UseTree::Name(leaf) if leaf.ident == "self" => {
                (prefix.last().unwrap().clone(), prefix.to_vec())
            }
            UseTree::Name(leaf) => (leaf.ident.to_string(), extended(&leaf.ident)),
            UseTree::Rename(leaf) => (leaf.rename.to_string(), extended(&leaf.ident)),
        };

        if !is_re_export {
            self.mentions.insert(original.clone());
        }
        self.aliases.insert(name, original);
    }

    /// Reads tokens and not syntax, so that the arguments of macros count too.
    fn add_mentions(&mut self, tokens: TokenStream) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let mut rest = &tokens[..];

        while let Some((first, after)) = rest.split_first() {
            rest = after;
            match first {
                TokenTree::Group(group) => self.add_mentions(group.stream()),
                // What follows one dot is a field or a method. Two dots make a range.
                TokenTree::Punct(dot) if dot.as_char() == '.' => {
                    let has_member = !matches!(rest.first(), None | Some(TokenTree::Group(_)));
                    if has_member {
                        rest = &rest[1..];
                    }
                }
                TokenTree::Ident(start) => {
                    let mut path = vec![start.to_string()];
                    while let [left, right, TokenTree::Ident(next), after @ ..] = rest
                        && is_colon(left, Spacing::Joint)
                        && is_colon(right, Spacing::Alone)
                    {
                        path.push(next.to_string());
                        rest = after;
                    }
                    let names_a_field = rest.first().is_some_and(|t| is_colon(t, Spacing::Alone));
                    if !names_a_field {
                        self.mentions.insert(path);
                    }
                }
                _ => {}
            }
        }
    }
}

/// The visitor reaches a `use` inside a function too, which then counts for the whole module.
impl Visit<'_> for Module {
    fn visit_item_use(&mut self, declaration: &ItemUse) {
        let is_re_export = !matches!(declaration.vis, Visibility::Inherited);
        self.add_use(&[], &declaration.tree, is_re_export);
    }
}

fn is_colon(token: &TokenTree, spacing: Spacing) -> bool {
    matches!(token, TokenTree::Punct(mark) if mark.as_char() == ':' && mark.spacing() == spacing)
}

fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Macro(item) => item.ident.as_ref()?,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

/// Whether the item has an attribute such as `#[cfg(test)]` or `#[cfg(any(test, ...))]`.
fn is_for_tests(item: &Item) -> bool {
    let is_attribute_part = |token: &TokenTree| !matches!(token, TokenTree::Ident(_));
    let tokens = item.to_token_stream().into_iter();
    tokens.take_while(is_attribute_part).any(|token| {
        let text = token.to_string().replace(' ', "");
        text == "[cfg(test)]" || text.starts_with("[cfg(any(test,")
    })
}
