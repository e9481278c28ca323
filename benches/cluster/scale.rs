//! How memory, start-up, answers and a change grow with the cluster, from manifests.

use std::cell::RefCell;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use rollcall::unstable::{Format, Index, Manifests, Settings, Snapshot, Store};

use crate::contenders::Kind;
use crate::cores::{Core, on_core};
use crate::load::Load;
use crate::reference::{self, SERVICES, Service};
use crate::rounds::rounds;
use crate::servers::Server;
use crate::support::control_plane::ControlPlane;
use crate::table::header;
use crate::turns::{TURNS, under_load};

pub fn measure(plane: &ControlPlane) {
    let tenth = plane.folder().join("tenth.json");
    let tenfold = plane.folder().join("tenfold.json");
    fs::write(&tenth, reference::manifest(SERVICES / 10)).unwrap();
    fs::write(&tenfold, reference::manifest(SERVICES * 10)).unwrap();

    whole_servers(plane);

    let writers = [tenth, tenfold].map(|path| RefCell::new(Writer::of(&path)));
    let change = plane.folder().join("change.json");
    let results = rounds(&writers, 200, |writer| {
        on_core(Core::Server, || writer.borrow_mut().change(&change))
    });
    header("Services | One endpoint's change, µs");
    for (services, times) in [SERVICES / 10, SERVICES * 10].iter().zip(results) {
        println!("| {services} | {:.1} |", times.spread(|time| *time));
    }
}

fn whole_servers(plane: &ControlPlane) {
    let cases = [Kind::RollcallFromFile, Kind::RollcallTenfold]
        .map(|kind| (Server::start(kind, plane), Load::over(kind.services())));
    let results = rounds(&cases, TURNS, |(server, load)| {
        under_load(server, load, || ())
    });

    header(
        "Services | Ready, s | Resident, MiB | Peak, MiB | Thousand answers per CPU-second | Range",
    );
    for ((server, _load), turns) in cases.iter().zip(results) {
        let services = server.contender.kind.services();
        let ready = server.time_to_ready.as_secs_f64();
        let resident = server.memory().resident_mib;
        let peak = server.memory().peak_mib;
        let rate = turns.spread(|turn| turn.rate);
        let range = rate.range(0);
        println!("| {services} | {ready:.2} | {resident:.0} | {peak:.0} | {rate:.0} | {range} |");
    }
}

/// The server's index and registry, with no source and no readers.
struct Writer {
    manifests: Manifests,
    store: Store,
    published: Snapshot,
    changes: u32,
}

impl Writer {
    fn of(manifest: &Path) -> Self {
        let settings = Settings::from_flags(&["--in-cluster"]).unwrap();
        let settings = Arc::new(settings.startup.kubernetes());
        let mut manifests = Manifests::new(Index::new(settings, &[]));
        let mut store = Store::default();
        manifests.load(manifest).unwrap();
        store.apply(manifests.take_changes());
        let published = store.snapshot.clone();
        Self {
            manifests,
            store,
            published,
            changes: 0,
        }
    }

    /// Gives a Service one more endpoint. Returns the microseconds from the
    /// parsed object to the freeing of the old snapshot.
    fn change(&mut self, path: &Path) -> f64 {
        self.changes += 1;
        let slice = Service(self.changes % 1000).small_slice(self.changes);
        fs::write(path, slice.to_string()).unwrap();
        self.manifests.load(path).unwrap();
        let time = self.publish();
        self.manifests.forget(path);
        self.publish();
        time
    }

    fn publish(&mut self) -> f64 {
        let started = Instant::now();
        assert!(self.store.apply(self.manifests.take_changes()));
        self.published = self.store.snapshot.clone();
        started.elapsed().as_secs_f64() * 1e6
    }
}
