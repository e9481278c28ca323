//! peer-finder: runs a command with the members of a StatefulSet, at the start
//! and whenever they change.

mod children;
mod flags;
mod place;
mod pods;
mod srv;

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::process::Command;
use std::time::Duration;

use crate::apiserver::Access;
use crate::record::{Label, Name};
use children::{Children, Signals};
use flags::{AddressType, given};
pub use flags::{Flags, with_double_dashes};
use place::{Place, parse};

pub struct Finder {
    source: Source,
    own_addresses: Vec<IpAddr>,
    on_start: Script,
    on_change: Option<Script>,
    stays_alive: bool,
}

enum Source {
    Srv(Box<srv::Lookup>),
    Pods(pods::Pods),
}

/// Peers that include this pod.
struct Group {
    peers: BTreeSet<String>,
    own: String,
    /// With the address types.
    own_address: Option<IpAddr>,
}

#[derive(Clone)]
struct Script {
    flag: &'static str,
    program: String,
    arguments: Vec<String>,
}

impl Finder {
    /// An error is one of usage.
    pub async fn new(flags: &Flags) -> Result<Self, String> {
        let on_change = Script::parse("-on-change", given(&flags.on_change))?;
        let on_start = Script::parse("-on-start", given(&flags.on_start))?.or(on_change.clone());
        Ok(Self {
            on_start: on_start.ok_or("there is nothing to run; give -on-start or -on-change")?,
            own_addresses: Vec::new(),
            source: Source::new(flags).await?,
            on_change,
            stays_alive: flags.stay_alive,
        })
    }

    /// Returns the exit code.
    pub async fn run(mut self) -> Result<u8, String> {
        let mut signals = Signals::new().map_err(|error| error.to_string())?;
        let (children, mut has_started) = (Children::default(), false);
        let ending = tokio::select! {
            outcome = self.follow(&children, &mut has_started) => return outcome.map(|()| 0),
            ending = children.supervise(&mut signals) => ending,
        };
        children.wait_for_all(&mut signals).await;
        // An init container that was cut short must not count as done.
        Ok(if has_started {
            0
        } else {
            128 + ending.as_raw_value() as u8
        })
    }

    async fn follow(&mut self, children: &Children, has_started: &mut bool) -> Result<(), String> {
        self.own_addresses = place::own_addresses().await;
        let (mut last, mut said) = (BTreeSet::new(), BTreeSet::new());
        loop {
            let script = match has_started {
                true => self.on_change.as_ref(),
                false => Some(&self.on_start),
            };
            match (self.source.group(&self.own_addresses).await, script) {
                (Err(awaited), _) if said.insert(awaited.clone()) => tracing::info!("{awaited}"),
                (Ok(group), Some(script)) if group.peers != last => {
                    script
                        .run(children, &group, self.own_addresses.first().copied())
                        .await?;
                    (last, *has_started) = (group.peers, true);
                    said.clear();
                }
                _ => {}
            }
            if *has_started && self.on_change.is_none() && !self.stays_alive {
                return Ok(());
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

impl Source {
    async fn new(flags: &Flags) -> Result<Self, String> {
        let resolv_conf = hickory_resolver::system_conf::read_system_conf().ok();
        let search = resolv_conf.iter().flat_map(|(config, _)| config.search());
        let search: Vec<String> = search.map(|domain| domain.to_ascii()).collect();
        let namespace = std::env::var("POD_NAMESPACE").ok();
        let place = Place::find(flags, &crate::sys::host_name(), given(&namespace), &search)?;
        let service = given(&flags.service).map(|name| parse::<Label>("-service", name));
        let service = service.transpose()?;

        let Some(selector) = given(&flags.selector) else {
            let service = service.ok_or("give -service, or -selector")?;
            if given(&flags.kubeconfig).or(given(&flags.master)).is_some()
                || flags.hosts_file.is_some()
            {
                tracing::warn!("-kubeconfig, -master and -hosts-file apply only with -selector");
            }
            let own_name = place.full_name(&[&place.host, &service])?;
            let lookup =
                srv::Lookup::new(place.full_name(&[&service])?, own_name, flags.address_type);
            return lookup.map(Box::new).map(Self::Srv);
        };
        if flags.address_type == AddressType::Dns {
            place.domain.as_ref()?;
        }
        let server = given(&flags.master).map(|url| parse("-master", url));
        let access = Access {
            kubeconfig: given(&flags.kubeconfig).map(Into::into),
            server: server.transpose()?,
        };
        let (address_type, alias_file) = (flags.address_type, flags.alias_file());
        let pods = pods::Pods::watch(access, selector, place, service, address_type, alias_file);
        pods.await.map(Self::Pods)
    }

    async fn group(&mut self, own_addresses: &[IpAddr]) -> Result<Group, String> {
        match self {
            Self::Srv(lookup) => lookup.group(own_addresses).await,
            Self::Pods(pods) => pods.group(own_addresses).await,
        }
    }
}

impl Group {
    fn of_names(peers: BTreeSet<String>, own: &Name) -> Self {
        Self {
            peers,
            own: own.host_text().unwrap_or_default(),
            own_address: None,
        }
    }

    fn of_addresses(peers: impl Iterator<Item = IpAddr>, own: IpAddr) -> Self {
        Self {
            peers: peers.map(|address| address.to_string()).collect(),
            own: own.to_string(),
            own_address: Some(own),
        }
    }
}

impl Script {
    fn parse(flag: &'static str, text: Option<&str>) -> Result<Option<Self>, String> {
        let words = shell_words::split(text.unwrap_or_default());
        let words = words.map_err(|error| format!("{flag}: {error}; balance the quotes"))?;
        let mut words = words.into_iter();
        Ok(words.next().map(|program| Self {
            flag,
            program,
            arguments: words.collect(),
        }))
    }

    async fn run(
        &self,
        children: &Children,
        group: &Group,
        pod_address: Option<IpAddr>,
    ) -> Result<(), String> {
        let family = |address: IpAddr| if address.is_ipv6() { "IPv6" } else { "IPv4" };
        let mut command = Command::new(&self.program);
        command
            .args(&self.arguments)
            .env("HOST_ADDRESS", &group.own);
        command.env("HOST_ADDRESS_TYPE", group.own_address.map_or("DNS", family));
        command.envs(
            group
                .own_address
                .map(|address| ("POD_IP", address.to_string())),
        );
        let pod_address = group.own_address.or(pod_address);
        command.envs(pod_address.map(|address| ("POD_IP_TYPE", family(address))));

        let Self { flag, program, .. } = self;
        tracing::info!("running {flag} with {} peers", group.peers.len());
        let input = group.peers.iter().flat_map(|peer| [peer, "\n"]).collect();
        match children.run(&mut command, input).await {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(format!("{flag}: {program} failed with {status}")),
            Err(error) => Err(format!(
                "{flag}: cannot run {program}: {error}; name an executable file, as no shell is used"
            )),
        }
    }
}

const POLL_INTERVAL: Duration = Duration::from_secs(1);
