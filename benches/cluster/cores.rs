//! Keeps the server on one core, and all that loads it on another.

use std::fs;
use std::sync::LazyLock;

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

/// Where something runs, among the first two cores that this process may use.
#[derive(Clone, Copy)]
pub enum Core {
    Server,
    Clients,
    Both,
}

impl Core {
    /// Moves every thread of a process to this core.
    pub fn confine(self, process: u32) {
        for thread in fs::read_dir(format!("/proc/{process}/task")).unwrap() {
            let name = thread.unwrap().file_name();
            let id = Pid::from_raw(name.to_str().unwrap().parse().unwrap());
            sched_setaffinity(id, &self.set()).unwrap();
        }
    }

    fn set(self) -> CpuSet {
        // Read once, before any thread has been confined.
        static ALLOWED: LazyLock<Vec<usize>> = LazyLock::new(|| {
            let allowed = sched_getaffinity(Pid::this()).unwrap();
            (0..CpuSet::count())
                .filter(|&cpu| allowed.is_set(cpu).unwrap())
                .collect()
        });
        let places = match self {
            Self::Server => 0..1,
            Self::Clients => 1..2,
            Self::Both => 0..2,
        };

        let mut set = CpuSet::new();
        for &cpu in ALLOWED.get(places).expect("two cores are needed") {
            set.set(cpu).unwrap();
        }
        set
    }
}

/// Runs `work` on one core. What it starts stays there.
pub fn on_core<T>(core: Core, work: impl FnOnce() -> T) -> T {
    let this_thread = Pid::from_raw(0);
    let before = sched_getaffinity(this_thread).unwrap();

    sched_setaffinity(this_thread, &core.set()).unwrap();
    let outcome = work();
    sched_setaffinity(this_thread, &before).unwrap();
    outcome
}
