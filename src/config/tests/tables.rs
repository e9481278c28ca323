//! A table has the spellings, the relative paths and the errors of the flat keys.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::declare::{Heading, Key, Topic, topic};
use crate::config::layers::file;
use crate::config::{FilePath, ForwardPolicy, Period};

topic! {
    /// Stands for any topic that has tables.
    pub struct Example under Heading::General {
        /// The tables
        rule: Vec<Rule> = Key::tables();
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Rule {
    max_count: u8,
    #[serde(default)]
    files: Vec<FilePath>,
    #[serde(default)]
    is_on: bool,
    policy: Option<ForwardPolicy>,
    time: Option<Period>,
}

fn read(folder: &Path, text: &str) -> Result<Vec<Rule>, String> {
    let path = folder.join("rollcall.toml");
    std::fs::write(&path, text).unwrap();
    let layer = file::read(&path, &Example::settings()).map_err(|error| error.to_string())?;
    Ok(Example::read(&layer).unwrap().rule)
}

#[test]
fn a_table_takes_every_spelling() {
    let folder = tempfile::tempdir().unwrap();
    let keys = "Max_Count = '3'\nfiles = 'f'\nis-on = 'yes'\npolicy = 'RANDOM'\ntime = 2";
    let want = Rule {
        max_count: 3,
        files: vec![FilePath(folder.path().join("f"))],
        is_on: true,
        policy: Some(ForwardPolicy::Random),
        time: "2s".parse().ok(),
    };

    for header in ["[[rule]]", "[rule]"] {
        let rules = read(folder.path(), &format!("{header}\n{keys}")).unwrap();
        assert_eq!(rules, std::slice::from_ref(&want));
    }
}

#[test]
fn a_fault_in_a_table_has_its_line_and_key() {
    let folder = tempfile::tempdir().unwrap();
    for (second_table, want) in [
        (
            "tiem = 1",
            ":4: rule: unknown key \"tiem\"; did you mean `time`?",
        ),
        (
            "time = 'soon'",
            ":4: rule.time: \"soon\" is not valid: write a time",
        ),
        (
            "files = [\n'a',\n1.5]",
            ":6: rule.files: found a value of type float",
        ),
        ("time = 1\nTime = 2", ":5: rule: `time` is set twice"),
        ("time = 1", ":3: rule: `max-count` is missing"),
    ] {
        let text = format!("[[rule]]\nmax-count = 1\n[[rule]]\n{second_table}");
        let error = read(folder.path(), &text).unwrap_err();
        assert!(error.contains(want), "{second_table}: {error}");
    }

    let error = read(folder.path(), "rule = 'a'").unwrap_err();
    assert!(error.ends_with("write a table"), "{error}");
}
