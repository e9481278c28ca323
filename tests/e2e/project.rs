//! Holds the source to its layers, and the manual to the binary.

use std::fs;
use std::path::{Path, PathBuf};

use crate::DEMO;
use crate::support::process::run;
use crate::support::server::Rollcall;

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries
            .flat_map(|entry| sources(entry.unwrap().path()))
            .collect(),
        Err(_) => vec![path],
    }
}

#[test]
fn imports_point_down_the_layers_of_the_architecture_page() {
    let page = read("docs/development/architecture.md");
    let layer_of = |module: &str| -> Option<u8> {
        page.lines().find_map(|row| {
            let cells: Vec<&str> = row.split(" | ").collect();
            let layer = cells[0].strip_prefix("| ")?.parse().ok()?;
            cells[1].contains(&format!("`{module}`")).then_some(layer)
        })
    };
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for path in sources(root.clone()) {
        let relative = path.strip_prefix(&root).unwrap().to_str().unwrap();
        let module = relative.split(['/', '.']).next().unwrap();
        if ["lib", "main", "testing"].contains(&module) || relative.contains("tests") {
            continue;
        }
        let own = layer_of(module).unwrap_or_else(|| panic!("{module} is in no layer"));
        let source = read(&path);
        let product = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        assert!(module == "sys" || !product.contains("unsafe"), "{relative}");
        for rest in product.split("crate::").skip(1) {
            let used = rest
                .split(|c: char| !c.is_ascii_lowercase())
                .next()
                .unwrap();
            let is_below = layer_of(used).is_some_and(|layer| layer < own);
            assert!(is_below || used == module, "{relative} imports {used:?}");
        }
    }
}

#[test]
fn every_flag_and_metric_is_in_the_manual() {
    let manual = read("docs/reference/configuration.md");
    let help = run(&mut Rollcall::command(&["--help"]));
    let flags = help
        .lines()
        .filter_map(|line| line.trim().strip_prefix("--"));
    let flags: Vec<&str> = flags
        .filter_map(|rest| rest.split([' ', '[']).next())
        .collect();
    assert!(flags.contains(&"listen"));
    for flag in flags {
        let is_listed = [' ', '`']
            .iter()
            .any(|end| manual.contains(&format!("| `--{flag}{end}")));
        assert!(is_listed, "--{flag}");
    }

    let manual = read("docs/reference/monitoring.md");
    let metrics = Rollcall::start(&[DEMO]).get("/metrics").1;
    let names: Vec<&str> = metrics
        .lines()
        .filter_map(|l| l.strip_prefix("# TYPE rollcall_"))
        .collect();
    assert!(names.contains(&"ready gauge"));
    for name in names {
        let name = name.replace(" counter", "_total");
        let name = name.split(' ').next().unwrap();
        assert!(manual.contains(&format!("| `{name}`")), "{name}");
    }
}
