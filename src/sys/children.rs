//! Starts, signals and reaps child processes, as the first process of a container must.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

use rustix::process::{self, Pid, Signal, WaitOptions};

/// Starts `command` as the leader of a new process group. The orphans of that group
/// become children of this process, so that [`reap`] sees them end.
pub fn spawn_group(command: &mut Command) -> io::Result<Child> {
    let _ = process::set_child_subreaper(Some(process::getpid()));
    command.process_group(0).spawn()
}

/// Whether this is process 1, as the first process of a container is.
pub fn is_init() -> bool {
    process::getpid().is_init()
}

/// Sends the signal `number` to each of the process groups. Process 1 signals every
/// other process instead, which also reaches daemons that have left their group.
pub fn signal_groups(groups: &[u32], number: i32) {
    /// kill(2) takes this group to mean every process but the first.
    const EVERY_PROCESS: &[u32] = &[1];

    let Some(signal) = Signal::from_named_raw(number) else {
        return;
    };
    let groups = if is_init() { EVERY_PROCESS } else { groups };
    for group in groups.iter().filter_map(|id| pid(*id)) {
        let _ = process::kill_process_group(group, signal);
    }
}

/// Kills every member of the process group `id`.
pub fn kill_group(id: u32) {
    if let Some(group) = pid(id) {
        let _ = process::kill_process_group(group, Signal::KILL);
    }
}

/// Whether the process group `id` still has a member.
pub fn has_group(id: u32) -> bool {
    pid(id).is_some_and(|group| process::test_kill_process_group(group).is_ok())
}

/// Passes the id and status of each child that has ended to `handle_exit`, without
/// waiting. Returns whether any child is still running.
pub fn reap(mut handle_exit: impl FnMut(u32, ExitStatus)) -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some((id, status))) => {
                let status = ExitStatus::from_raw(status.as_raw());
                handle_exit(id.as_raw_pid() as u32, status);
            }
            Ok(None) => return true,
            // With no child left, wait(2) fails.
            Err(_) => return false,
        }
    }
}

fn pid(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok()?)
}
