//! Groups of real members on loopback, and mDNS against avahi across a bridge.

use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::rounds::percentile;
use crate::support::avahi::Avahi;
use crate::support::lan::Machine;
use crate::support::process::wait_until_eq;
use crate::support::server::Rollcall;
use crate::table::header;

const CHANGES: u8 = 20;

pub fn measure() {
    header("Members | To reach all, median s | Slowest, s | Idle bytes a second from each");
    for size in [10, 30, 100] {
        group(size);
    }
    mdns();
}

/// Every member shares a name of its own.
fn group(size: usize) {
    let folder = tempfile::tempdir().unwrap();
    let names = |index: usize| folder.path().join(index.to_string());
    let member = |index: usize| {
        fs::write(names(index), format!("10.0.0.0 member-{index}.corp\n")).unwrap();
        let flags = format!(
            "--zone=corp --workers=1 --gossip-secret=s --gossip-seed=127.2.0.1 \
             --gossip-listen=127.2.0.{}:3998 --gossip-name=member-{index} --hosts-source={}",
            index + 1,
            names(index).display()
        );
        Rollcall::spawn(&mut Rollcall::command(&Vec::from_iter(flags.split(' '))))
    };
    let members = Vec::from_iter((0..size).map(member));
    for member in &members {
        wait_until_eq(|| member.metric("gossip_members"), size as f64);
    }
    let idle = idle_bytes_a_second(&members);

    let mut times = Vec::new();
    for round in 1..=CHANGES {
        let index = usize::from(round) * 7 % size;
        let address = format!("10.0.0.{round}");

        let started = Instant::now();
        fs::write(names(index), format!("{address} member-{index}.corp\n")).unwrap();
        for member in &members {
            member.wait_for_answer(&format!("member-{index}.corp. A"), &address);
        }
        times.push(started.elapsed().as_secs_f64());
    }

    let median = percentile(&times, 50);
    let slowest = percentile(&times, 100);
    println!("| {size} | {median:.2} | {slowest:.2} | {idle:.0} |");
}

/// What each member sends while nothing changes.
fn idle_bytes_a_second(members: &[Rollcall]) -> f64 {
    let sent = || -> f64 {
        let each = members
            .iter()
            .map(|one| one.metric("gossip_sent_bytes_total"));
        each.sum()
    };

    // News of the joins is repeated for a while.
    thread::sleep(Duration::from_secs(15));
    let before = sent();
    let started = Instant::now();
    thread::sleep(Duration::from_secs(10));
    (sent() - before) / started.elapsed().as_secs_f64() / members.len() as f64
}

/// A new instance is timed from when avahi has finished probing for its name.
fn mdns() {
    let other = Machine::new("other", 11);
    let own = Machine::new("own", 12);
    let avahi = Avahi::start(&other, "");
    let server = own.serve(&["--mdns"]);

    let mut to_serve: f64 = 0.0;
    let mut to_drop: f64 = 0.0;
    for round in 0..5 {
        let seconds_until = |answer: &str| {
            let started = Instant::now();
            server.wait_for_answer(&format!("api.internal.cluster-{round}. A"), answer);
            started.elapsed().as_secs_f64()
        };
        let announcement = avahi.publish(&format!("cluster-{round}"), 443);
        to_serve = to_serve.max(seconds_until(&other.address));
        drop(announcement);
        to_drop = to_drop.max(seconds_until("REFUSED"));
    }
    println!(
        "\nAt the slowest of five, mDNS serves a name in {to_serve:.2} s, \
         and drops it in {to_drop:.2} s."
    );
}
