//! The servers that are measured, and what the tables call them.

use std::net::{Ipv4Addr, SocketAddr};

use crate::builds::Build;
use crate::reference::SERVICES;
use crate::support::lan;

/// A server that gets a row in a table.
#[derive(Clone, Copy, PartialEq)]
pub struct Contender {
    pub kind: Kind,
    /// Counts only for the kinds that run rollcall.
    pub build: Build,
    /// Loopback, unless its clients are behind a link.
    pub host: Ipv4Addr,
}

impl Contender {
    /// One for each kind, and after each that runs rollcall its twin from the baseline.
    pub fn with_baselines(kinds: &[Kind]) -> Vec<Self> {
        let mut contenders = Vec::new();
        for &kind in kinds {
            if kind.is_rollcall() {
                contenders.extend(Build::all().into_iter().map(|build| Self {
                    build,
                    ..kind.into()
                }));
            } else {
                contenders.push(kind.into());
            }
        }
        contenders
    }

    /// One that the machines on the bridge can reach.
    pub fn on_bridge(kind: Kind) -> Self {
        Self {
            host: lan::HUB.parse().unwrap(),
            ..kind.into()
        }
    }

    /// Where it serves DNS. Each has a port of its own, so that all can run at once.
    pub fn address(self) -> SocketAddr {
        let first_port = match self.build {
            Build::Current => 5300,
            Build::Baseline => 5400,
        };
        (self.host, first_port + self.kind as u16).into()
    }

    pub fn name(self) -> String {
        self.kind.name().replace("rollcall", self.build.name())
    }
}

impl From<Kind> for Contender {
    fn from(kind: Kind) -> Self {
        Self {
            kind,
            build: Build::Current,
            host: Ipv4Addr::LOCALHOST,
        }
    }
}

/// A program, with the settings that it is measured with.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Rollcall,
    /// With no watch, as a control for runs with changes.
    RollcallFromFile,
    /// With `--udp-pairs`.
    RollcallInPairs,
    /// With `--kernel-answers`.
    RollcallInKernel,
    /// It lists everything again about a second after each list.
    RollcallRelisting,
    /// With ten times the reference cluster, from a file.
    RollcallTenfold,
    RollcallForwarding,
    RollcallWithDeadUpstream,
    /// These two read the config files that the part `rules` writes.
    RollcallWithFewRules,
    RollcallWithManyRules,
    /// With kubeadm's Corefile, and with flags that say the same.
    RollcallWithCorefile,
    RollcallWithFlags,
    /// With that Corefile and a template, which flat keys cannot say.
    RollcallWithRoute,
    RollcallWithZonalNames,
    /// With a zone for annotations, an external zone and a multi-cluster domain.
    RollcallWithEveryZone,
    /// These two read the files that the part `clients` writes.
    RollcallIdentifying,
    RollcallWithPolicy,
    CoreDns,
    CoreDnsForwarding,
    Knot,
    Nsd,
    Gdnsd,
    Unbound,
    /// rollcall's answers inside hickory-server's loop.
    Hickory,
    /// The floor: it only sends each datagram back.
    Echo,
    EchoInPairs,
    /// Knot, with a wildcard for every outside name.
    Upstream,
}

impl Kind {
    pub fn is_echo(self) -> bool {
        matches!(self, Self::Echo | Self::EchoInPairs)
    }

    /// How many Services its cluster has.
    pub fn services(self) -> u32 {
        match self {
            Self::RollcallTenfold => SERVICES * 10,
            _ => SERVICES,
        }
    }

    fn is_rollcall(self) -> bool {
        self.name().starts_with("rollcall")
    }

    fn name(self) -> &'static str {
        match self {
            Self::Rollcall => "rollcall",
            Self::RollcallFromFile => "rollcall, with no watch",
            Self::RollcallInPairs => "rollcall, in pairs",
            Self::RollcallInKernel => "rollcall, in the kernel",
            Self::RollcallRelisting => "rollcall, relisting",
            Self::RollcallTenfold => "rollcall, tenfold",
            Self::RollcallForwarding => "rollcall, forwarding",
            Self::RollcallWithDeadUpstream => "rollcall, its upstream dead",
            Self::RollcallWithFewRules => "rollcall, with few rules",
            Self::RollcallWithManyRules => "rollcall, with many rules",
            Self::RollcallWithCorefile => "rollcall, with kubeadm's Corefile",
            Self::RollcallWithFlags => "rollcall, with the same as flags",
            Self::RollcallWithRoute => "rollcall, with a template added",
            Self::RollcallWithZonalNames => "rollcall, with zonal names",
            Self::RollcallWithEveryZone => "rollcall, with every kind of zone",
            Self::RollcallIdentifying => "rollcall, identifying",
            Self::RollcallWithPolicy => "rollcall, with a policy",
            Self::CoreDns | Self::CoreDnsForwarding => "CoreDNS",
            Self::Knot => "Knot",
            Self::Nsd => "NSD",
            Self::Gdnsd => "gdnsd",
            Self::Unbound => "Unbound",
            Self::Hickory => "hickory-server's loop",
            Self::Echo => "echo floor",
            Self::EchoInPairs => "echo floor, in pairs",
            Self::Upstream => "the upstream",
        }
    }
}
