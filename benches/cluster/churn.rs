//! Memory over a million changes, which come through the real watch.

use std::net::IpAddr;

use hickory_proto::rr::Name;
use serde_json::Value;

use crate::contenders::Kind;
use crate::cores::Core;
use crate::etcd::Etcd;
use crate::reference::{SERVICES, Service};
use crate::servers::Server;
use crate::support::control_plane::ControlPlane;
use crate::support::process::wait_until_eq;
use crate::support::{client, dns};
use crate::table::header;

const CHANGES: u32 = 1_000_000;
const AT_ONCE: u32 = 100;

pub fn measure(plane: &ControlPlane) {
    // Only memory is measured, so the control plane may as well be quick.
    for id in plane.process_ids() {
        Core::Both.confine(id);
    }
    // Many writes share one revision here, as they never do through an API server, so a watch
    // that is resumed amid them misses some. If those were creations, the server would find its
    // count of objects wrong, and list again. So all slices exist before it starts.
    let mut etcd = Etcd::connect();
    for first in (CHANGES..CHANGES + SERVICES).step_by(AT_ONCE as usize) {
        etcd.put_all("endpointslices", (first..first + AT_ONCE).map(change));
    }
    let server = Server::start(Kind::Rollcall, plane);
    wait_until_served(&server, &change(CHANGES + SERVICES - 1));

    header("Changes | Publishes | Resident, MiB");
    for first in (0..CHANGES).step_by(AT_ONCE as usize) {
        let made = first + AT_ONCE;
        etcd.put_all("endpointslices", (first..made).map(change));

        // The API server drops a watch that falls far behind, and a relist would skip changes.
        if made.is_multiple_of(10 * AT_ONCE) {
            wait_until_served(&server, &change(made - 1));
        }
        if [20_000, 100_000, 500_000, CHANGES].contains(&made) {
            let publishes = server.metric("publishes_total");
            let resident = server.memory().resident_mib;
            println!("| {made} | {publishes} | {resident:.1} |");
        }
    }

    let lists = server.metric(r#"source_listings_total{source="endpointslices"}"#);
    assert_eq!(lists, 1.0);
}

/// The slice that the change with this number writes.
fn change(number: u32) -> Value {
    Service(number % SERVICES).small_slice(number)
}

fn wait_until_served(server: &Server, slice: &Value) {
    let address = slice["endpoints"][0]["addresses"][0].as_str().unwrap();
    let reverse_name = Name::from(address.parse::<IpAddr>().unwrap());
    let query = dns::query(&format!("{reverse_name} PTR"));
    let answers = || client::udp(server.address, &query).unwrap().answers;
    wait_until_eq(|| answers().len(), 1);
}
