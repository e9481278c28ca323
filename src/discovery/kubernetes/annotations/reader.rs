//! Reads the text that users put in annotations and host fields. What is not
//! valid is skipped, with a note of why, and the rest still counts.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::objects::{Claim, Destination, Object, Target};
use crate::config::Config;
use crate::record::Name;

pub const INTERNAL: &str = "dns.alpha.kubernetes.io/internal";
pub const EXTERNAL: &str = "dns.alpha.kubernetes.io/external";
pub const HOSTNAME: &str = "external-dns.alpha.kubernetes.io/hostname";
pub const INTERNAL_HOSTNAME: &str = "external-dns.alpha.kubernetes.io/internal-hostname";
const TARGET: &str = "external-dns.alpha.kubernetes.io/target";
const TTL: &str = "external-dns.alpha.kubernetes.io/ttl";

pub struct Reader<'r> {
    pub config: &'r Config,
    annotations: BTreeMap<String, String>,
    pub object: Object,
}

impl<'r> Reader<'r> {
    pub fn new(config: &'r Config, annotations: BTreeMap<String, String>) -> Self {
        Self {
            config,
            annotations,
            object: Object::default(),
        }
    }

    pub fn has(&self, annotation: &str) -> bool {
        self.annotations.contains_key(annotation) && !self.items(annotation).is_empty()
    }

    pub fn asks_for_names(&self) -> bool {
        ([INTERNAL, EXTERNAL, HOSTNAME, INTERNAL_HOSTNAME].iter()).any(|key| self.has(key))
    }

    /// The names in an annotation that may be served.
    pub fn names(&mut self, annotation: &str) -> Vec<Name> {
        let items = self.items(annotation);
        let names = items.iter().map(|text| self.served_name(annotation, text));
        names.flatten().collect()
    }

    pub fn served_name(&mut self, field: &str, text: &str) -> Option<Name> {
        let name = self.host_pattern(field, text)?;
        let outcome = self.config.check_in_zones(&name);
        if outcome.is_err() {
            self.object.refused.push(name);
            return None;
        }
        Some(name)
    }

    /// A host name, or a wildcard.
    pub fn host_pattern(&mut self, field: &str, text: &str) -> Option<Name> {
        let name = match text.strip_prefix("*.") {
            Some(parent) => parent.parse().and_then(|name: Name| name.prefixed(&["*"])),
            None => text.parse(),
        };
        name.map_err(|error| self.skip(format!("{text:?} in {field} is no name: {error}")))
            .ok()
    }

    /// Takes addresses and host names, and ignores empty text.
    pub fn destination<T: AsRef<str>>(
        &mut self,
        field: &str,
        texts: impl IntoIterator<Item = T>,
    ) -> Destination {
        let mut destination = Destination::default();
        for text in texts {
            let text = text.as_ref();
            match (text.parse::<IpAddr>(), text.parse::<Name>()) {
                _ if text.is_empty() => {}
                (Ok(address), _) => _ = destination.addresses.insert(address),
                // No top-level domain is a number, so that is a mistyped address.
                (_, Ok(host)) if !text.bytes().all(|b| b.is_ascii_digit() || b == b'.') => {
                    destination.hosts.insert(host);
                }
                _ => self.skip(format!(
                    "{text:?} in {field} is neither an address nor a host name; correct it"
                )),
            }
        }
        destination
    }

    /// What the `target` annotation puts in place of the object's own addresses.
    pub fn chosen_destination(&mut self) -> Option<Destination> {
        (self.has(TARGET)).then(|| self.destination(TARGET, self.items(TARGET)))
    }

    pub fn claim(&mut self, names: Vec<Name>, target: Target) {
        if !names.is_empty() {
            let target = self.chosen_destination().map_or(target, Target::Fixed);
            self.object.claims.push(Claim { names, target });
        }
    }

    pub fn claim_annotated(&mut self, annotations: &[&str], target: Target) {
        let names = annotations.iter().flat_map(|key| self.names(key)).collect();
        self.claim(names, target);
    }

    /// For an object with no address of its own, which only a `target` can make up for.
    pub fn claim_without_address(&mut self, annotations: &[&str], why: &str) {
        if self.has(TARGET) {
            self.claim_annotated(annotations, Target::Fixed(Destination::default()));
        } else if let Some(key) = annotations.iter().find(|key| self.has(key)) {
            self.skip(format!("{key} gives no name: {why}, or add {TARGET}"));
        }
    }

    pub fn skip(&mut self, fault: String) {
        if !self.object.faults.contains(&fault) {
            self.object.faults.push(fault);
        }
    }

    pub fn finish(mut self) -> Option<Object> {
        if !self.object.claims.is_empty() {
            self.object.ttl = self.ttl();
        }
        Some(self.object).filter(|object| *object != Object::default())
    }

    fn ttl(&mut self) -> Option<u32> {
        let text = self.annotations.get(TTL)?.trim().to_owned();
        let as_time = || Some(humantime::parse_duration(&text).ok()?.as_secs());
        let seconds = text.parse().ok().or_else(as_time);
        let ttl = seconds.filter(|seconds| *seconds <= i32::MAX as u64);
        if ttl.is_none() {
            self.skip(format!(
                "{text:?} in {TTL} is no TTL; write one such as 60 or 1m"
            ));
        }
        ttl.map(|seconds| seconds as u32)
    }

    fn items(&self, annotation: &str) -> Vec<String> {
        let list = self.annotations.get(annotation).map_or("", String::as_str);
        let items = list.split(',').map(str::trim).filter(|i| !i.is_empty());
        items.map(str::to_owned).collect()
    }
}
