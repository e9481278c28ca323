//! Computes the SRV records of Services and endpoints.

use super::find::Parent;
use crate::record::{Port, Protocol, Service, Target};
use crate::wire::{Full, NameBuf, NameRef};

/// Which ports an SRV name asks for.
#[derive(Clone, Copy)]
pub(super) enum PortFilter<'q> {
    All,
    AnyNamed(Protocol),
    Named(Protocol, &'q [u8]),
}

impl PortFilter<'_> {
    pub fn matches_any(self, service: &Service) -> bool {
        if service.is_headless() {
            service.endpoints.ports().any(|port| self.matches(port))
        } else {
            service.ports.iter().any(|port| self.matches(port))
        }
    }

    fn matches(self, port: &Port) -> bool {
        let name = port.name.as_ref().map(|name| name.as_str().as_bytes());
        match self {
            Self::All => true,
            Self::AnyNamed(protocol) => port.protocol == protocol && name.is_some(),
            Self::Named(protocol, wanted) => port.protocol == protocol && name == Some(wanted),
        }
    }

    /// The numbers of the matching ports. One that serves two protocols comes once.
    fn numbers(self, sorted: &[Port]) -> impl Iterator<Item = u16> {
        (sorted.chunk_by(|a, b| a.number == b.number))
            .filter(move |same| same.iter().any(|port| self.matches(port)))
            .map(|same| same[0].number)
    }
}

/// The SRV records of one name.
#[derive(Clone, Copy)]
pub(super) struct SrvSet<'s> {
    pub parent: Parent<'s>,
    /// Set for the name of one endpoint.
    pub only: Option<Target<'s>>,
    pub filter: PortFilter<'s>,
}

impl SrvSet<'_> {
    pub fn len(self) -> usize {
        let counts = self
            .targets()
            .map(|(_, ports)| self.filter.numbers(ports).count());
        counts.sum()
    }

    /// Passes each target that has a matching port, with the numbers of those ports.
    pub fn for_each(
        self,
        mut handle: impl FnMut(NameRef<'_>, &mut dyn Iterator<Item = u16>) -> Result<(), Full>,
    ) -> Result<(), Full> {
        for (target, ports) in self.targets() {
            let mut numbers = self.filter.numbers(ports).peekable();
            if numbers.peek().is_none() {
                continue;
            }
            let name: Option<NameBuf> = match target {
                Some(target) => target.name(self.parent.name),
                None => Some(NameBuf::lowercase(self.parent.name)),
            };
            if let Some(name) = name {
                handle(name.as_ref(), &mut numbers)?;
            }
        }
        Ok(())
    }

    /// `None` stands for the Service itself.
    fn targets(&self) -> impl Iterator<Item = (Option<Target<'_>>, &[Port])> {
        let service = self.parent.service;
        let whole = self.only.is_none();
        let itself = (whole && !service.is_headless()).then_some((None, &*service.ports));
        let all = (whole && service.is_headless()).then(|| service.endpoints.targets());
        let endpoints = self.only.into_iter().chain(all.into_iter().flatten());
        (itself.into_iter()).chain(endpoints.map(|target| (Some(target), target.ports())))
    }
}
