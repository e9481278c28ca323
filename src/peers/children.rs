//! Runs the commands, passes signals on to them, and reaps whatever they leave.
//!
//! The finder is often a container's first process, so it has the duties of init.

use std::cell::RefCell;
use std::io::{self, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use crate::sys::children as sys;

/// The commands that have been started, and the processes that they have left behind.
#[derive(Default)]
pub struct Children {
    /// Each command leads a process group, which may outlive it.
    groups: RefCell<Vec<u32>>,
    running: RefCell<Option<RunningCommand>>,
}

/// The command whose exit [`Children::run`] is waiting for.
struct RunningCommand {
    id: u32,
    report_exit: oneshot::Sender<ExitStatus>,
}

impl Children {
    /// Runs `command` with `input` on its stdin. It needs [`Self::supervise`] to run
    /// beside it, since that is where exits are seen.
    pub async fn run(&self, command: &mut Command, input: String) -> io::Result<ExitStatus> {
        let mut child = sys::spawn_group(command.stdin(Stdio::piped()))?;
        if let Some(mut stdin) = child.stdin.take() {
            // A command is free to leave its input unread, and then this write blocks.
            std::thread::Builder::new().spawn(move || stdin.write_all(input.as_bytes()))?;
        }

        let id = child.id();
        let (report_exit, exit) = oneshot::channel();
        self.groups.borrow_mut().push(id);
        self.running
            .replace(Some(RunningCommand { id, report_exit }));
        exit.await.map_err(io::Error::other)
    }

    /// Returns the first signal that asks for an end, once it has been passed on.
    pub async fn supervise(&self, signals: &mut Signals) -> SignalKind {
        loop {
            if let Some(signal) = self.handle_next(signals).await {
                return signal;
            }
        }
    }

    /// Gives the children time to end. Those of process 1 die with it, so it
    /// waits for as long as they need, or for a second signal.
    pub async fn wait_for_all(&self, signals: &mut Signals) {
        let limit = if sys::is_init() { Duration::MAX } else { GRACE };
        let wait = async {
            while self.reap() {
                if self.handle_next(signals).await.is_some() {
                    break;
                }
            }
        };
        let _ = tokio::time::timeout(limit, wait).await;
    }

    /// Acts on the next signal, and returns it if it asks for an end.
    async fn handle_next(&self, signals: &mut Signals) -> Option<SignalKind> {
        let signal = signals.0.next().await?;
        if signal == SignalKind::child() {
            self.reap();
        } else {
            sys::signal_groups(&self.groups.borrow(), signal.as_raw_value());
        }
        STOP_SIGNALS.contains(&signal).then_some(signal)
    }

    /// Collects the children that have ended, and returns whether any is left.
    fn reap(&self) -> bool {
        let is_any_left = sys::reap(|id, status| {
            let ended = self
                .running
                .borrow_mut()
                .take_if(|command| command.id == id);
            if let Some(command) = ended {
                let _ = command.report_exit.send(status);
            }
        });
        // The id of a group that has ended may come to be a stranger's.
        self.groups.borrow_mut().retain(|id| sys::has_group(*id));
        is_any_left
    }
}

/// The signals that [`Children`] acts on, as one stream.
pub struct Signals(BoxStream<'static, SignalKind>);

impl Signals {
    /// From now on, these signals no longer have their default effect.
    pub fn new() -> io::Result<Self> {
        let mut kinds = vec![SignalKind::child()];
        kinds.extend(STOP_SIGNALS);
        kinds.extend(RELAYED_SIGNALS);

        let mut streams = Vec::new();
        for kind in kinds {
            let mut signal = signal(kind)?;
            let arrivals = stream::poll_fn(move |context| signal.poll_recv(context));
            streams.push(arrivals.map(move |()| kind));
        }
        Ok(Self(stream::select_all(streams).boxed()))
    }
}

/// These are passed on, and end the finder too.
const STOP_SIGNALS: [SignalKind; 3] = [
    SignalKind::terminate(),
    SignalKind::interrupt(),
    SignalKind::quit(),
];
/// These are only passed on.
const RELAYED_SIGNALS: [SignalKind; 3] = [
    SignalKind::hangup(),
    SignalKind::user_defined1(),
    SignalKind::user_defined2(),
];
/// How long a finder that is not process 1 waits for its children to end.
const GRACE: Duration = Duration::from_secs(10);
