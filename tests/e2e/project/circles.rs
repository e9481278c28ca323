//! No files import each other in a circle.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::Path;

use super::imports::{self, Import};
use crate::support::sources::project_path;

#[test]
fn no_files_import_each_other_in_a_circle() {
    let circles = circles(&project_path("src"));
    assert!(circles.is_empty(), "\n{}", circles.join("\n"));
}

#[test]
fn a_circle_is_found_however_it_is_written() {
    let cases = [
        ("a re-export", "use crate::second::Second;", true),
        (
            "another name",
            "use crate::second::{Second as Other};",
            true,
        ),
        (
            "a module",
            "use crate::second; fn f(_: second::Second) {}",
            true,
        ),
        ("a glob", "use crate::second::*; fn f(_: Second) {}", true),
        ("a path", "fn f(_: super::second::Second) {}", true),
        (
            "a macro",
            "fn f() { vec![crate::second::Second::new()]; }",
            true,
        ),
        (
            "a function",
            "fn f() { use crate::second::{Second}; }",
            true,
        ),
        ("nothing", "", false),
        (
            "a comment",
            "/// See [`crate::second::Second`].\nfn f() {}",
            false,
        ),
        (
            "a test",
            "#[cfg(test)] mod tests { use crate::second::Second; }",
            false,
        ),
        ("a neighbour", "use crate::second::Leaf;", false),
    ];
    for (through, first, is_circle) in cases {
        let found = circles_in(&[
            ("lib.rs", "mod first; mod second;"),
            ("first.rs", &format!("pub struct First; {first}")),
            (
                "second/mod.rs",
                "mod inner; mod leaf; pub use inner::Second; pub use leaf::*;",
            ),
            ("second/inner.rs", "pub struct Second(crate::first::First);"),
            ("second/leaf.rs", "pub struct Leaf;"),
        ]);
        let circle = "first.rs uses Second of second/inner.rs uses First of first.rs";
        let want = if is_circle { vec![circle] } else { vec![] };
        assert_eq!(found, want, "through {through}");
    }
}

#[test]
fn a_parent_may_re_export_a_child_that_uses_it_but_may_not_use_that_child() {
    let circles_with = |parent: &str| {
        circles_in(&[
            (
                "lib.rs",
                &format!("mod child; pub use child::Child; {parent}"),
            ),
            ("child.rs", "pub struct Child(super::Parent);"),
        ])
    };
    assert_eq!(circles_with("struct Parent;"), [""; 0]);
    assert_eq!(
        circles_with("struct Parent(Box<Child>);"),
        ["child.rs uses Parent of lib.rs uses Child of child.rs"]
    );
}

fn circles_in(files: &[(&str, &str)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, source) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, source).unwrap();
    }
    circles(folder.path())
}

/// Describes circles of the crate in `folder`, until every file that is in one has been named.
fn circles(folder: &Path) -> Vec<String> {
    let imports = imports::of_crate(folder);
    let files: BTreeSet<&str> = imports.iter().map(|import| import.user.as_str()).collect();
    let mut named = BTreeSet::new();
    let mut circles = Vec::new();

    for file in files {
        if !named.contains(file)
            && let Some(circle) = shortest_circle(file, &imports)
        {
            let mut text = file.to_owned();
            for import in circle {
                text += &format!(" uses {} of {}", import.item, import.definer);
                named.insert(import.definer.as_str());
            }
            circles.push(text);
        }
    }
    circles
}

/// Searches breadth first for a chain of imports that leads from `start` back to it.
fn shortest_circle<'i>(start: &str, imports: &'i BTreeSet<Import>) -> Option<Vec<&'i Import>> {
    let mut reached = BTreeSet::new();
    let mut chains: VecDeque<Vec<&Import>> = VecDeque::from([Vec::new()]);

    while let Some(chain) = chains.pop_front() {
        let end = chain.last().map_or(start, |import| &import.definer);
        for import in imports.iter().filter(|import| import.user == end) {
            let longer = [&chain[..], &[import]].concat();
            if import.definer == start {
                return Some(longer);
            }
            if reached.insert(&import.definer) {
                chains.push_back(longer);
            }
        }
    }
    None
}
