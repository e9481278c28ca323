//! Follows the published snapshot, and keeps the hosts-file entries that it gives.
//!
//! The work is in proportion to the names that have changed, not to all names.

use std::collections::{BTreeMap, BTreeSet};

use super::entries::{Entries, Entry, entries_of, zone_of_name_server};
use crate::config::{MirrorSettings, Zones};
use crate::record::{Name, Records};
use crate::snapshot::{Bookmark, Current, MAX_ALIASES, Snapshot};
use crate::wire::{NameRef, Type};

/// The entries that a hosts file or ConfigMap should hold. It keeps no snapshot alive.
pub struct HostsView {
    current: Current,
    /// The names to hold. With none, those outside the cluster domain.
    suffixes: Vec<Name>,
    zones: Zones,
    /// Marks the snapshot that the view last caught up with.
    bookmark: Option<Bookmark>,
    /// What each stored name gives. Those that give nothing, and cannot, are left out.
    contributions: BTreeMap<Name, Contribution>,
    /// The reverse of each [`Contribution::depends_on`].
    dependents: BTreeMap<Name, BTreeSet<Name>>,
    is_complete: bool,
}

/// The entries that come from one stored name.
#[derive(Default)]
struct Contribution {
    entries: Vec<Entry>,
    /// The other names that decide those entries, whether they exist or not.
    depends_on: Vec<Name>,
}

impl HostsView {
    /// The view is empty until it is first refreshed.
    pub fn new(current: Current, settings: &MirrorSettings, zones: Zones) -> Self {
        Self {
            current,
            suffixes: settings.hosts_suffix.clone(),
            zones,
            bookmark: None,
            contributions: BTreeMap::new(),
            dependents: BTreeMap::new(),
            is_complete: false,
        }
    }

    /// The entries as of the last refresh.
    pub(super) fn entries(&self) -> Entries {
        let contributions = self.contributions.values();
        contributions
            .flat_map(|given| &given.entries)
            .cloned()
            .collect()
    }

    /// Whether every source had finished its first listing, as of the last refresh.
    pub(super) fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// Catches up with the published snapshot, and returns whether the view changed.
    pub(super) fn refresh(&mut self) -> bool {
        let snapshot = self.current.load_full();
        let mut has_changed = self.is_complete != snapshot.is_complete();
        self.is_complete = snapshot.is_complete();

        for name in self.names_to_redo(&snapshot) {
            has_changed |= self.redo(&snapshot, name);
        }
        self.bookmark = Some(snapshot.bookmark());
        has_changed
    }

    /// The stored names whose entries may differ from those that the view has.
    fn names_to_redo(&self, snapshot: &Snapshot) -> BTreeSet<Name> {
        let bookmark = self.bookmark.as_ref();
        let Some(changed) = bookmark.and_then(|bookmark| snapshot.changed_since(bookmark)) else {
            // This is the first snapshot, or too much has changed to be listed.
            let stored = snapshot.iter().map(Records::name);
            let chosen = stored.filter(|name| self.is_chosen(*name)).map(Name::from);
            return chosen.chain(self.contributions.keys().cloned()).collect();
        };

        let mut names = BTreeSet::new();
        for name in changed {
            if let Some(dependents) = self.dependents.get(&name) {
                names.extend(dependents.iter().cloned());
            }
            if self.is_chosen(name.as_ref()) {
                names.insert(name);
            }
        }
        names
    }

    fn is_chosen(&self, name: NameRef<'_>) -> bool {
        if self.suffixes.is_empty() {
            return !self.zones.is_in_cluster_domain(name);
        }
        self.suffixes
            .iter()
            .any(|suffix| name.is_within(suffix.as_ref()))
    }

    /// Works out anew what `name` gives, and returns whether that differs.
    fn redo(&mut self, snapshot: &Snapshot, name: Name) -> bool {
        let old = self.remove(&name);
        let new = match snapshot.get(name.as_ref()) {
            Some(records) => Contribution {
                entries: entries_of(snapshot, records),
                depends_on: dependencies_of(snapshot, records),
            },
            None => Contribution::default(),
        };
        let has_changed = new.entries != old.entries;
        self.insert(name, new);
        has_changed
    }

    fn insert(&mut self, name: Name, contribution: Contribution) {
        if contribution.entries.is_empty() && contribution.depends_on.is_empty() {
            return;
        }
        for dependency in &contribution.depends_on {
            let dependents = self.dependents.entry(dependency.clone()).or_default();
            dependents.insert(name.clone());
        }
        self.contributions.insert(name, contribution);
    }

    fn remove(&mut self, name: &Name) -> Contribution {
        let contribution = self.contributions.remove(name).unwrap_or_default();
        for dependency in &contribution.depends_on {
            if let Some(dependents) = self.dependents.get_mut(dependency) {
                dependents.remove(name);
                if dependents.is_empty() {
                    self.dependents.remove(dependency);
                }
            }
        }
        contribution
    }
}

/// The other names that [`entries_of`] reads for `records`: those along its chain of
/// CNAMEs, and for `ns.dns.<zone>` the zone.
fn dependencies_of(snapshot: &Snapshot, records: &Records) -> Vec<Name> {
    let chain = std::iter::successors(cname_target(records), |name| {
        cname_target(snapshot.get(*name)?)
    });
    let zone = zone_of_name_server(records.name());
    chain
        .take(MAX_ALIASES)
        .chain(zone)
        .map(Name::from)
        .collect()
}

fn cname_target(records: &Records) -> Option<NameRef<'_>> {
    records.get(Type::CNAME)?.targets().next()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use proptest::prelude::*;

    use super::*;
    use crate::config::Settings;
    use crate::testing::{Fixture, service, slice};

    fn view(flags: &[&str]) -> HostsView {
        let flags = [&["--manifests=unused", "--hosts-file=unused"], flags].concat();
        let startup = Settings::from_flags(&flags).unwrap().startup;
        HostsView::new(Current::default(), &startup.mirrors, startup.zones())
    }

    /// Publishes the fixture's snapshot, and returns whether the view changed.
    fn publish(fixture: &Fixture, view: &mut HostsView) -> bool {
        view.current.store(Arc::new(fixture.store.snapshot.clone()));
        view.refresh()
    }

    fn rendered(flags: &[&str]) -> String {
        let endpoints = "{addresses: [10.1.0.1], hostname: db-0}, {addresses: [10.1.0.2]}";
        let manifest = service("db", "clusterIP: None") + &slice("db-a", "", endpoints);
        let mut fixture = Fixture::cluster(&[], &manifest);
        let zone = "$ORIGIN corp.example.\n@ SOA ns admin 1 1 1 1 1\n\
                    b A 10.0.0.9\na A 10.0.0.9\na A 10.0.0.10\na AAAA fd00::1\n\
                    www CNAME b\nfar CNAME elsewhere.example.\nloop CNAME loop\n\
                    * A 10.0.0.1\nx\\010y A 10.0.0.2\nx\\032y A 10.0.0.3\nx\\.y A 10.0.0.4\n\
                    ns.dns A 10.0.0.53\n";
        assert_eq!(fixture.load("corp.zone", zone), Ok(vec![]));

        let mut view = view(flags);
        publish(&fixture, &mut view);
        view.entries().render()
    }

    #[test]
    fn lines_hold_only_plain_host_names_outside_the_cluster_domain() {
        let want = "10.0.0.10\ta.corp.example\n\
                    10.0.0.9\ta.corp.example b.corp.example www.corp.example\n\
                    fd00::1\ta.corp.example";
        assert_eq!(rendered(&[]), want);
        assert_eq!(Entries::parse(want).render(), want);
        let long = Entries::parse("10.0.0.1 a b c");
        assert_eq!(long.render_within(12), "10.0.0.1\ta b\n10.0.0.1\tc");
    }

    #[test]
    fn a_suffix_chooses_other_names() {
        assert_eq!(
            rendered(&["--hosts-suffix=svc.cluster.local"]),
            "10.1.0.1\tdb-0.db.shop.svc.cluster.local db.shop.svc.cluster.local\n\
             10.1.0.2\tdb.shop.svc.cluster.local"
        );
    }

    #[test]
    fn a_change_redoes_only_its_own_names_and_their_aliases() {
        let mut fixture = Fixture::cluster(&[], &service("web", "clusterIP: 10.0.0.1"));
        let zone = "www.test. CNAME web.shop.svc.cluster.local.\nother.test. A 10.0.0.9";
        fixture.load("a.zone", zone).unwrap();
        let mut view = view(&[]);
        assert!(publish(&fixture, &mut view));
        assert!(!publish(&fixture, &mut view));

        let moved = service("web", "clusterIP: 10.0.0.2");
        fixture.load("cluster.yaml", moved).unwrap();
        let redone = view.names_to_redo(&fixture.store.snapshot);
        assert_eq!(redone, BTreeSet::from(["www.test".parse().unwrap()]));
        assert!(publish(&fixture, &mut view));
        assert_eq!(
            view.entries().render(),
            "10.0.0.2\twww.test\n10.0.0.9\tother.test"
        );
    }

    /// A zone file in which a few names have addresses, or point at each other, or are absent.
    fn zone_file() -> impl Strategy<Value = String> {
        const NAMES: [&str; 4] = ["a", "b", "c", "ns.dns"];
        let data = "(A 10\\.0\\.0\\.[12]|CNAME (a|b|c|ns\\.dns))?";
        (any::<bool>(), [data; NAMES.len()]).prop_map(|(is_zone, data)| {
            let mut text = "$ORIGIN test.\nalways A 10.0.0.9\n".to_owned();
            if is_zone {
                text += "@ SOA ns admin 1 1 1 1 1\n";
            }
            for (name, data) in NAMES.iter().zip(data) {
                if !data.is_empty() {
                    text += &format!("{name} {data}\n");
                }
            }
            text
        })
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(64))]

        #[test]
        fn following_changes_gives_what_a_whole_walk_gives(
            versions in prop::collection::vec(zone_file(), 1..8),
        ) {
            let mut fixture = Fixture::new(&[]);
            let mut view = view(&["--hosts-suffix=test"]);
            for version in versions {
                let before = view.entries();
                fixture.load("a.zone", version).unwrap();
                let has_changed = publish(&fixture, &mut view);

                let want = Entries::chosen(&fixture.store.snapshot, |name| view.is_chosen(name));
                prop_assert_eq!(has_changed, want != before);
                prop_assert_eq!(view.entries(), want);
            }
        }
    }
}
