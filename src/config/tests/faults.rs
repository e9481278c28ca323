//! What the user is told about settings that are wrong.

use super::loading::load;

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
        ("\nttl = 1.5", ":2: ttl: found a value of type float"),
        ("[ttl]\na = 1", ":1: ttl: found a value of type table"),
        ("config = 'other.toml'", ":1: unknown key \"config\""),
        ("mdns = 'maybe'", "is not valid: value was not a boolean"),
        (
            "zone = 'a'\nfallthrough = 'a'",
            "--fallthrough a.: it has no upstream",
        ),
        (
            "stub-domain = 'a=::1'\nfallthrough = 'b.a'",
            "that is no zone here",
        ),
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
fn a_bad_value_is_reported_even_where_a_flag_hides_it() {
    let error = load(&["--zone=a", "--ttl=1"], &[], "ttl = 'soon'").unwrap_err();
    assert!(error.contains(":1: ttl: \"soon\" is not valid"), "{error}");
}

#[test]
fn a_bad_flag_is_named_with_the_fix() {
    let error = load(&["--workers=0"], &[], "").unwrap_err();
    let want = "invalid value '0' for '--workers <N>': 0 is not in 1..=256";
    assert!(error.contains(want), "{error}");
}
