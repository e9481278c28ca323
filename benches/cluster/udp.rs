//! The reference load over UDP.

use crate::load::Load;
use crate::rounds::rounds;
use crate::servers::{Kind, Server};
use crate::support::control_plane::ControlPlane;
use crate::turns::{TURNS, dnsperf, under_load};
use crate::{header, plot};

pub fn measure(plane: &ControlPlane) {
    let kinds = [
        Kind::Rollcall,
        Kind::RollcallInPairs,
        Kind::Gdnsd,
        Kind::Knot,
        Kind::Nsd,
        Kind::CoreDns,
        Kind::Hickory,
        Kind::Echo,
        Kind::EchoInPairs,
    ];
    let (servers, load) = (kinds.map(|kind| Server::start(kind, plane)), Load::new());
    let results = rounds(&servers, TURNS, |server| under_load(server, &load, || ()));
    let questions = load.write_questions(plane.folder());
    header("UDP | Thousand answers per CPU-second | Range | Core busy | With dnsperf");
    for (server, [rate, busy]) in servers.iter().zip(&results) {
        let cross_check = dnsperf(server, "-c 96 -q 192", &questions);
        let (name, least, most) = (server.kind.name(), rate.least, rate.most);
        println!(
            "| {name} | {rate:.0} | {least:.0} to {most:.0} | {busy:.0}% | {cross_check:.0} |"
        );
    }
    if let Some(path) = std::env::var_os("PLOT") {
        let rows = kinds
            .iter()
            .zip(&results)
            .map(|(kind, [rate, _])| (kind.name(), rate));
        let picture = plot::bars("Thousand UDP answers per CPU-second", rows.collect());
        std::fs::write(path, picture).unwrap();
    }
}
