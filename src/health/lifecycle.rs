//! What the server still waits for, and whether any vital part has died.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Lifecycle(Arc<watch::Sender<State>>);

#[derive(Default)]
struct State {
    /// What is awaited, and why it is late if that is known.
    awaited: BTreeMap<String, Option<String>>,
    /// It fails `/ready`, but is no reason to wait before taking over.
    held_back: Option<&'static str>,
    faults: BTreeSet<String>,
    stopping: bool,
}

impl Lifecycle {
    /// The server is not ready until the guard drops. `what` must be unique.
    pub fn wait_for(&self, what: impl Into<String>) -> Awaited {
        let what = what.into();
        self.0.send_modify(|state| {
            state.awaited.insert(what.clone(), None);
        });
        Awaited(self.clone(), what)
    }

    /// Like [`Self::wait_for`], but [`Self::ready`] does not wait for it.
    pub fn hold_back(&self, what: &'static str) -> HeldBack {
        self.0.send_modify(|state| state.held_back = Some(what));
        HeldBack(self.clone())
    }

    /// The server is unhealthy if `task` ends. Cancelling it is no fault.
    pub fn guard<F: Future>(
        &self,
        part: &'static str,
        task: F,
    ) -> impl Future<Output = ()> + use<F> {
        let lifecycle = self.clone();
        async move {
            task.await;
            lifecycle.set_fault(format!("{part} has stopped"), true);
        }
    }

    /// After a panic anywhere, nothing vouches for the state that it left.
    pub fn fail_on_panic(&self, count: impl Fn() + Send + Sync + 'static) {
        let (lifecycle, print) = (self.clone(), std::panic::take_hook());
        std::panic::set_hook(Box::new(move |panic| {
            print(panic);
            count();
            let place = panic
                .location()
                .map(ToString::to_string)
                .unwrap_or_default();
            lifecycle.set_fault(format!("a task has panicked at {place}"), true);
        }));
    }

    /// The server is unhealthy while `part` has work waiting and has done none for
    /// `limit`. `progress` gives a count of the work done, or nothing if none waits.
    pub async fn watch_for_stall(
        self,
        part: String,
        limit: Duration,
        progress: impl Fn() -> Option<u64>,
    ) {
        const SAMPLES: u32 = 5;
        let (mut last, mut repeats) = (None, 0);
        loop {
            tokio::time::sleep(limit / SAMPLES).await;
            let now = progress();
            let was_stalled = repeats >= SAMPLES;
            repeats = if now.is_some() && now == last {
                repeats + 1
            } else {
                0
            };
            last = now;
            if was_stalled != (repeats >= SAMPLES) {
                self.set_fault(format!("{part} has stalled"), !was_stalled);
            }
        }
    }

    /// Returns false if it was stopping already.
    pub fn stop(&self) -> bool {
        self.0
            .send_if_modified(|state| !std::mem::replace(&mut state.stopping, true))
    }

    fn set_fault(&self, fault: String, is_present: bool) {
        self.0.send_modify(|state| match is_present {
            true => _ = state.faults.insert(fault),
            false => _ = state.faults.remove(&fault),
        });
    }

    /// Why the server is not ready; empty if it is.
    pub fn unready(&self) -> Vec<String> {
        let state = self.0.borrow();
        let awaited = state.awaited.iter().map(|(what, why)| match why {
            Some(why) => format!("waiting for {what}: {why}"),
            None => format!("waiting for {what}"),
        });
        let stopping = state.stopping.then(|| "shutting down".to_owned());
        let held_back = state
            .held_back
            .filter(|_| state.awaited.is_empty())
            .map(|what| format!("waiting for {what}"));
        awaited
            .chain(held_back)
            .chain(stopping)
            .chain(state.faults.clone())
            .collect()
    }

    /// Why the server should be restarted; empty if it should not.
    pub fn unhealthy(&self) -> Vec<String> {
        self.0.borrow().faults.iter().cloned().collect()
    }

    /// Returns once nothing is awaited.
    pub async fn ready(&self) {
        let mut states = self.0.subscribe();
        let is_ready = |state: &State| state.awaited.is_empty() && state.faults.is_empty();
        // The sender lives in `self`, so the wait cannot fail.
        let _ = states.wait_for(is_ready).await;
    }
}

pub struct Awaited(Lifecycle, String);

impl Awaited {
    pub fn explain(&self, why: impl Into<String>) {
        self.0.0.send_modify(|state| {
            state.awaited.insert(self.1.clone(), Some(why.into()));
        });
    }
}

impl Drop for Awaited {
    fn drop(&mut self) {
        self.0.0.send_modify(|state| {
            state.awaited.remove(&self.1);
        });
    }
}

pub struct HeldBack(Lifecycle);

impl Drop for HeldBack {
    fn drop(&mut self) {
        self.0.0.send_modify(|state| state.held_back = None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readiness_names_what_it_waits_for() {
        let lifecycle = Lifecycle::default();
        let (pods, services) = (lifecycle.wait_for("pods"), lifecycle.wait_for("services"));
        pods.explain("denied");
        assert_eq!(
            lifecycle.unready(),
            ["waiting for pods: denied", "waiting for services"]
        );
        drop((pods, services));
        assert!(lifecycle.unready().is_empty());
    }

    #[tokio::test]
    async fn a_task_that_ends_or_panics_is_a_fault_and_a_cancelled_one_is_not() {
        let lifecycle = Lifecycle::default();
        drop(lifecycle.guard("cancelled", std::future::pending::<()>()));
        lifecycle.guard("early", async {}).await;
        assert_eq!(lifecycle.unhealthy(), ["early has stopped"]);
        lifecycle.fail_on_panic(|| ());
        assert!(tokio::spawn(async { panic!("on purpose") }).await.is_err());
        drop(std::panic::take_hook());
        assert!(
            lifecycle
                .unhealthy()
                .concat()
                .contains("panicked at src/lifecycle.rs")
        );
    }
}
