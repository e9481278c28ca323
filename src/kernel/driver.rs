//! Starts the kernel's path, tends it, and ends it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::counts::Counts;
use super::limits::Aside;
use super::links::Links;
use super::parts::{Parts, pin_folder};
use super::program::{Program, Refused};
use super::table::Table;
use crate::sys;

/// The table, while this process is the one in charge. The registry and the driver share it.
#[derive(Clone, Default)]
pub struct Kernel(Arc<Mutex<Option<Table>>>);

struct Driver {
    kernel: Kernel,
    parts: Parts,
    links: Links,
    counts: Counts,
    next_scan: Instant,
}

impl Kernel {
    /// When this returns, the program has replaced a predecessor's, provided that the cluster's
    /// names are known. Run the result on a thread of its own; it ends after `stop`.
    pub fn start(
        &self,
        parts: Parts,
        stop: CancellationToken,
    ) -> Result<impl FnOnce() + Send + use<>, Refused> {
        let (program, table_maps, count_maps) = Program::load(MAX_NAMES)?;
        // The loader has read the kernel's types, which take megabytes.
        sys::release_free_memory();

        let mut table = self.lock();
        *table = Some(Table::new(table_maps, parts.clone()));
        drop(table);

        let startup = &parts.startup;
        let folder = startup.operation.state_dir.as_deref().map(pin_folder);
        let mut driver = Driver {
            kernel: self.clone(),
            links: Links::new(program, startup.kernel.interface_patterns(), folder),
            counts: Counts::new(count_maps),
            next_scan: Instant::now(),
            parts,
        };
        driver.tend();
        Ok(move || driver.run(&stop))
    }

    /// Runs `publish`, which swaps the snapshot, and has the table follow in the same step.
    pub fn around_publish(&self, publish: &mut dyn FnMut()) {
        let mut guard = self.lock();
        let Some(table) = guard.as_mut() else {
            return publish();
        };
        table.close();
        publish();
        table.catch_up();
    }

    fn lock(&self) -> MutexGuard<'_, Option<Table>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Driver {
    fn run(mut self, stop: &CancellationToken) {
        while !stop.is_cancelled() {
            self.tend();
            thread::sleep(TICK);
        }
        // The links take a while to go, and nothing keeps this table current any more.
        if let Some(mut table) = self.kernel.lock().take() {
            table.close();
        }
        self.parts.metrics.kernel_interfaces.set(0);
    }

    fn tend(&mut self) {
        let aside = self.kernel.lock().as_mut().and_then(|table| {
            table.tend();
            table.aside
        });
        // Until the names are known, a dead predecessor's table is better than none.
        if aside != Some(Aside::Listing) && self.next_scan <= Instant::now() {
            self.links.follow_interfaces();
            self.next_scan = Instant::now() + SCAN_INTERVAL;
        }
        self.counts.collect(&self.parts);

        let (interfaces, state) = match (aside, self.links.count()) {
            (Some(reason), _) => (0, format!("stands aside, since {reason}")),
            _ if self.parts.addresses.is_empty() => (
                0,
                "has no address; name one in --listen or --node-address".to_owned(),
            ),
            (None, 0) => (0, "has no interface yet; see --kernel-interface".to_owned()),
            (None, count) => (count, "answers".to_owned()),
        };
        let metrics = &self.parts.metrics;
        metrics.kernel_interfaces.set(interfaces as i64);
        if metrics.kernel_state.load().as_deref() != Some(&state) {
            tracing::info!("the kernel {state}");
            metrics.kernel_state.store(Some(Arc::new(state)));
        }
    }
}

/// At 256 bytes each. With the buckets and the ring of reports, that stays below 16 MiB.
const MAX_NAMES: u32 = 56_000;
const TICK: Duration = Duration::from_millis(100);
const SCAN_INTERVAL: Duration = Duration::from_secs(1);
