//! How memory, start-up, answers and a change grow with the cluster, from manifests.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use rollcall::unstable::{Config, Format, Index, Manifests, Snapshot, Store};

use crate::header;
use crate::load::Load;
use crate::reference::{self, SERVICES, Service};
use crate::rounds::rounds;
use crate::servers::{Core, Kind, Server, on_core};
use crate::support::control_plane::ControlPlane;
use crate::turns::{TURNS, under_load};

pub fn measure(plane: &ControlPlane) {
    let [tenth, tenfold] = ["tenth.json", "tenfold.json"].map(|name| plane.folder().join(name));
    fs::write(&tenth, reference::manifest(SERVICES / 10)).unwrap();
    fs::write(&tenfold, reference::manifest(SERVICES * 10)).unwrap();
    let cases = [Kind::RollcallFromFile, Kind::RollcallTenfold].map(|kind| {
        let server = Server::start(kind, plane);
        (Load::over(kind.services()), server)
    });
    let results = rounds(&cases, TURNS, |(load, server)| {
        under_load(server, load, || ())
    });
    header(
        "Services | Ready, s | Resident, MiB | Peak, MiB | Thousand answers per CPU-second | Range",
    );
    for ((_, server), [rate, _]) in cases.into_iter().zip(results) {
        let (services, ready) = (server.kind.services(), server.time_to_ready.as_secs_f64());
        let ([resident, peak], least, most) = (server.resident_mib(), rate.least, rate.most);
        println!(
            "| {services} | {ready:.2} | {resident:.0} | {peak:.0} | {rate:.0} | {least:.0} to {most:.0} |"
        );
    }

    let writers = [tenth, tenfold].map(|path| std::cell::RefCell::new(Writer::of(&path)));
    let change = plane.folder().join("change.json");
    let results = rounds(&writers, 200, |writer| {
        [on_core(Core::Server, || {
            writer.borrow_mut().change(&change)
        })]
    });
    let [small, large] = [0, 1].map(|index| &results[index][0]);
    println!(
        "\nOne endpoint's change takes {small:.1} µs at 1,000 Services, and {large:.1} at 100,000."
    );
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
        let config = Arc::new(Config::from_flags(&["--in-cluster"]).unwrap());
        let (mut manifests, mut store) =
            (Manifests::new(Index::new(config, &[])), Store::default());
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
        drop(std::mem::replace(
            &mut self.published,
            self.store.snapshot.clone(),
        ));
        started.elapsed().as_secs_f64() * 1e6
    }
}
