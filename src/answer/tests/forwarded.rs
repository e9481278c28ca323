//! Upstream replies, chains through them, rewrites and blocks.

use crate::testing::dns::{query, with_edns};
use crate::testing::{Fixture, service};
use crate::wire::Transport;

fn forwarding(flags: &[&str]) -> Fixture {
    let alias =
        |name, target| service(name, &format!("type: ExternalName, externalName: {target}"));
    let manifest = service("web", "clusterIPs: [10.96.0.7, 'fd00::7']")
        + &alias("out", "www.test")
        + &alias("round", "round.test");
    let upstreams = ["--forward=127.0.0.1", "--stub-domain=stub=127.0.0.2"];
    let mut fixture = Fixture::cluster(&[&upstreams, flags].concat(), &manifest);
    fixture.upstream = vec![
        (
            "www.test. A",
            "NOERROR ad\nwww.test. 300 CNAME cdn.test.\ncdn.test. 7 A 192.0.2.1\n\
                         + ns.test. 9 A 192.0.2.2\n+ web.shop.svc~ 9 A 192.0.2.66",
        ),
        ("www.test. AAAA", "NOERROR\nwww.test. 9 AAAA 2001:db8::1"),
        (
            "back.test. A",
            "NOERROR\nback.test. 9 CNAME WEB.shop.svc~\nweb.shop.svc~ 9 A 192.0.2.66",
        ),
        (
            "round.test. A",
            "NXDOMAIN\nround.test. 9 CNAME round.shop.svc~",
        ),
        ("to-stub.test. A", "NXDOMAIN\nto-stub.test. 9 CNAME a.stub."),
        ("a.stub. A", "NOERROR\na.stub. 9 CNAME b.stub."),
        ("b.stub. A", "NOERROR\nb.stub. 9 A 192.0.2.3"),
        ("loop.test. A", "NOERROR\nloop.test. 9 CNAME loop.test."),
        ("refused.test. A", "REFUSED"),
    ];
    fixture
}

#[test]
fn chains_are_followed_in_and_out_of_the_zones() {
    forwarding(&[]).check(
        "? out.shop.svc~ A
         NOERROR aa
         out.shop.svc~ 5 CNAME www.test.
         www.test. 30 CNAME cdn.test.
         cdn.test. 7 A 192.0.2.1
         + ns.test. 9 A 192.0.2.2
         ? out.shop.svc~ MX
         NXDOMAIN aa
         out.shop.svc~ 5 CNAME www.test.
         ^ . 9 SOA
         ? back.test. A
         NOERROR
         back.test. 9 CNAME WEB.shop.svc~
         web.shop.svc~ 5 A 10.96.0.7
         ? to-stub.test. A
         NOERROR
         to-stub.test. 9 CNAME a.stub.
         a.stub. 9 CNAME b.stub.
         b.stub. 9 A 192.0.2.3
         ? round.shop.svc~ A
         SERVFAIL
         ? loop.test. A
         SERVFAIL
         ? refused.test. A
         REFUSED
         ? www.test.shop.svc~ A
         NXDOMAIN!
         ? www.test~ A
         NXDOMAIN!",
    );
}

#[test]
fn ad_passes_only_to_a_client_that_asks_and_only_for_an_untouched_answer() {
    let fixture = forwarding(&["--rewrite=other.test=www.test"]);
    let is_authentic = |name: &str, dnssec_ok: bool| {
        let mut message = with_edns(query(&format!("{name} A")), 1232);
        message.edns.as_mut().unwrap().set_dnssec_ok(dnssec_ok);
        let reply = fixture.send(&message, Transport::Udp);
        assert!(reply.metadata.recursion_available);
        reply.metadata.authentic_data
    };
    assert!(is_authentic("WWW.test.", true));
    assert!(!is_authentic("www.test.", false));
    assert!(!is_authentic("other.test.", true));
    assert!(!is_authentic("out.shop.svc.cluster.local.", true));
}

#[test]
fn rewrites_keep_the_name_that_was_asked() {
    let flags = [
        "--rewrite=shop.corp=web.shop.svc.cluster.local,x.in.corp=b.stub",
        "--rewrite-suffix=.corp=test,in.corp=shop.svc.cluster.local",
    ];
    forwarding(&flags).check(
        "? Shop.corp. A
         NOERROR aa
         Shop.corp. 5 A 10.96.0.7
         ? web.in.corp. A
         NOERROR aa
         web.in.corp. 5 A 10.96.0.7
         ? x.in.corp. A
         NOERROR
         x.in.corp. 9 A 192.0.2.3
         ? www.corp. AAAA
         NOERROR
         www.corp. 9 AAAA 2001:db8::1
         ? www.notcorp. AAAA
         NXDOMAIN
         ^ . 9 SOA",
    );
}

#[test]
fn blocks_apply_along_a_chain_and_deny_no_more_than_asked() {
    for (flag, question, want) in [
        ("--block=test", "www.test. A", "NXDOMAIN"),
        ("--block=cdn.test", "www.test. A", "cdn.test."),
        ("--block=cdn.test", "www.test. AAAA", "2001:db8::1"),
        ("--block-type=aaaa", "www.test. AAAA", "NODATA"),
        ("--block-type=AAAA", "out.shop.svc~ AAAA", "www.test."),
        ("--block-type=AAAA", "web.shop.svc~ AAAA", "NODATA"),
        ("--block-type=AAAA", "web.shop.svc~ A", "10.96.0.7"),
        // NODATA here would end a search early.
        ("--block-type=AAAA", "gone.shop.svc~ AAAA", "NXDOMAIN"),
        ("--block-type=AAAA=test", "web.shop.svc~ AAAA", "fd00::7"),
    ] {
        assert_eq!(
            forwarding(&[flag]).short(question),
            want,
            "{flag} {question}"
        );
    }
}

#[test]
fn a_delegated_name_is_resolved_for_a_stub_and_referred_for_a_resolver() {
    let mut fixture = forwarding(&[]);
    fixture
        .load("a.zone", "test. SOA a. b. 1 1 1 1 1\nwww NS ns.example.")
        .unwrap();
    assert_eq!(fixture.short("www.test. AAAA"), "2001:db8::1");
    let mut iterating = query("www.test. AAAA");
    iterating.metadata.recursion_desired = false;
    let reply = crate::testing::dns::show(&fixture.send(&iterating, Transport::Udp));
    assert_eq!(reply, "NOERROR\n^ www.test. 1 NS ns.example.");
    assert_eq!(fixture.short("stub. DS"), "NXDOMAIN");
}
