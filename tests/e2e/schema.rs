//! `rollcall schema`, tried with Helm's validator against what `rollcall` itself accepts.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::rollcall;
use crate::support::process::{run, tool};

#[test]
#[ignore = "needs helm: use tests/run"]
fn the_schema_accepts_the_configs_that_people_write() {
    let chart = Chart::with_schema();

    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("config");
    let shipped = crate::support::sources::files_under(&folder, "toml");
    assert!(!shipped.is_empty());
    for path in shipped {
        let config = fs::read_to_string(path).unwrap();
        assert_eq!(chart.validate(&config), Ok(()), "{config}");
    }

    for lines in [
        "Log_Queries = 'YES'\nwatch-ingress = 0\nudp-pairs = true",
        "ttl = '30'\nworkers = 256\ntcp-max-connections = 4294967295",
        "cache-stale = 60\nmdns-grace = '1h 30m'\ncache-size = '2Mi'",
        "pods = 'Verified'\nforward-protocol = 'prefer-udp'",
        "listen = ':53'\nadmin-listen = ['[::1]:9153', '127.0.0.1:1,:2']",
        "block = 'a.test,b.test'\nnamespace = [7, 'shop']\nblock-type = []",
        "stub-domain = 'a.test=127.0.0.1,::1'\nwatch-namespace = ''",
        "[[route]]\nSuffix = 'a.test'\nforward = '::1'\nCache_Max_TTL = 5",
    ] {
        let config = with_something_to_serve(lines);
        assert!(loads(&config), "{config}");
        assert_eq!(chart.validate(&config), Ok(()), "{config}");
    }
}

#[test]
#[ignore = "needs helm: use tests/run"]
fn the_schema_refuses_typos_and_names_the_key() {
    let chart = Chart::with_schema();

    for (lines, key) in [
        ("listne = ':53'", "listne"),
        ("config = 'other.toml'", "config"),
        ("verbose = true", "verbose"),
        ("listen = []", "listen"),
        ("listen = 53", "listen"),
        ("listen = '127.0.0.1'", "listen"),
        ("ttl = -1", "ttl"),
        ("ttl = 'long'", "ttl"),
        ("TTL = [1]", "TTL"),
        ("max-udp-size = 9000", "max-udp-size"),
        ("pods = 'on'", "pods"),
        ("log-queries = 'maybe'", "log-queries"),
        ("log-queries = 2", "log-queries"),
        ("cache-stale = 'soon'", "cache-stale"),
        ("cache-size = '8 MB/s'", "cache-size"),
        ("stub-domain = ['a.test']", "stub-domain"),
        ("[[route]]\nblock = 'a.test'", "suffix"),
        ("[[route]]\nsuffix = 'a.test'\nfroward = '::1'", "route"),
    ] {
        let config = with_something_to_serve(lines);
        assert!(!loads(&config), "{config}");
        let error = chart.validate(&config).expect_err(&config);
        assert!(error.contains(key), "{config}: {error}");
    }
}

#[test]
#[ignore = "needs helm: use tests/run"]
fn each_default_in_the_schema_is_a_valid_value() {
    let schema = schema();
    let mut lines = String::new();
    for (key, property) in schema["properties"].as_object().unwrap() {
        assert!(property["description"].is_string(), "{key}");
        if let Some(default) = property.get("default") {
            lines += &format!("{key} = {default}\n");
        }
    }
    assert!(lines.contains("ttl = 5\n"), "{lines}");

    let config = with_something_to_serve(&lines);
    assert!(loads(&config), "{config}");
    assert_eq!(Chart::with_schema().validate(&config), Ok(()));
}

/// An empty chart whose value `config` must fit the schema.
struct Chart {
    folder: TempDir,
}

impl Chart {
    fn with_schema() -> Self {
        let mut config = schema();
        let draft = config.as_object_mut().unwrap().remove("$schema").unwrap();
        let values_schema = json!({ "$schema": draft, "properties": { "config": config } });

        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
        write("Chart.yaml", "apiVersion: v2\nname: empty\nversion: 1.0.0");
        write("values.schema.json", &values_schema.to_string());
        Self { folder }
    }

    /// Gives Helm the TOML text `config` as values, and returns its complaint.
    fn validate(&self, config: &str) -> Result<(), String> {
        let config: toml::Table = config.parse().unwrap();
        let values = json!({ "config": config }).to_string();
        fs::write(self.folder.path().join("values.yaml"), values).unwrap();

        let mut helm = tool("helm");
        let output = helm.arg("template").arg(self.folder.path()).output();
        let output = output.unwrap();
        if output.status.success() {
            return Ok(());
        }
        Err(String::from_utf8_lossy(&output.stderr).into_owned())
    }
}

fn schema() -> Value {
    serde_json::from_str(&run(&mut rollcall(&["schema"]))).unwrap()
}

fn with_something_to_serve(lines: &str) -> String {
    format!("zone = 'own.test'\n{lines}")
}

/// Whether rollcall takes `config`. `check` would go on to try the upstreams in it, so this gives
/// two sources of names: that conflict is reported only once every value has been read.
fn loads(config: &str) -> bool {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, config).unwrap();

    let mut check = rollcall(&["check", "--in-cluster", "--manifests=unused", "--config"]);
    let output = check.arg(file.path()).output().unwrap();
    String::from_utf8_lossy(&output.stderr).contains("both say where cluster names come from")
}
