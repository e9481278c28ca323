//! Works out where this pod is: its name, its namespace and the cluster domain.

use std::net::IpAddr;
use std::str::FromStr;

use super::error::{PlaceError, SearchLine};
use super::flags::{Flags, given};
use crate::record::{Label, Name, NameError};

/// The parts of this pod's DNS name, but for its Service.
pub struct PodPlace {
    pub host: Label,
    pub namespace: Label,
    /// A failure is kept for later, since addresses from the API server need no domain.
    domain: Result<Name, PlaceError>,
}

impl PodPlace {
    /// Takes what the flags leave open from the environment and from resolv.conf.
    pub fn of_this_pod(flags: &Flags) -> Result<Self, PlaceError> {
        let mut search = Vec::new();
        if let Ok((config, _options)) = hickory_resolver::system_conf::read_system_conf() {
            search.extend(config.search().iter().map(|domain| domain.to_ascii()));
        }
        let namespace = std::env::var("POD_NAMESPACE").ok();
        Self::find(flags, &crate::sys::host_name(), given(&namespace), &search)
    }

    /// `search` is that of resolv.conf, and `namespace` what the environment says.
    fn find(
        flags: &Flags,
        host_name: &str,
        namespace: Option<&str>,
        search: &[String],
    ) -> Result<Self, PlaceError> {
        let search_line = || SearchLine(search.to_vec());
        let search: Vec<String> = search
            .iter()
            .map(|entry| entry.trim_end_matches('.').to_ascii_lowercase())
            .collect();
        let entries = namespace_entries(&search);
        let likeliest = entries.first();

        let namespace = given(&flags.ns)
            .or(namespace)
            .or(likeliest.map(|entry| entry.namespace))
            .ok_or_else(|| PlaceError::NoNamespace(search_line()))?;

        let own_entry = entries.iter().find(|entry| entry.namespace == namespace);
        let domain = given(&flags.domain)
            .or(own_entry.map(|entry| entry.domain))
            .or(search.iter().find_map(|entry| entry.strip_prefix("svc.")))
            .or(likeliest.map(|entry| entry.domain))
            .ok_or_else(|| PlaceError::NoDomain(search_line()));

        // With setHostnameAsFQDN, the host name is the pod's full name.
        let host = host_name.split('.').next().unwrap_or_default();
        Ok(Self {
            host: parse_name("the host name", host)?,
            namespace: parse_name("the namespace", namespace)?,
            domain: domain.and_then(|domain| parse_name("the cluster domain", domain)),
        })
    }

    /// The cluster domain, or why it is not known.
    pub fn domain(&self) -> Result<&Name, PlaceError> {
        self.domain.as_ref().map_err(PlaceError::clone)
    }

    /// `<labels>.<namespace>.svc.<domain>`.
    pub fn full_name(&self, labels: &[&Label]) -> Result<Name, PlaceError> {
        let domain = self.domain()?;
        let mut labels: Vec<&str> = labels.iter().map(|label| label.as_str()).collect();
        labels.extend([self.namespace.as_str(), "svc"]);
        domain
            .prefixed(&labels)
            .map_err(|cause| PlaceError::BadName {
                what: "the name",
                text: format!("{}.{domain}", labels.join(".")),
                cause,
            })
    }
}

/// A search domain of the form `<namespace>.svc.<domain>`.
struct NamespaceEntry<'s> {
    namespace: &'s str,
    domain: &'s str,
}

/// The search domains that may be the kubelet's, the likeliest first.
fn namespace_entries(search: &[String]) -> Vec<NamespaceEntry<'_>> {
    let mut entries: Vec<NamespaceEntry<'_>> = search
        .iter()
        .filter_map(|entry| entry.split_once(".svc."))
        .map(|(namespace, domain)| NamespaceEntry { namespace, domain })
        .filter(|entry| !entry.namespace.contains('.'))
        .collect();
    // The kubelet also writes `svc.<domain>`, so an entry without that is someone else's.
    entries.sort_by_key(|entry| !search.contains(&format!("svc.{}", entry.domain)));
    entries
}

/// `$POD_IP`, then what the host name resolves to. Ask before any alias is
/// written, or an earlier pod of the same name could pass for this one.
pub async fn own_addresses() -> Vec<IpAddr> {
    let mut addresses = Vec::new();
    if let Ok(text) = std::env::var("POD_IP")
        && let Ok(address) = text.parse::<IpAddr>()
    {
        addresses.push(address);
    }
    if let Ok(sockets) = tokio::net::lookup_host((crate::sys::host_name(), 0)).await {
        addresses.extend(sockets.map(|socket| socket.ip()));
    }
    addresses.retain(|address| !address.is_loopback());
    addresses
}

/// Reads a name or a label. `what` says in an error which one it was.
pub fn parse_name<T: FromStr<Err = NameError>>(
    what: &'static str,
    text: &str,
) -> Result<T, PlaceError> {
    text.parse().map_err(|cause| PlaceError::BadName {
        what,
        text: text.to_owned(),
        cause,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::{Args, FromArgMatches};

    fn own_name(flags: &str, namespace: Option<&str>, search: &str) -> Result<String, PlaceError> {
        let command = Flags::augment_args(clap::Command::new("peers")).no_binary_name(true);
        let matches = command.get_matches_from(flags.split_whitespace());
        let flags = Flags::from_arg_matches(&matches).unwrap();
        let search: Vec<String> = search.split_whitespace().map(str::to_owned).collect();

        let place = PodPlace::find(&flags, "DB-0.db.shop", namespace, &search)?;
        let name = place.full_name(&[&place.host, &"db".parse().unwrap()])?;
        Ok(name.to_string())
    }

    #[test]
    fn the_domain_is_found_in_any_order() {
        for (flags, namespace, search) in [
            (
                "",
                Some("shop"),
                "shop.svc.k8s.example svc.k8s.example k8s.example",
            ),
            (
                "",
                None,
                "corp.example k8s.example. SVC.k8s.example. shop.svc.k8s.example.",
            ),
            (
                "",
                None,
                "old.svc.corp.example shop.svc.k8s.example svc.k8s.example",
            ),
            ("", Some("shop"), "svc.corp.example shop.svc.k8s.example"),
            ("--ns=shop", Some("other"), "svc.k8s.example"),
            ("--domain=k8s.example --ns=", None, "shop.svc.cluster.local"),
        ] {
            let got = own_name(flags, namespace, search).unwrap();
            assert_eq!(got, "db-0.db.shop.svc.k8s.example.", "{search}");
        }
    }

    #[test]
    fn a_failure_says_what_was_seen() {
        let error = own_name("", Some("shop"), "corp.example").unwrap_err();
        let error = error.to_string();
        assert!(
            error.contains("svc.<domain>") && error.contains("corp.example"),
            "{error}"
        );
        let error = own_name("--domain=k8s.example", None, "").unwrap_err();
        let error = error.to_string();
        assert!(error.contains("give -ns"), "{error}");
    }
}
