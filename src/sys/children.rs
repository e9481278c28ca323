//! Child processes, as the first process of a container has to treat them.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

use rustix::process::{self, Pid, Signal, WaitOptions};

/// Starts a process group, whose orphans become children of this process.
pub fn spawn_group(command: &mut Command) -> io::Result<Child> {
    let _ = process::set_child_subreaper(Some(process::getpid()));
    command.process_group(0).spawn()
}

pub fn is_init() -> bool {
    process::getpid().is_init()
}

/// As process 1, it also reaches the daemons that have left these groups.
pub fn signal_groups(groups: &[u32], number: i32) {
    let Some(signal) = Signal::from_named_raw(number) else {
        return;
    };
    // To kill(2), group 1 means every process but the first.
    let groups = if is_init() { &[1] } else { groups };
    for group in groups.iter().filter_map(|id| pid(*id)) {
        let _ = process::kill_process_group(group, signal);
    }
}

pub fn has_group(id: u32) -> bool {
    pid(id).is_some_and(|group| process::test_kill_process_group(group).is_ok())
}

/// Passes each child that has ended, and returns whether any is left.
pub fn reap(mut handle_exit: impl FnMut(u32, ExitStatus)) -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some((id, status))) => {
                handle_exit(
                    id.as_raw_pid() as u32,
                    ExitStatus::from_raw(status.as_raw()),
                );
            }
            outcome => return outcome.is_ok(),
        }
    }
}

fn pid(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok()?)
}
