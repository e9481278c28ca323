//! The manual names every flag and metric, and its links lead somewhere.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::DEMO;
use crate::support::process::run;
use crate::support::server::Rollcall;
use crate::support::sources::{files_under, project_path, read_project_file};

#[test]
fn every_flag_is_in_the_manual() {
    let manual = read_project_file("docs/reference/configuration.md");
    let help = run(&mut Rollcall::command(&["--help"]));
    let flags: Vec<&str> = help
        .lines()
        .filter_map(|line| line.trim().strip_prefix("--"))
        .filter_map(|rest| rest.split([' ', '[']).next())
        .collect();
    assert!(flags.contains(&"listen"));

    for flag in flags {
        let has_row = |end: char| manual.contains(&format!("| `--{flag}{end}"));
        assert!(has_row(' ') || has_row('`'), "--{flag}");
    }
}

#[test]
fn every_metric_is_in_the_manual() {
    let manual = read_project_file("docs/reference/monitoring.md");
    let (_, metrics) = Rollcall::start(&[DEMO]).get("/metrics");
    let families: Vec<&str> = metrics
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE rollcall_"))
        .collect();
    assert!(families.contains(&"ready gauge"));

    for family in families {
        let (name, kind) = family.split_once(' ').unwrap();
        let suffix = if kind == "counter" { "_total" } else { "" };
        assert!(manual.contains(&format!("| `{name}{suffix}`")), "{name}");
    }
}

#[test]
fn every_link_and_anchor_in_the_manual_resolves() {
    let mut pages = files_under(&project_path("docs"), "md");
    pages.push(project_path("README.md"));

    let mut broken = Vec::new();
    for page in pages {
        for link in broken_links(&page) {
            broken.push(format!("{}: {link}", page.display()));
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn a_link_to_a_missing_page_or_heading_is_found() {
    let folder = tempfile::tempdir().unwrap();
    let other = "# CoreDNS's `names`, too\n## Twice\n## Twice\n```sh\n# A comment\n```\n";
    fs::write(folder.path().join("other.md"), other).unwrap();

    let page = folder.path().join("page.md");
    let text = "# Top
        [a](#top) [b](other.md#corednss-names-too) [c](other.md#twice-1) [d](.)
        [e](https://example.com/) `[f](code)`
        [g](gone.md) [h](#bottom) [on two
        lines](other.md#a-comment)";
    fs::write(&page, text).unwrap();

    let want = ["gone.md", "#bottom", "other.md#a-comment"];
    assert_eq!(broken_links(&page), want);
}

/// The targets of a page's links that name a file or a heading which does not exist.
fn broken_links(page: &Path) -> Vec<String> {
    let prose = without_code_blocks(page);
    let outside_code_spans: String = prose.split('`').step_by(2).collect();

    outside_code_spans
        .split("](")
        .skip(1)
        .filter_map(|rest| rest.split(')').next())
        .filter(|target| !target.contains("://") && !resolves(page, target))
        .map(str::to_owned)
        .collect()
}

fn resolves(page: &Path, target: &str) -> bool {
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let path = if file.is_empty() {
        page.to_owned()
    } else {
        page.parent().unwrap().join(file)
    };
    path.exists() && (anchor.is_empty() || anchors(&path).iter().any(|known| known == anchor))
}

/// The anchors that GitHub gives a page's headings. It numbers those that repeat.
fn anchors(page: &Path) -> Vec<String> {
    let mut times_seen = BTreeMap::new();
    let mut anchors = Vec::new();

    for line in without_code_blocks(page).lines() {
        if !line.starts_with('#') {
            continue;
        }
        let anchor = anchor_of(line.trim_start_matches('#').trim());
        let earlier = times_seen.entry(anchor.clone()).or_insert(0);
        anchors.push(match *earlier {
            0 => anchor,
            count => format!("{anchor}-{count}"),
        });
        *earlier += 1;
    }
    anchors
}

fn anchor_of(heading: &str) -> String {
    // Of a link in a heading, only the text counts.
    let mut text = heading.to_lowercase();
    while let Some((before, rest)) = text.split_once("](") {
        let (_target, after) = rest.split_once(')').unwrap();
        text = format!("{before}{after}");
    }

    text.retain(|c| c.is_alphanumeric() || [' ', '-', '_'].contains(&c));
    text.replace(' ', "-")
}

fn without_code_blocks(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").step_by(2).collect()
}
