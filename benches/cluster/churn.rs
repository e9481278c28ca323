//! Memory over a million changes, which come through the real watch.

use crate::etcd::Etcd;
use crate::header;
use crate::reference::{SERVICES, Service};
use crate::servers::{Core, Kind, Server};
use crate::support::control_plane::ControlPlane;
use crate::support::process::wait_until_eq;
use crate::support::{client, dns};

const CHANGES: u32 = 1_000_000;
const AT_ONCE: u32 = 100;

pub fn measure(plane: &ControlPlane) {
    plane.process_ids().for_each(|id| Core::Both.confine(id));
    let (server, mut etcd) = (Server::start(Kind::Rollcall, plane), Etcd::connect());
    header("Changes | Publishes | Resident, MiB");
    for first in (0..CHANGES).step_by(AT_ONCE as usize) {
        let (service, made) = (|n: u32| Service(n % SERVICES), first + AT_ONCE);
        let slices = (first..made).map(|n| service(n).small_slice(n));
        etcd.put_all("endpointslices", slices);
        // The API server drops a watch that falls far behind, and a relist would skip changes.
        if made.is_multiple_of(10 * AT_ONCE) {
            let address = &service(made - 1).small_slice(made - 1)["endpoints"][0]["addresses"][0];
            let address: std::net::IpAddr = address.as_str().unwrap().parse().unwrap();
            let question = dns::query(&format!("{} PTR", hickory_proto::rr::Name::from(address)));
            wait_until_eq(
                || {
                    client::udp(server.address, &question)
                        .unwrap()
                        .answers
                        .len()
                },
                1,
            );
        }
        if [20_000, 100_000, 500_000, CHANGES].contains(&made) {
            let (publishes, [resident, _]) =
                (server.metric("publishes_total"), server.resident_mib());
            println!("| {made} | {publishes} | {resident:.1} |");
        }
    }
    assert_eq!(
        server.metric("source_listings_total{source=\"endpointslices\"}"),
        1.0
    );
}
