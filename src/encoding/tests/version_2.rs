//! Version 2 gives back what was written, and damage to either version is refused or harmless.

use proptest::prelude::*;

use super::examples::{self, everything, written_changes};
use crate::encoding::{DecodeError, changes, fuzz, versioned};
use crate::record::{Cause, Change, Derived, Fault, Origin, RecordsBuilder, Severity};
use crate::registry::Store;
use crate::testing::seeded;
use crate::wire::{NameRef, Type};

#[test]
fn a_fault_travels_if_it_concerns_a_name() {
    let name = examples::name("a.corp");
    let cause = Cause::SkippedValue("the port is 70000".into());
    let mut change = Change::withdrawal(Origin::file("a"));
    change.faults.push(Fault::new(cause.clone()));
    change.faults.push(Fault::about(name.clone(), cause));

    let read = changes::decode(&changes::encode([change.borrowed()])).unwrap();

    let described = Cause::Described {
        severity: Severity::Warning,
        text: "the port is 70000".into(),
    };
    assert_eq!(read[0].faults, [Fault::about(name, described)]);
}

#[test]
fn a_service_under_two_domains_has_one_copy_of_its_endpoints() {
    let service = everything().remove(2);
    for bytes in fuzz::changes_seeds(&[service.borrowed(); 2]) {
        let read = versioned::read_changes(&bytes).unwrap();
        let endpoints_of = |change: &Change| {
            let rule = change.records[0].derived().unwrap();
            Derived::as_service(rule).unwrap().endpoints.clone()
        };
        assert!(!endpoints_of(&read[0]).is_empty());
        assert!(std::sync::Arc::ptr_eq(
            &endpoints_of(&read[0]),
            &endpoints_of(&read[1])
        ));
    }
}

#[test]
fn a_rare_type_must_have_its_layout_too() {
    const KX: Type = Type(36);
    for (data, is_sound) in [
        (&b"\0\x01\x01a\0"[..], true),
        (b"\0\x01\x05a", false),
        (b"\0\x01\xC0\x0C", false),
    ] {
        let records = RecordsBuilder::default()
            .add(KX, 5, data)
            .build(NameRef::ROOT);
        let change = Change::new(Origin::file("a"), vec![records]);
        for bytes in fuzz::changes_seeds(&[change.borrowed()]) {
            assert_eq!(
                versioned::read_changes(&bytes).is_ok(),
                is_sound,
                "{data:?}"
            );
        }
    }
}

#[test]
fn an_origin_may_not_list_a_name_twice() {
    let records = examples::host("a.corp", "10.0.0.1");
    let change = Change::new(Origin::file("a"), vec![records.clone(), records]);
    for bytes in fuzz::changes_seeds(&[change.borrowed()]) {
        assert_eq!(versioned::read_changes(&bytes), Err(DecodeError::Damaged));
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn damaged_changes_are_refused_or_can_be_served(
        damage in prop::collection::vec(any::<(usize, u8)>(), 1..3),
    ) {
        let version_1 = include_bytes!("../../../tests/formats/changes-1").to_vec();
        for mut bytes in [version_1, written_changes()] {
            for &(offset, byte) in &damage {
                let offset = offset % bytes.len();
                bytes[offset] = byte;
            }
            let mut store = Store::default();
            store.apply(fuzz::read_changes(&bytes));
            for zone in store.snapshot.zones() {
                crate::answer::listing::all(&store.snapshot, zone).count();
            }
        }
    }
}
