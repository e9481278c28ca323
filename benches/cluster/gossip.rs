//! Groups of real members on loopback, and mDNS against avahi across a bridge.

use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::header;
use crate::support::avahi::Avahi;
use crate::support::lan::{self, Machine};
use crate::support::process::wait_until_eq;
use crate::support::server::Rollcall;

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
    // News of the joins is repeated for a while.
    thread::sleep(Duration::from_secs(15));
    let sent = || {
        members
            .iter()
            .map(|m| m.metric("gossip_sent_bytes_total"))
            .sum::<f64>()
    };
    let (before, started) = (sent(), Instant::now());
    thread::sleep(Duration::from_secs(10));
    let idle = (sent() - before) / started.elapsed().as_secs_f64() / size as f64;

    let mut times = Vec::from_iter((1..=CHANGES).map(|round| {
        let (index, address) = (usize::from(round) * 7 % size, format!("10.0.0.{round}"));
        let started = Instant::now();
        fs::write(names(index), format!("{address} member-{index}.corp\n")).unwrap();
        for member in &members {
            member.wait_for_answer(&format!("member-{index}.corp. A"), &address);
        }
        started.elapsed().as_secs_f64()
    }));
    times.sort_by(f64::total_cmp);
    let (median, slowest) = (times[times.len() / 2], times[times.len() - 1]);
    println!("| {size} | {median:.2} | {slowest:.2} | {idle:.0} |");
}

/// A new instance is timed from when avahi has finished probing for its name.
fn mdns() {
    lan::bridge();
    let (other, own) = (Machine::new("other", 11), Machine::new("own", 12));
    let (avahi, server) = (Avahi::start(&other, ""), own.serve(&["--mdns"]));
    let mut slowest = [0f64; 2];
    for round in 0..5 {
        let question = format!("api.internal.cluster-{round}. A");
        let mut time = |event: usize, want: &str| {
            let started = Instant::now();
            server.wait_for_answer(&question, want);
            slowest[event] = slowest[event].max(started.elapsed().as_secs_f64());
        };
        let announcement = avahi.publish(&format!("cluster-{round}"), 443);
        time(0, &other.address);
        drop(announcement);
        time(1, "REFUSED");
    }
    let [served, gone] = slowest;
    println!(
        "\nAt the slowest of five, mDNS serves a name in {served:.2} s, and drops it in {gone:.2} s."
    );
}
