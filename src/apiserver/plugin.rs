//! Shares the result of a kubeconfig's credential plugin among all requests.
//!
//! kube can run a plugin itself, but it does so three times for each client, and again
//! for each request in the last minute of a token's life, with no limit on the time.

use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use kube::config::ExecConfig;
use tokio::sync::Mutex;

use super::exec::{self, Credential, PluginError};
use crate::health::backoff::Backoff;

/// One plugin. It runs once at a time, and only when its last result is of no more use.
pub struct CredentialPlugin {
    config: ExecConfig,
    /// Locked for the whole of a run, so that other callers wait for its result.
    state: Arc<Mutex<State>>,
}

/// What a run gave. A failure is shared too, until the next run is allowed.
pub type RunOutcome = Result<Arc<Credential>, PluginError>;

impl CredentialPlugin {
    /// Each watch reads the kubeconfig for itself, again after each failure. They all
    /// get the same value from here, for as long as the `exec` section stays the same.
    pub fn shared(config: ExecConfig) -> Arc<Self> {
        static LATEST: std::sync::Mutex<Option<Arc<CredentialPlugin>>> =
            std::sync::Mutex::new(None);

        // kube's type cannot be compared, but its JSON can.
        let as_json = |config: &ExecConfig| serde_json::to_value(config).ok();
        let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
        latest.take_if(|plugin| as_json(&plugin.config) != as_json(&config));
        let plugin = latest.get_or_insert_with(|| {
            let state = Arc::new(Mutex::new(State::new(Instant::now())));
            Arc::new(Self { config, state })
        });
        Arc::clone(plugin)
    }

    /// The present credential, after a run of the plugin if one is due.
    pub async fn credential(&self) -> RunOutcome {
        let mut state = Arc::clone(&self.state).lock_owned().await;
        if let Some(outcome) = state.reusable_outcome(Instant::now()) {
            return outcome;
        }

        // The thread takes the lock along, so the run counts even if this caller gives up.
        // It is not one of the runtime's threads, which are joined at exit.
        let config = self.config.clone();
        let (reply, outcome) = tokio::sync::oneshot::channel();
        let run = move || {
            let outcome = exec::run(&config).map(Arc::new);
            state.handle_outcome(outcome.clone(), Instant::now());
            let _ = reply.send(outcome);
        };
        std::thread::Builder::new().spawn(run)?;
        outcome.await.unwrap_or(Err(PluginError::Stuck))
    }

    /// Notes that the API server has rejected `credential`, so that a new one is fetched.
    pub async fn reject(&self, credential: &Arc<Credential>) {
        self.state.lock().await.handle_rejection(credential);
    }
}

/// Decides when the plugin runs.
struct State {
    last_outcome: Option<RunOutcome>,
    is_rejected: bool,
    /// Until then the last outcome stands, however bad it is.
    next_run_at: Instant,
    backoff: Backoff,
}

impl State {
    fn new(now: Instant) -> Self {
        Self {
            last_outcome: None,
            is_rejected: false,
            next_run_at: now,
            backoff: Backoff::up_to(MAX_BACKOFF),
        }
    }

    /// The last outcome, unless it is time for another run.
    fn reusable_outcome(&self, now: Instant) -> Option<RunOutcome> {
        let outcome = self.last_outcome.as_ref()?;
        let is_good = is_unexpired(outcome) && !self.is_rejected;
        (is_good || now < self.next_run_at).then(|| outcome.clone())
    }

    /// The pauses grow while runs fail, or give what is expired or gets rejected.
    fn handle_outcome(&mut self, outcome: RunOutcome, now: Instant) {
        if is_unexpired(&outcome) && !self.is_rejected {
            self.backoff.reset();
        }
        self.next_run_at = now + self.backoff.next_pause();
        self.last_outcome = Some(outcome);
        self.is_rejected = false;
    }

    /// A slow request may report on a credential that has been replaced already.
    fn handle_rejection(&mut self, credential: &Arc<Credential>) {
        if let Some(Ok(present)) = &self.last_outcome
            && Arc::ptr_eq(present, credential)
        {
            self.is_rejected = true;
        }
    }
}

fn is_unexpired(outcome: &RunOutcome) -> bool {
    outcome
        .as_ref()
        .is_ok_and(|credential| !credential.has_expired())
}

const MAX_BACKOFF: Duration = Duration::from_secs(15);

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::Timestamp;

    use super::*;

    fn credential(expires_at: Timestamp) -> Arc<Credential> {
        Arc::new(Credential {
            authorization: None,
            identity: None,
            expires_at: Some(expires_at),
        })
    }

    /// How often the plugin runs if a credential is wanted 100 times a second for a minute.
    fn runs_in_a_minute(run: impl Fn() -> RunOutcome, is_rejected: bool) -> usize {
        fastrand::seed(1);
        let start = Instant::now();
        let mut state = State::new(start);
        let mut runs = 0;
        for tick in 0..6000 {
            let now = start + tick * Duration::from_millis(10);
            if state.reusable_outcome(now).is_none() {
                state.handle_outcome(run(), now);
                runs += 1;
            }
            if is_rejected && let Some(Ok(credential)) = state.last_outcome.clone() {
                state.handle_rejection(&credential);
            }
        }
        runs
    }

    #[test]
    fn a_good_result_is_kept_and_a_bad_one_is_retried_with_growing_pauses() {
        assert_eq!(
            runs_in_a_minute(|| Ok(credential(Timestamp::MAX)), false),
            1
        );

        let rejected = runs_in_a_minute(|| Ok(credential(Timestamp::MAX)), true);
        let expired = runs_in_a_minute(|| Ok(credential(Timestamp::MIN)), false);
        let failed = runs_in_a_minute(|| Err(PluginError::Stuck), false);
        for runs in [rejected, expired, failed] {
            assert!((9..=13).contains(&runs), "{runs}");
        }
    }
}
