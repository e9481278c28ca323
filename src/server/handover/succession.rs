//! Decides which of the processes that share a state folder is in charge. It does no I/O.
//!
//! Two rules keep that at exactly one. Whoever listens at the handover socket is in
//! charge. And a process takes that socket only under the handover lock, straight after
//! it has looked at who is there.

/// One process's part in handovers.
#[derive(Clone, Debug)]
pub struct Succession {
    phase: Phase,
    /// Whether it stands by, and does not exit, once it has been replaced.
    stays: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// It waits until it is fit to replace the process in charge.
    Starting,
    InCharge,
    /// It has been replaced, and takes charge again if nobody else is left.
    StandingBy,
    /// It has been replaced, and is about to exit.
    Leaving,
}

/// Something that has happened to this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// It can now answer as well as the process that it watches.
    Fit,
    /// A connection to another process has ended, with no word of a takeover.
    Disconnected,
    /// Another process says that it has taken over.
    Relieved,
    /// The outcome of [`Action::Look`].
    Found(Occupant),
}

/// Who listens at the handover socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occupant {
    Nobody,
    ThisProcess,
    /// Another process, whose work this one is fit to do.
    Replaceable,
    /// Another process, which answers better than this one could.
    Better,
}

/// What the process does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Take the handover lock, and report who listens at the socket. The lock is held
    /// until the action that follows is done.
    Look,
    /// Start the work of the process in charge, listen at the socket, and relieve
    /// whoever was there.
    TakeCharge,
    /// Listen at the socket again, in place of a process that took it and then died.
    ListenAgain,
    /// Stop the work of the process in charge, and watch the one that has it now.
    StandBy,
    /// Stop that work, and exit.
    Exit,
    /// Wait for the next event.
    Wait,
}

impl Succession {
    pub fn new(phase: Phase, stays: bool) -> Self {
        Self { phase, stays }
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn handle(&mut self, event: Event) -> Action {
        use Occupant::{Better, Nobody, Replaceable};

        match (self.phase, event) {
            (Phase::Leaving, _) => Action::Wait,
            (Phase::Starting, Event::Fit) | (_, Event::Disconnected) => Action::Look,
            (Phase::Starting, Event::Found(Nobody | Replaceable))
            | (Phase::StandingBy, Event::Found(Nobody)) => {
                self.phase = Phase::InCharge;
                Action::TakeCharge
            }
            (Phase::InCharge, Event::Found(Nobody)) => Action::ListenAgain,
            // Finding another process there means that its word was lost on the way.
            (Phase::InCharge, Event::Relieved | Event::Found(Replaceable | Better)) => {
                self.resign()
            }
            _ => Action::Wait,
        }
    }

    fn resign(&mut self) -> Action {
        if self.stays {
            self.phase = Phase::StandingBy;
            Action::StandBy
        } else {
            self.phase = Phase::Leaving;
            Action::Exit
        }
    }
}
