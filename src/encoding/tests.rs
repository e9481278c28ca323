use std::time::Duration;

use proptest::prelude::*;

use super::feed::{Header, Status};
use super::*;
use crate::health::freshness::{Freshness, Mark};
use crate::record::{
    Cause, Change, ChangeSet, Fault, Kind, Name, ObjectKey, Origin, Rank, Role, Severity, Source,
};
use crate::registry::{Store, StoredChange};
use crate::testing::{Fixture, format_sample, seeded, service, slice};
use crate::wire::NameRef;

/// Some of everything that a change can hold.
fn fixture() -> Fixture {
    let endpoints = "{addresses: [10.1.0.1], hostname: db-0}, {addresses: [10.1.0.2]}";
    let manifest = service(
        "web",
        "clusterIP: 10.96.0.7, ports: [{name: dns, port: 53, protocol: UDP}]",
    ) + &service("db", "clusterIP: None")
        + &slice("db-a", "{name: sql, port: 5432}", endpoints)
        + &slice("db-b", "{port: 1}", "{addresses: ['fd00::1']}")
        + "---\nkind: Pod\nmetadata: {name: p, namespace: shop}\nstatus: {podIP: 10.1.0.1}\n";
    let flags = [
        "--pods=verified",
        "--forward=192.0.2.1",
        "--autopath",
        "--autopath-search=.",
    ];
    let mut fixture = Fixture::cluster(&flags, &manifest);
    let zone = "$ORIGIN corp.\n@ 9 SOA ns admin 1 2 3 4 5\n@ MX 1 mail\n* TXT hello\nwww CNAME @\n";
    fixture.load("corp.zone", zone).unwrap();
    fixture
}

fn encoded(store: &Store) -> Vec<u8> {
    let mut all: Vec<StoredChange> = store.all().collect();
    // A file's id is its path, which is this machine's.
    all.iter_mut()
        .filter(|held| held.origin.rank() == Rank::File)
        .for_each(|held| held.origin = Origin::file("corp.zone").into());
    all.sort_by(|a, b| a.origin.cmp(&b.origin));
    encode(all.iter().map(StoredChange::borrowed))
}

#[test]
fn the_released_change_set_opens_whole_and_is_what_is_written() {
    let mut fixture = fixture();
    let released = format_sample("changes-1", || encoded(&fixture.store));
    assert_eq!(encoded(&fixture.store), released);
    let mut copy = Store::default();
    copy.snapshot = fixture.store.snapshot.empty_twin();
    copy.apply(decode(&released).unwrap());
    assert_eq!(copy.snapshot.contents(), fixture.store.snapshot.contents());
    fixture.store = copy;
    assert_eq!(
        fixture
            .short("_sql._tcp.db.shop.svc~ SRV")
            .matches("5432")
            .count(),
        2
    );
    assert_eq!(decode(&[2]), Err(DecodeError::Version(2)));
}

#[test]
fn the_released_feed_messages_open() {
    let freshness = Freshness::default();
    freshness.set_mark(
        "services",
        Mark {
            newest: 7,
            reached: 9,
        },
    );
    let status = || Status {
        age: Duration::from_millis(1500),
        progress: freshness.progress(),
        path: vec![1, u64::MAX],
        followers: 3,
    };
    let headers = [
        Header::Heartbeat(status()),
        Header::NotReady,
        Header::Part,
        Header::End {
            serial: 5,
            status: status(),
        },
        Header::Changes {
            serial: 6,
            status: status(),
        },
    ];
    let released = format_sample("feed-1", || {
        headers.iter().flat_map(|h| h.with(&[])).collect()
    });
    let mut rest = &released[..];
    for header in headers {
        assert_eq!(take(&mut rest), Ok(header));
    }
}

#[test]
fn the_released_state_opens_and_any_damage_is_seen() {
    let changes = format_sample("changes-1", || encoded(&fixture().store));
    let header = state::Header {
        identity: 7,
        serial: 8,
        progress: Freshness::default().progress(),
    };
    let key = ObjectKey::new(Some("a"), "b");
    let why = Cause::Described {
        severity: Severity::Note,
        text: "why".into(),
    };
    let noted = Change {
        origin: Origin::object(Role::Annotation, Kind::Pod, key),
        records: Vec::new(),
        faults: vec![Fault::about(Name::root(), why)],
    };
    let sections = [
        (Source::named("cluster"), changes.clone()),
        (Source::named("annotations"), encode([noted.borrowed()])),
    ];
    let mut released = format_sample("state-1", || state::write(&header, sections.into_iter()));
    let want = vec![
        (Source::named("cluster"), decode(&changes).unwrap()),
        (Source::named("annotations"), vec![noted]),
    ];
    assert_eq!(state::read(&released), Ok((header, want)));
    for at in 0..released.len() {
        assert_eq!(state::read(&released[..at]), Err(DecodeError::Damaged));
        released[at] ^= 4;
        let want = if at == 15 {
            DecodeError::Version(5)
        } else {
            DecodeError::Damaged
        };
        assert_eq!(state::read(&released), Err(want));
        released[at] ^= 4;
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn damaged_changes_are_refused_or_can_be_served(damage in prop::collection::vec(any::<(usize, u8)>(), 1..3)) {
        let mut bytes = format_sample("changes-1", || encoded(&fixture().store));
        for (at, byte) in damage {
            let at = at % bytes.len();
            bytes[at] = byte;
        }
        if let Ok(changes) = decode(&bytes) {
            let again: ChangeSet = decode(&encode(changes.iter().map(Change::borrowed))).unwrap();
            prop_assert_eq!(&again, &changes);
            let mut store = Store::default();
            store.apply(changes);
            for zone in store.snapshot.zones() {
                crate::answer::listing::all(&store.snapshot, zone).count();
            }
        }
    }
}

#[test]
fn a_rare_type_must_have_its_layout_too() {
    const KX: crate::wire::Type = crate::wire::Type(36);
    for (data, is_sound) in [
        (&b"\0\x01\x01a\0"[..], true),
        (b"\0\x01\x05a", false),
        (b"\0\x01\xC0\x0C", false),
    ] {
        let names = [crate::record::RecordsBuilder::default()
            .add(KX, 5, data)
            .build(NameRef::ROOT)];
        let bytes = encode([Change::new(Origin::file("a"), names.into()).borrowed()]);
        assert_eq!(decode(&bytes).is_ok(), is_sound, "{data:?}");
    }
}
