//! What a reload takes, and what it leaves for a restart.

use super::loading::from_file;

/// Reloads from `old` to `new`, after which the server should run as if started with `in_force`.
#[track_caller]
fn assert_reload(old: &str, new: &str, in_force: &str, needs_restart: &[&str]) {
    let settings = |lines: &str| from_file(&format!("forward = '::1'\n{lines}"));
    let running = settings(old);

    let reload = running.reloadable.updated(&running.startup, settings(new));
    assert_eq!(reload.reloadable, settings(in_force).reloadable);
    assert_eq!(reload.needs_restart, needs_restart);
}

#[test]
fn start_up_keys_wait_and_the_rest_is_taken() {
    let new = "block = 'a'\nworkers = 2\nttl = 9\ncache-size = 0";
    assert_reload("", new, "block = 'a'\ncache-size = 0", &["ttl", "workers"]);
}

#[test]
fn another_spelling_of_the_same_value_is_no_change() {
    let new = "ttl = 5\nmdns-grace = 60";
    assert_reload("mdns-grace = '1m'", new, "", &[]);
}

#[test]
fn transfers_can_be_widened_but_not_turned_on_or_off() {
    let one = "transfer-allow = '::1'";
    let two = "transfer-allow = ['::1', '::2']";
    assert_reload(one, two, two, &[]);
    assert_reload("", one, "", &["transfer-allow"]);
    assert_reload(one, "", one, &["transfer-allow"]);
}

#[test]
fn a_change_that_needs_a_waiting_one_waits_too() {
    let new = "zone = 'a'\nfallthrough = 'a'";
    assert_reload("", new, "", &["fallthrough", "zone"]);
}
