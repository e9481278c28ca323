//! The source is laid out as the architecture page says.

use std::fs;
use std::path::Path;

use crate::support::sources::{files_under, project_path, read_project_file};

#[test]
fn every_entry_of_src_but_the_two_roots_is_a_folder() {
    let mut files = Vec::new();
    for entry in fs::read_dir(project_path("src")).unwrap() {
        let entry = entry.unwrap();
        if !entry.path().is_dir() {
            files.push(entry.file_name());
        }
    }
    files.sort();
    assert_eq!(files, ["lib.rs", "main.rs"]);
}

#[test]
fn imports_point_down_the_layers_of_the_architecture_page() {
    let page = read_project_file("docs/development/architecture.md");
    let root = project_path("src");

    for path in files_under(&root, "rs") {
        let relative = path.strip_prefix(&root).unwrap().to_str().unwrap();
        let module = relative.split(['/', '.']).next().unwrap();
        if ["lib", "main", "testing"].contains(&module) || relative.contains("tests") {
            continue;
        }
        let Some(own_layer) = layer_of(module, &page) else {
            panic!("{module} is in no layer");
        };

        let product = without_unit_tests(&path);
        assert!(module == "sys" || !product.contains("unsafe"), "{relative}");

        for rest in product.split("crate::").skip(1) {
            let mut words = rest.split(|c: char| !c.is_ascii_lowercase());
            let used = words.next().unwrap();
            let is_below = layer_of(used, &page).is_some_and(|layer| layer < own_layer);
            assert!(is_below || used == module, "{relative} imports {used:?}");
        }
    }
}

/// The number in the row of the page's table that names `module`.
fn layer_of(module: &str, page: &str) -> Option<u8> {
    page.lines().find_map(|row| {
        let mut cells = row.strip_prefix("| ")?.split(" | ");
        let layer = cells.next()?.parse().ok()?;
        let modules = cells.next()?;
        modules.contains(&format!("`{module}`")).then_some(layer)
    })
}

fn without_unit_tests(path: &Path) -> String {
    let mut source = fs::read_to_string(path).unwrap();
    if let Some(start) = source.find("#[cfg(test)]\nmod tests {") {
        source.truncate(start);
    }
    source
}
