//! The reference load over UDP.

use crate::builds::Build;
use crate::contenders::Kind;
use crate::load::Load;
use crate::plot::{self, Bar};
use crate::rounds::rounds;
use crate::servers::Server;
use crate::support::control_plane::ControlPlane;
use crate::table::header;
use crate::turns::{TURNS, dnsperf, under_load};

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
    let servers = Server::start_with_baselines(&kinds, plane);
    let load = Load::new();
    let results = rounds(&servers, TURNS, |server| under_load(server, &load, || ()));

    let questions = load.write_questions(plane.folder());
    let mut bars = Vec::new();
    header("UDP | Thousand answers per CPU-second | Range | Core busy | With dnsperf");
    for (server, turns) in servers.iter().zip(results) {
        let name = server.name();
        let rate = turns.spread(|turn| turn.rate);
        let range = rate.range(0);
        let busy = turns.spread(|turn| turn.busy_percent);
        let cross_check = dnsperf(server, "-c 96 -q 192", &questions);
        println!("| {name} | {rate:.0} | {range} | {busy:.0}% | {cross_check:.0} |");

        if server.contender.build == Build::Current {
            bars.push(Bar { name, spread: rate });
        }
    }

    if let Some(path) = std::env::var_os("PLOT") {
        let picture = plot::chart("Thousand UDP answers per CPU-second", bars);
        std::fs::write(path, picture).unwrap();
    }
}
