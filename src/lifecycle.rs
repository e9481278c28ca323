//! What the server still waits for, and whether any vital part has died.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Lifecycle(Arc<watch::Sender<State>>);

#[derive(Default)]
struct State {
    /// What is awaited, and why it is late if that is known.
    awaited: BTreeMap<String, Option<String>>,
    dead: Vec<String>,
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

    /// The server is unhealthy if the guard drops before [`Self::stop`].
    pub fn vital(&self, part: impl Into<String>) -> Vital {
        Vital(self.clone(), part.into())
    }

    pub fn stop(&self) {
        self.0.send_modify(|state| state.stopping = true);
    }

    /// Why the server is not ready; empty if it is.
    pub fn unready(&self) -> Vec<String> {
        let state = self.0.borrow();
        let awaited = state.awaited.iter().map(|(what, why)| match why {
            Some(why) => format!("waiting for {what}: {why}"),
            None => format!("waiting for {what}"),
        });
        let stopping = state.stopping.then(|| "shutting down".to_owned());
        awaited.chain(stopping).chain(state.dead.clone()).collect()
    }

    /// Why the server should be restarted; empty if it should not.
    pub fn unhealthy(&self) -> Vec<String> {
        self.0.borrow().dead.clone()
    }

    /// Returns once nothing is awaited.
    pub async fn ready(&self) {
        let mut states = self.0.subscribe();
        let is_ready = |state: &State| state.awaited.is_empty() && state.dead.is_empty();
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

pub struct Vital(Lifecycle, String);

impl Vital {
    /// Holds the guard for as long as `task` runs.
    pub async fn guard<T>(self, task: impl Future<Output = T>) -> T {
        task.await
    }
}

impl Drop for Vital {
    fn drop(&mut self) {
        self.0.0.send_modify(|state| {
            if !state.stopping {
                state.dead.push(format!("{} has stopped", self.1));
            }
        });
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

    #[test]
    fn a_part_that_ends_is_a_fault_only_before_shutdown() {
        let lifecycle = Lifecycle::default();
        let (early, late) = (lifecycle.vital("early"), lifecycle.vital("late"));
        assert!(lifecycle.unhealthy().is_empty());
        drop(early);
        lifecycle.stop();
        drop(late);
        assert_eq!(lifecycle.unhealthy(), ["early has stopped"]);
    }
}
