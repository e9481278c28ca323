//! Works out where this pod is: its name, its namespace and the cluster domain.

use std::net::IpAddr;

use super::flags::{Flags, given};
use crate::record::{Label, Name};

pub struct Place {
    pub host: Label,
    pub namespace: Label,
    /// Not needed for addresses that come from the API server.
    pub domain: Result<Name, String>,
}

impl Place {
    /// `search` is that of resolv.conf, and `namespace` what the environment says.
    pub fn find(
        flags: &Flags,
        host_name: &str,
        namespace: Option<&str>,
        search: &[String],
    ) -> Result<Self, String> {
        let saw = format!("the search line of /etc/resolv.conf has {search:?}");
        let search = search
            .iter()
            .map(|entry| entry.trim_end_matches('.').to_ascii_lowercase());
        let search: Vec<String> = search.collect();
        // The kubelet writes both `<namespace>.svc.<domain>` and `svc.<domain>`.
        let mut pairs: Vec<(&str, &str)> = (search.iter())
            .filter_map(|entry| entry.split_once(".svc."))
            .filter(|(namespace, _)| !namespace.contains('.'))
            .collect();
        pairs.sort_by_key(|(_, domain)| !search.contains(&format!("svc.{domain}")));

        let namespace = given(&flags.ns).or(namespace);
        let namespace = namespace
            .or(pairs.first().map(|pair| pair.0))
            .ok_or_else(|| {
                format!("the namespace is not known, and {saw}; give -ns, or set POD_NAMESPACE")
            })?;
        let domain = given(&flags.domain)
            .or(pairs
                .iter()
                .find(|pair| pair.0 == namespace)
                .map(|pair| pair.1))
            .or(search.iter().find_map(|entry| entry.strip_prefix("svc.")))
            .or(pairs.first().map(|pair| pair.1))
            .ok_or_else(|| format!("looked for svc.<domain>, but {saw}; give -domain"));
        // With setHostnameAsFQDN, the host name is the pod's full name.
        let host = host_name.split('.').next().unwrap_or_default();
        Ok(Self {
            host: parse("the host name", host)?,
            namespace: parse("the namespace", namespace)?,
            domain: domain.and_then(|domain| parse("the cluster domain", domain)),
        })
    }

    /// `<labels>.<namespace>.svc.<domain>`.
    pub fn full_name(&self, labels: &[&Label]) -> Result<Name, String> {
        let labels = labels
            .iter()
            .copied()
            .chain([&self.namespace])
            .map(Label::as_str);
        let labels: Vec<&str> = labels.chain(["svc"]).collect();
        let name = self.domain.as_ref()?.prefixed(&labels);
        name.map_err(|error| format!("{labels:?} make no name: {error}"))
    }
}

/// `$POD_IP`, then what the host name resolves to. Ask before any alias is
/// written, or an earlier pod of the same name could pass for this one.
pub async fn own_addresses() -> Vec<IpAddr> {
    let variable = std::env::var("POD_IP").ok().and_then(|ip| ip.parse().ok());
    let resolved = tokio::net::lookup_host((crate::sys::host_name(), 0)).await;
    let resolved = resolved.into_iter().flatten().map(|socket| socket.ip());
    let all = variable.into_iter().chain(resolved);
    all.filter(|address: &IpAddr| !address.is_loopback())
        .collect()
}

pub fn parse<T: std::str::FromStr<Err: std::fmt::Display>>(
    what: &str,
    text: &str,
) -> Result<T, String> {
    (text.parse()).map_err(|error| format!("{what} {text:?} is not valid: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::{Args, FromArgMatches};

    fn own_name(flags: &str, namespace: Option<&str>, search: &str) -> Result<String, String> {
        let command = Flags::augment_args(clap::Command::new("peers")).no_binary_name(true);
        let flags = Flags::from_arg_matches(&command.get_matches_from(flags.split_whitespace()));
        let search: Vec<String> = search.split_whitespace().map(str::to_owned).collect();
        let place = Place::find(&flags.unwrap(), "DB-0.db.shop", namespace, &search)?;
        Ok(place
            .full_name(&[&place.host, &"db".parse().unwrap()])?
            .to_string())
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
            let got = own_name(flags, namespace, search);
            assert_eq!(
                got.as_deref(),
                Ok("db-0.db.shop.svc.k8s.example."),
                "{search}"
            );
        }
    }

    #[test]
    fn a_failure_says_what_was_seen() {
        let error = own_name("", Some("shop"), "corp.example").unwrap_err();
        assert!(
            error.contains("svc.<domain>") && error.contains("corp.example"),
            "{error}"
        );
        let error = own_name("--domain=k8s.example", None, "").unwrap_err();
        assert!(error.contains("give -ns"), "{error}");
    }
}
