//! Keeps the program's table in step with the snapshot and the settings.
//!
//! The table is closed while it changes, and the socket answers meanwhile. So no client sees half
//! of a change, nor an old answer after a new one.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use super::entries::Entries;
use super::layout::{self, Control, Entry};
use super::limits::{Aside, Limits};
use super::parts::Parts;
use super::program::TableMaps;
use crate::forward::LiveSettings;
use crate::record::Name;
use crate::snapshot::{Bookmark, Snapshot, Zone};
use crate::sys;
use crate::wire::{CLASS_IN, NameRef, Type};

/// The program's maps, and what they were made from.
pub struct Table {
    maps: TableMaps,
    parts: Parts,
    /// Odd while the table is open.
    generation: u64,
    control: Control,
    settings: Arc<LiveSettings>,
    limits: Limits,
    /// Absent until the names have been filled in under `settings`.
    bookmark: Option<Bookmark>,
    /// The entries that say nothing, because a rule is about that name or one below it.
    ruled: BTreeSet<Name>,
    /// The names after whose change every entry is made anew.
    shaping: BTreeSet<Name>,
    /// The names that there was no room for. While there are any, no name is denied.
    left_out: BTreeSet<Name>,
    pub aside: Option<Aside>,
}

impl Table {
    pub fn new(maps: TableMaps, parts: Parts) -> Self {
        let settings = parts.live.load_full();
        let mut table = Self {
            maps,
            generation: 0,
            control: Control::default(),
            limits: Limits::of(&parts, &settings),
            settings,
            parts,
            bookmark: None,
            ruled: BTreeSet::new(),
            shaping: BTreeSet::new(),
            left_out: BTreeSet::new(),
            aside: None,
        };
        table.catch_up();
        table
    }

    /// Leaves every query to the socket, until [`Self::catch_up`].
    pub fn close(&mut self) {
        self.set_open(false);
    }

    /// Applies what has changed, and opens the table unless it has to stand aside.
    pub fn catch_up(&mut self) {
        self.close();
        let snapshot = self.parts.current.load_full();
        let settings = self.parts.live.load_full();
        if !Arc::ptr_eq(&settings, &self.settings) {
            self.limits = Limits::of(&self.parts, &settings);
            self.settings = settings;
            self.bookmark = None;
        }

        let zone = self.listed_zone(&snapshot);
        self.aside = self.reason_to_stand_aside(zone.is_some());
        let Some(zone) = zone else {
            self.bookmark = None;
            return;
        };
        let denial_ttl = self.limits.denial_ttl.limit(zone.negative_ttl());
        self.update_names(&snapshot, zone.apex(), denial_ttl);
        self.control = Control {
            listeners: Vec::new(),
            udp_size: self.limits.udp_size,
            forwards: self.settings.policy.forwards(),
            may_deny: self.limits.may_deny && self.left_out.is_empty(),
            wants_reports: snapshot.clients().identifies(),
            soa: denial_record(zone, denial_ttl),
        };
        self.renew(&snapshot);
        self.set_open(self.aside.is_none());
    }

    /// Shows that the server lives, and notices a reload or a `tail`. Call it often.
    pub fn tend(&mut self) {
        let is_reloaded = !Arc::ptr_eq(&self.parts.live.load(), &self.settings);
        let is_listed = self.bookmark.is_some();
        if is_reloaded || self.reason_to_stand_aside(is_listed) != self.aside {
            self.catch_up();
        }
        self.renew(&self.parts.current.load_full());
    }

    /// The kernel's domain, once all its names are known.
    fn listed_zone<'s>(&self, snapshot: &'s Snapshot) -> Option<&'s Zone> {
        let domain = self.parts.domain()?;
        let zone = snapshot.zone_at(domain)?;
        (!snapshot.is_incomplete_within(domain)).then_some(zone)
    }

    fn reason_to_stand_aside(&self, is_listed: bool) -> Option<Aside> {
        let tail = self.parts.tail.has_listeners().then_some(Aside::Tail);
        // Only if this is the sole reason does a predecessor's program stay.
        let listing = (!is_listed).then_some(Aside::Listing);
        self.limits.aside.or(tail).or(listing)
    }

    fn update_names(&mut self, snapshot: &Snapshot, domain: NameRef<'_>, denial_ttl: u32) {
        let settings = Arc::clone(&self.settings);
        let listeners = self.parts.addresses.clone();
        let entries = Entries {
            snapshot,
            policy: &settings.policy,
            reports: &settings.reports,
            domain,
            denial_ttl,
            listeners: &listeners,
        };

        let bookmark = self.bookmark.replace(snapshot.bookmark());
        let changed = self.changed_alone(&entries, bookmark);
        for name in changed.unwrap_or_else(|| self.start_afresh(&entries)) {
            self.store(&entries, name);
        }
        // The change may have made room.
        while let Some(name) = self.left_out.first().cloned()
            && self.store(&entries, name)
        {}
    }

    /// The entries that have changed since `bookmark`. Nothing if any others may have too.
    fn changed_alone(
        &self,
        entries: &Entries<'_>,
        bookmark: Option<Bookmark>,
    ) -> Option<Vec<Name>> {
        let mut changed = entries.snapshot.changed_since(&bookmark?)?;
        // If a route's `serve` lists a zone above the domain first, that zone denies all the
        // domain's names from the moment when it exists.
        let holds_domain = |name: &Name| entries.domain.is_within(name.as_ref());
        if changed.iter().any(holds_domain) {
            return None;
        }

        changed.retain(|name| entries.level(name.as_ref()).is_some());
        let shapes_others = |name: &Name| {
            let records = entries.snapshot.get(name.as_ref());
            self.shaping.contains(name) || records.is_some_and(|now| entries.shapes_others(now))
        };
        (!changed.iter().any(shapes_others)).then_some(changed)
    }

    /// Empties the table, and returns every name that belongs in it.
    fn start_afresh(&mut self, entries: &Entries<'_>) -> Vec<Name> {
        for key in Vec::from_iter(self.maps.names.keys().flatten()) {
            let _ = self.maps.names.remove(&key);
        }
        self.left_out.clear();

        let below_domain = entries
            .policy
            .ruled_names()
            .filter(|name| *name != entries.domain);
        let ruled = below_domain.filter_map(|name| entries.covering(name));
        self.ruled = ruled.map(Name::from).collect();

        self.shaping.clear();
        let mut names = Vec::from_iter(self.ruled.iter().cloned());
        for records in entries.snapshot.iter() {
            if entries.level(records.name()).is_some() {
                names.push(records.name().into());
                self.shaping.extend(
                    entries
                        .shapes_others(records)
                        .then(|| records.name().into()),
                );
            }
        }
        names
    }

    /// Brings one entry up to date. Returns false if there is no room for it.
    fn store(&mut self, entries: &Entries<'_>, name: Name) -> bool {
        // The program does not deny a child of an entry if it is too long to be a key.
        let Some(key) = layout::key(name.as_ref()) else {
            return true;
        };
        let entry = if self.ruled.contains(&name) {
            Some(Entry::default())
        } else {
            entries
                .snapshot
                .get(name.as_ref())
                .map(|records| entries.of(records))
        };

        let names = &mut self.maps.names;
        let outcome = entry.map(|entry| names.insert(key, entry.to_bytes(), 0));
        if !matches!(outcome, Some(Ok(()))) {
            // This fails only for a key that is not there.
            let _ = names.remove(&key);
        }
        if matches!(outcome, Some(Err(_))) {
            self.left_out.insert(name);
            return false;
        }
        self.left_out.remove(&name);
        true
    }

    /// Puts off the time at which the program steps aside by itself.
    fn renew(&mut self, snapshot: &Snapshot) {
        let now = sys::time_since_boot();
        let with_expiry =
            |address: SocketAddr| (address, now + self.grace_at(address.ip(), snapshot));
        let addresses = self.parts.addresses.iter().copied();
        self.control.listeners = addresses.map(with_expiry).collect();
        // A write to an array's only place cannot fail.
        let _ = self.maps.control.set(0, self.control.to_bytes(), 0);
    }

    /// Behind a Service's address, kube-proxy has live servers, which are better than a frozen table.
    /// The snapshot may not have that Service, so a node address counts too unless it is link-local.
    fn grace_at(&self, address: IpAddr, snapshot: &Snapshot) -> Duration {
        let is_link_local = match address {
            IpAddr::V4(ip) => ip.is_link_local(),
            IpAddr::V6(ip) => ip.is_unicast_link_local(),
        };
        let startup = &self.parts.startup;
        let is_borrowed = !is_link_local && startup.operation.node_address.contains(&address);
        let mut services = snapshot.services_near(address);
        if is_borrowed || services.any(|(_, service)| service.cluster_ips.contains(&address)) {
            return SHORT_GRACE;
        }
        startup.kernel.kernel_grace.max(SHORT_GRACE)
    }

    fn set_open(&mut self, is_open: bool) {
        if (self.generation % 2 == 1) != is_open {
            self.generation += 1;
            let _ = self.maps.generation.set(0, self.generation, 0);
        }
    }
}

/// The SOA as a denial has it.
fn denial_record(zone: &Zone, ttl: u32) -> Vec<u8> {
    let data = zone.soa();
    let parts: [&[u8]; 6] = [
        zone.apex().bytes(),
        &Type::SOA.0.to_be_bytes(),
        &CLASS_IN.to_be_bytes(),
        &ttl.to_be_bytes(),
        &(data.len() as u16).to_be_bytes(),
        data,
    ];
    parts.concat()
}

const SHORT_GRACE: Duration = Duration::from_secs(3);
