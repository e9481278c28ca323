//! Runs the commands, passes signals on to them, and reaps whatever they leave.

use std::cell::RefCell;
use std::io::{self, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use crate::sys::children as sys;

#[derive(Default)]
pub struct Children {
    /// Each command leads a process group, which may outlive it.
    groups: RefCell<Vec<u32>>,
    running: RefCell<Option<(u32, oneshot::Sender<ExitStatus>)>>,
}

pub struct Signals(BoxStream<'static, SignalKind>);

impl Signals {
    pub fn new() -> io::Result<Self> {
        let mut streams = Vec::new();
        for kind in [SignalKind::child()]
            .iter()
            .chain(&ENDING)
            .chain(&PASSED_ON)
            .copied()
        {
            let mut signal = signal(kind)?;
            streams.push(stream::poll_fn(move |cx| signal.poll_recv(cx)).map(move |()| kind));
        }
        Ok(Self(stream::select_all(streams).boxed()))
    }
}

impl Children {
    /// Needs [`Self::supervise`] beside it, which is where exits are seen.
    pub async fn run(&self, command: &mut Command, input: String) -> io::Result<ExitStatus> {
        let mut child = sys::spawn_group(command.stdin(Stdio::piped()))?;
        if let Some(mut stdin) = child.stdin.take() {
            // A command is free to leave its input unread.
            std::thread::Builder::new().spawn(move || stdin.write_all(input.as_bytes()))?;
        }
        let (report, status) = oneshot::channel();
        self.groups.borrow_mut().push(child.id());
        self.running.replace(Some((child.id(), report)));
        status.await.map_err(io::Error::other)
    }

    /// Returns the first signal that asks for an end, once it has been passed on.
    pub async fn supervise(&self, signals: &mut Signals) -> SignalKind {
        loop {
            if let Some(ending) = self.handle_next(signals).await {
                return ending;
            }
        }
    }

    /// Gives the children time to end. Those of process 1 die with it, so it
    /// waits for as long as they need, or for a second signal.
    pub async fn wait_for_all(&self, signals: &mut Signals) {
        let limit = if sys::is_init() { Duration::MAX } else { GRACE };
        let wait = async { while self.reap() && self.handle_next(signals).await.is_none() {} };
        let _ = tokio::time::timeout(limit, wait).await;
    }

    async fn handle_next(&self, signals: &mut Signals) -> Option<SignalKind> {
        let kind = signals.0.next().await?;
        if kind == SignalKind::child() {
            self.reap();
        } else {
            sys::signal_groups(&self.groups.borrow(), kind.as_raw_value());
        }
        ENDING.contains(&kind).then_some(kind)
    }

    /// Returns whether any child is left.
    fn reap(&self) -> bool {
        let is_any_left = sys::reap(|id, status| {
            if let Some((_, report)) = self.running.borrow_mut().take_if(|(own, _)| *own == id) {
                let _ = report.send(status);
            }
        });
        // The id of a group that has ended may come to be a stranger's.
        self.groups.borrow_mut().retain(|id| sys::has_group(*id));
        is_any_left
    }
}

const ENDING: [SignalKind; 3] = [
    SignalKind::terminate(),
    SignalKind::interrupt(),
    SignalKind::quit(),
];
const PASSED_ON: [SignalKind; 3] = [
    SignalKind::hangup(),
    SignalKind::user_defined1(),
    SignalKind::user_defined2(),
];
const GRACE: Duration = Duration::from_secs(10);
