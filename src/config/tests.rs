use std::path::{Path, PathBuf};

use clap::Args;

use super::*;

/// Loads with `file` as the config file, whose folder shows as `/etc`.
fn load(flags: &[&str], variables: &[(&str, &str)], file: &str) -> Result<Config, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rollcall.toml");
    std::fs::write(&path, file).unwrap();
    let command = with_switch_values(Flags::augment_args(clap::Command::new("serve")));
    let arguments = [&["serve", "--config", path.to_str().unwrap()], flags].concat();
    let matches = (command.try_get_matches_from(arguments)).map_err(|e| e.to_string())?;
    let variable = |name: &str| variables.iter().find(|v| v.0 == name).map(|v| v.1.into());
    let folder = folder.path().to_str().unwrap();
    let mut config = Config::load(&matches, variable);
    if let Ok(Config { flags, .. }) = &mut config {
        let zone_files = flags.zone_file.iter_mut().map(|file| &mut file.path);
        for path in flags.manifests.iter_mut().chain(zone_files) {
            *path = path.to_str().unwrap().replace(folder, "/etc").into();
        }
    }
    config.map_err(|error| error.to_string().replace(folder, "/etc"))
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let file = "in-cluster = true\nttl = 1\nzone = ['a', 'b']\nlog_queries = true";
    let variables = [
        ("ROLLCALL_TTL", "2"),
        ("ROLLCALL_ZONE", "c, d"),
        ("ROLLCALL_LOG_QUERIES", ""),
    ];
    let summary =
        |config: Config| format!("{} {:?} {}", config.ttl, config.zone, config.log_queries);
    assert_eq!(summary(load(&[], &[], file).unwrap()), "1 [a., b.] true");
    assert_eq!(
        summary(load(&[], &variables, file).unwrap()),
        "2 [c., d.] true"
    );
    let flags = ["--ttl=3", "--zone=e", "--log-queries=false"];
    assert_eq!(
        summary(load(&flags, &variables, file).unwrap()),
        "3 [e.] false"
    );
}

#[test]
fn a_higher_choice_of_cluster_replaces_a_lower_one() {
    let config = load(&["--kubeconfig=k"], &[], "manifests = 'm'").unwrap();
    assert_eq!(config.kubeconfig.as_deref(), Some(Path::new("k")));
    assert!(config.manifests.is_empty());
    let config = load(&["--in-cluster=no"], &[], "manifests = 'm'").unwrap();
    assert_eq!(config.manifests.len(), 1);
}

#[test]
fn paths_in_the_file_are_relative_to_it() {
    let file = "manifests = ['m', '/m']\nzone-file = ['z', 'corp.test=z', './a=b']";
    let config = load(&[], &[], file).unwrap();
    assert_eq!(config.manifests, ["/etc/m", "/m"].map(PathBuf::from));
    let want = ["/etc/z", "corp.test=/etc/z", "/etc/a=b"].map(|text| text.parse().unwrap());
    assert_eq!(config.zone_file, want);
    assert_eq!(config.zone_file[1].origin, "corp.test".parse().ok());
}

#[test]
fn each_fault_says_where_it_is_and_what_to_do() {
    for (file, want) in [
        (
            "\nlistne = ':53'",
            "/etc/rollcall.toml:2: unknown key \"listne\"; did you mean `listen`?",
        ),
        (
            "listen = [\n':53',\n'localhost']",
            ":3: listen: \"localhost\" is not valid: write an IP",
        ),
        (
            "pods = 'on'",
            ":1: pods: \"on\" is not valid: choose one of disabled, insecure, verified",
        ),
        (
            "ttl = [1]",
            ":1: ttl: found a value of type array; write one",
        ),
        (
            "ttl = -1",
            ":1: ttl: \"-1\" is not valid: -1 is not in 0..=2147483647",
        ),
        ("ttl = 1\nTTL = 2", "`ttl` is set twice"),
        ("\n\nttl: 5", ":3: not valid TOML"),
        (
            "in-cluster = true\nmanifests = 'm'",
            "--in-cluster and --manifests both say",
        ),
        (
            "zone = 'a'\nlisten = []",
            "--listen needs at least one value",
        ),
        (
            "forward = 'dns.example'",
            "forward: \"dns.example\" is not valid: write an IP address",
        ),
        (
            "forward = '::1'\ncache-size = '8 MB/s'",
            ":2: cache-size: \"8 MB/s\" is not valid",
        ),
        (
            "in-cluster = true\nstub-domain = 'a.cluster.local=::1'",
            "inside the cluster's zone",
        ),
        (
            "forward = '::1'\nautopath = true",
            "--autopath needs a cluster and --pods verified",
        ),
        (
            "zone = 'a'\ntransfer-notify = '::1'",
            "add --transfer-allow",
        ),
        (
            "zone = 'a'\ntls-listen = ':853'",
            "needs both --tls-cert and --tls-key",
        ),
        ("", "nothing to serve; give --kubeconfig"),
    ] {
        let error = load(&[], &[], file).unwrap_err();
        assert!(error.contains(want), "{file}: {error}");
    }
    let error = load(&[], &[("ROLLCALL_WORKERS", "0")], "").unwrap_err();
    assert!(
        error.starts_with("ROLLCALL_WORKERS: \"0\" is not valid"),
        "{error}"
    );
}

#[test]
fn kube2sky_flags_are_mapped_or_explained() {
    let flags = [
        "--kubecfg_file=k",
        "--domain=kubernetes.local.",
        "--verbose",
        "--logtostderr",
    ];
    let config = load(&flags, &[], "").unwrap();
    assert_eq!(config.flat_domain, "kubernetes.local".parse().ok());
    assert_eq!(config.kubeconfig.as_deref(), Some(Path::new("k")));
    assert_eq!(config.log_level, LogLevel::Debug);
    assert_eq!(
        load(&["--zone=a", "-v=2"], &[], "").unwrap().log_level,
        LogLevel::Info
    );
    for flag in [
        "--etcd-server=http://127.0.0.1:4001",
        "--etcd_mutation_timeout=10s",
    ] {
        assert!(
            load(&[flag], &[], "")
                .unwrap_err()
                .contains("no etcd to write to")
        );
    }
}

#[test]
fn only_a_pod_lingers_by_default() {
    let seconds = |flags: &[&str]| {
        load(flags, &[], "zone = 'a'")
            .unwrap()
            .lame_duck_time()
            .as_secs()
    };
    assert_eq!([seconds(&[]), seconds(&["--in-cluster"])], [0, 5]);
    assert_eq!(seconds(&["--in-cluster", "--shutdown-delay=1m"]), 60);
}

#[test]
fn upstreams_are_told_from_files() {
    let file = "forward = ['10.0.0.1', '[::1]:54', 'fd00::1', 'tls://10.0.0.2#dns.test', 'resolv.conf']\n\
                cache-size = '2Mi'";
    let config = load(&[], &[], file).unwrap();
    let shown = config
        .forwarding
        .forward
        .iter()
        .map(|forward| match forward {
            Forward::Upstream(address) => address.to_string(),
            Forward::File(path) => format!("absolute: {}", path.is_absolute()),
        });
    let want = [
        "10.0.0.1:53",
        "[::1]:54",
        "[fd00::1]:53",
        "tls://10.0.0.2:853",
        "absolute: true",
    ];
    assert_eq!(shown.collect::<Vec<_>>(), want);
    assert_eq!(config.forwarding.cache_size, 2 << 20);
}

#[test]
fn the_file_may_have_a_mebibyte_and_the_default_limits_stand() {
    let sized = |len: usize| {
        load(
            &[],
            &[],
            &("zone = 'a'\n".to_owned() + &"#".repeat(len - 11)),
        )
    };
    assert!(sized((1 << 20) + 1).unwrap_err().contains("limit of 1 MiB"));
    let config = sized(1 << 20).unwrap();
    assert_eq!(
        (
            config.tcp_max_connections,
            config.tcp_idle_timeout.as_secs()
        ),
        (10_000, 10)
    );
    let forwarding = &config.forwarding;
    assert_eq!(
        (forwarding.forward_max_in_flight, forwarding.cache_size),
        (1000, 8 << 20)
    );
}
