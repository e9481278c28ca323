//! The lines of a hosts file that a snapshot gives.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::{Arc, Weak};

use crate::config::Config;
use crate::record::{Name, Naming};
use crate::snapshot::{Current, Snapshot};
use crate::wire::{NameBuf, NameRef};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entries(BTreeMap<Name, BTreeSet<IpAddr>>);

impl Entries {
    /// Those that the mirrors hold.
    pub fn of(snapshot: &Snapshot, config: &Config) -> Self {
        let suffixes = &config.mirrors.hosts_suffix;
        let is_chosen = |name: NameRef<'_>| match suffixes.is_empty() {
            true => !config.is_in_cluster_domain(name),
            false => suffixes.iter().any(|s| name.is_within(s.as_ref())),
        };
        Self::chosen(snapshot, is_chosen)
    }

    pub fn chosen(snapshot: &Snapshot, is_chosen: impl Fn(NameRef<'_>) -> bool) -> Self {
        let mut entries = Self::default();
        for records in snapshot.iter().filter(|records| is_chosen(records.name())) {
            if !is_own_name_server(snapshot, records.name()) {
                entries.add(records.name(), snapshot.addresses_of(records.name()));
            }
            let service = records.derived().and_then(|derived| derived.as_service());
            for endpoint in service.iter().flat_map(|service| service.endpoints.iter()) {
                let name = NameBuf::child(endpoint.label, records.name());
                if let Some(name) = name.filter(|_| endpoint.naming == Naming::Hostname) {
                    entries.add(name.as_ref(), [endpoint.address]);
                }
            }
        }
        entries
    }

    /// Reads lines as [`Self::render`] writes them.
    pub fn parse(lines: &str) -> Self {
        let mut entries = Self::default();
        for line in lines.lines() {
            let mut words = line
                .split('#')
                .next()
                .unwrap_or_default()
                .split_whitespace();
            let address = words.next().and_then(|word| word.parse().ok());
            for name in words.filter_map(|word| word.parse::<Name>().ok()) {
                entries.add(name.as_ref(), address);
            }
        }
        entries
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.0.keys()
    }

    /// Adds the names of `other` that are not among `excepted`.
    pub fn inherit(&mut self, other: &Self, excepted: &BTreeSet<Name>) {
        let kept = other.0.iter().filter(|(name, _)| !excepted.contains(*name));
        self.0
            .extend(kept.map(|(name, addresses)| (name.clone(), addresses.clone())));
    }

    /// One line for each address, sorted as text, with no newline at the end.
    /// musl reads 512 bytes of a line, so a longer one is continued on another.
    pub fn render(&self) -> String {
        self.render_within(500)
    }

    pub fn render_within(&self, line_len: usize) -> String {
        let mut names_of: BTreeMap<IpAddr, BTreeSet<String>> = BTreeMap::new();
        for (name, addresses) in &self.0 {
            for address in addresses {
                names_of
                    .entry(*address)
                    .or_default()
                    .extend(name.host_text());
            }
        }
        let mut lines = BTreeSet::new();
        for (address, names) in names_of {
            let mut names = names.into_iter().peekable();
            while let Some(first) = names.next() {
                let mut line = format!("{address}\t{first}");
                while let Some(name) = names.next_if(|name| line.len() + name.len() < line_len) {
                    line.extend([" ", &name]);
                }
                lines.insert(line);
            }
        }
        Vec::from_iter(lines).join("\n")
    }

    /// Leaves out wildcards, and the odd bytes that a zone file can put in a name.
    fn add(&mut self, name: NameRef<'_>, addresses: impl IntoIterator<Item = IpAddr>) {
        let (name, mut addresses) = (Name::from(name), addresses.into_iter().peekable());
        if addresses.peek().is_some() && name.host_text().is_some() {
            self.0.entry(name).or_default().extend(addresses);
        }
    }
}

/// Follows the published snapshot without keeping it alive.
pub struct View {
    current: Current,
    config: Arc<Config>,
    seen: Weak<Snapshot>,
    pub entries: Entries,
    /// Whether every source has finished its first listing.
    pub is_complete: bool,
}

impl View {
    pub fn new(current: Current, config: Arc<Config>) -> Self {
        Self {
            current,
            config,
            seen: Weak::new(),
            entries: Entries::default(),
            is_complete: false,
        }
    }

    /// Returns whether the view changed.
    pub fn refresh(&mut self) -> bool {
        let snapshot = self.current.load_full();
        if self.seen.as_ptr() == Arc::as_ptr(&snapshot) {
            return false;
        }
        self.seen = Arc::downgrade(&snapshot);
        let entries = Entries::of(&snapshot, &self.config);
        let is_complete = snapshot.is_complete();
        let has_changed = entries != self.entries || is_complete != self.is_complete;
        (self.entries, self.is_complete) = (entries, is_complete);
        has_changed
    }
}

/// `ns.dns.<zone>` differs from server to server.
fn is_own_name_server(snapshot: &Snapshot, name: NameRef<'_>) -> bool {
    name.labels()
        .take(2)
        .eq(crate::record::NAME_SERVER.map(str::as_bytes))
        && name
            .suffixes()
            .nth(2)
            .is_some_and(|apex| snapshot.zone_at(apex).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Fixture, service, slice};

    fn rendered(flags: &[&str]) -> String {
        let manifest = service("db", "clusterIP: None")
            + &slice(
                "db-a",
                "",
                "{addresses: [10.1.0.1], hostname: db-0}, {addresses: [10.1.0.2]}",
            );
        let mut fixture = Fixture::cluster(flags, &manifest);
        let zone = "$ORIGIN corp.example.\n@ SOA ns admin 1 1 1 1 1\n\
                    b A 10.0.0.9\na A 10.0.0.9\na A 10.0.0.10\na AAAA fd00::1\n\
                    www CNAME b\nfar CNAME elsewhere.example.\nloop CNAME loop\n\
                    * A 10.0.0.1\nx\\010y A 10.0.0.2\nx\\032y A 10.0.0.3\nx\\.y A 10.0.0.4\n\
                    ns.dns A 10.0.0.53\n";
        assert_eq!(fixture.load("corp.zone", zone), Ok(vec![]));
        Entries::of(&fixture.store.snapshot, &fixture.config).render()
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
            rendered(&["--hosts-file=unused", "--hosts-suffix=svc.cluster.local"]),
            "10.1.0.1\tdb-0.db.shop.svc.cluster.local db.shop.svc.cluster.local\n\
             10.1.0.2\tdb.shop.svc.cluster.local"
        );
    }
}
