use std::collections::BTreeMap;
use std::time::Instant;

use proptest::prelude::*;

use super::*;
use crate::record::{ChangeSet, Derived, Origin, OriginKind, Records, RecordsBuilder, Service};
use crate::testing::seeded;
use crate::wire::Type;

fn origin() -> impl Strategy<Value = Origin> {
    let kinds = vec![OriginKind::File, OriginKind::Service, OriginKind::Zone];
    (prop::sample::select(kinds), "[ab]").prop_map(|(kind, id)| Origin::new(kind, id))
}

/// Few names, so that origins clash and names lie above each other.
fn names() -> impl Strategy<Value = Vec<Records>> {
    let sets = prop::collection::vec((0..7u8, 0..3u8), 0..3);
    let names = prop::collection::btree_map("([ab*]\\.){1,3}", sets, 0..5);
    names.prop_map(|names| {
        names
            .iter()
            .map(|(name, sets)| records(name, sets))
            .collect()
    })
}

fn records(name: &str, sets: &[(u8, u8)]) -> Records {
    let mut builder = RecordsBuilder::default();
    for &(choice, n) in sets {
        let (ttl, target) = (n.into(), [1, b'a' + n, 0]);
        match choice {
            0 => builder.add(Type::A, ttl, &[n; 4]),
            1 => builder.add(Type::AAAA, ttl, &[n; 16]),
            2 => builder.add(Type::CNAME, ttl, &target),
            3 => builder.add(Type::NS, ttl, &target),
            4 => builder.add(Type::SOA, ttl, &[&target[..], &target, &[n; 20]].concat()),
            _ => builder.derive(Derived::Service(Service {
                ttl,
                cluster_ips: [[n; 4].into(), [choice; 4].into()].into(),
                ports: Arc::default(),
                endpoints: Arc::default(),
                has_reverse: n > 0,
            })),
        };
    }
    builder.build(Name::from_zone_text(name, None).unwrap().as_ref())
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_run_of_changes_equals_a_rebuild(
        changes in prop::collection::vec((origin(), names()), 1..25),
    ) {
        let (mut store, mut latest) = (Store::default(), BTreeMap::new());
        for (origin, names) in changes {
            let before = store.snapshot.clone();
            let before_text = format!("{:?}", before.contents());
            let changed = store.apply(vec![(origin.clone(), names.clone())]);
            latest.insert(origin, names);

            let mut rebuilt = Store::default();
            rebuilt.snapshot = store.snapshot.empty_twin();
            rebuilt.apply(latest.clone().into_iter().rev().collect());
            prop_assert_eq!(store.snapshot.contents(), rebuilt.snapshot.contents());
            prop_assert_eq!(format!("{:?}", before.contents()), before_text);
            prop_assert!(changed || before.contents() == store.snapshot.contents());
        }
        store.apply(latest.into_keys().map(|origin| (origin, Vec::new())).collect());
        let empty = store.snapshot.empty_twin();
        prop_assert_eq!(store.snapshot.contents(), empty.contents());
    }
}

fn change(name: &str, address: u8) -> ChangeSet {
    let origin = Origin::new(OriginKind::File, name);
    vec![(origin, vec![records(name, &[(0, address)])])]
}

fn drain(registry: &mut Registry) {
    let mut updates = std::iter::from_fn(|| registry.updates.try_recv().ok()).collect();
    registry.handle(&mut updates);
}

#[test]
fn a_burst_is_published_once_and_no_change_not_at_all() {
    let (lifecycle, metrics) = (Lifecycle::default(), Metrics::new(None));
    let mut registry = Registry::new(lifecycle.clone(), Arc::clone(&metrics));
    let publisher = registry.add_source(Source::ZoneFiles, vec![Name::root()]);
    let name: Name = "a".parse().unwrap();
    assert!(registry.current.load().is_incomplete_at(name.as_ref()));
    assert_eq!(lifecycle.unready(), ["waiting for the source `zone-files`"]);

    let before = metrics.publishes.get();
    (0..3).for_each(|address| publisher.publish(change("a.", address), Instant::now()));
    drain(&mut registry);
    assert_eq!(metrics.publishes.get(), before + 1);
    assert!(lifecycle.unready().is_empty());
    let snapshot = registry.current.load();
    assert!(!snapshot.is_incomplete_at(name.as_ref()));
    assert_eq!(snapshot.get(name.as_ref()), Some(&records("a.", &[(0, 2)])));

    publisher.publish(change("a.", 2), Instant::now());
    drain(&mut registry);
    assert_eq!(metrics.publishes.get(), before + 1);
}

#[test]
fn a_reader_is_never_the_last_to_hold_a_snapshot() {
    let mut registry = Registry::new(Lifecycle::default(), Metrics::new(None));
    let publisher = registry.add_source(Source::ZoneFiles, Vec::new());
    let reader = registry.current.load();
    let old = Arc::downgrade(&reader);
    publisher.publish(change("a.", 1), Instant::now());
    drain(&mut registry);
    registry.free_retired();
    drop(reader);
    assert!(old.upgrade().is_some());
    registry.free_retired();
    assert!(old.upgrade().is_none());
}

#[test]
fn every_change_is_followed_by_a_higher_serial_that_is_not_ahead_of_the_clock() {
    let mut registry = Registry::new(Lifecycle::default(), Metrics::new(None));
    let at = Duration::from_millis;
    let state = |registry: &Registry| {
        (
            registry.store.snapshot.serial(),
            registry.serial_due.is_some(),
        )
    };
    registry.advance_serial(at(100_200), true);
    assert_eq!(state(&registry), (100, true));
    registry.settle_serial(at(101_000));
    assert_eq!(state(&registry), (101, false));
    for (millisecond, want) in [
        (101_500, (101, true)),
        (105_000, (105, false)),
        (105_900, (105, true)),
    ] {
        registry.advance_serial(at(millisecond), false);
        assert_eq!(state(&registry), want);
    }
    // The clock is set back.
    registry.advance_serial(at(50_000), false);
    registry.settle_serial(at(51_000));
    assert_eq!(state(&registry), (106, false));
}
