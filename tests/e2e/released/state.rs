//! Each build starts from the state that the other has saved, with the API server away.

use std::path::Path;

use nix::sys::signal::Signal;

use super::answers::Answers;
use super::builds::{Build, Builds};
use super::world::{self, ANSWERING_FLAGS, NAMING_FLAGS, Stage};
use crate::support::control_plane::ControlPlane;
use crate::support::server::Rollcall;

#[test]
#[ignore = "builds the last release, and needs etcd and kube-apiserver: use tests/run"]
fn an_upgrade_and_a_rollback_both_find_the_latest_names() {
    let Some(builds) = Builds::get() else { return };
    let mut plane = ControlPlane::start();
    let folder = plane.folder().to_owned();
    let _upstream = world::set_up(&folder, &builds.released);
    let kubeconfig = plane.kubeconfig_flag("admin");
    let watching = [&[kubeconfig.as_str()][..], &NAMING_FLAGS].concat();
    let following = ["--follow=127.0.0.1", "--feed-secret-file=secret"];

    // Each folder is used by one build, then the other, and then the first again.
    let mut machines = Vec::new();
    for [first, second] in builds.both_orders() {
        for (role, flags) in [("watcher", &watching[..]), ("follower", &following)] {
            machines.push(Machine {
                first,
                second,
                flags,
                folder: &folder,
                state_dir: format!("{role}-{}-{}", first.name, second.name),
            });
        }
    }

    // A new reference for each stage has listed all of it by the time that it is ready.
    let start_reference = || {
        let feeding = ["--feed-listen=127.0.0.1:9154", "--feed-secret-file=secret"];
        let flags = [&watching[..], &feeding, &ANSWERING_FLAGS].concat();
        builds.released.serve(&folder, &flags)
    };

    Stage::First.apply(&plane.api());
    let reference = start_reference();
    let first_answers = Answers::of(&reference, &Answers::default());
    for machine in &machines {
        machine.serve_and_stop(machine.first, &first_answers);
    }
    drop(reference);

    plane.kill_api_server();
    for machine in &machines {
        machine.serve_and_stop(machine.second, &first_answers);
    }

    plane.start_api_server();
    Stage::Second.apply(&plane.api());
    let reference = start_reference();
    reference.wait_for_answer(world::MARK, Stage::Second.marked_address());
    let second_answers = Answers::of(&reference, &first_answers);
    for machine in &machines {
        machine.serve_and_stop(machine.second, &second_answers);
    }
    drop(reference);

    // The names must be those that the other build saved last, and not this build's own.
    plane.kill_api_server();
    for machine in &machines {
        machine.serve_and_stop(machine.first, &second_answers);
    }
}

/// A state folder, and the server that uses it.
struct Machine<'a> {
    first: &'a Build,
    second: &'a Build,
    flags: &'a [&'a str],
    folder: &'a Path,
    state_dir: String,
}

impl Machine<'_> {
    fn serve_and_stop(&self, build: &Build, answers: &Answers) {
        let flags = [
            self.flags,
            &ANSWERING_FLAGS,
            &["--state-dir", &self.state_dir],
        ]
        .concat();
        let server = build.serve(self.folder, &flags);
        answers.wait_for(&server, &format!("{} on {}", build.name, self.state_dir));
        stop(server);
    }
}

/// Stops a server in the way that makes it save its state.
pub fn stop(mut server: Rollcall) {
    server.process.signal(Signal::SIGTERM);
    assert!(server.process.exit_status().success());

    let log = server.process.log();
    assert!(!log.contains("set aside"), "{log}");
}
