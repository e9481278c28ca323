//! Finds the addresses of a seed or a feeder. It may be this server that the
//! machine asks for names, so the C library comes last.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use crate::config::{Config, HostPort};
use crate::record::Name;
use crate::snapshot::Current;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lookup {
    /// The C library is asked only for a name that is not known here.
    KnownFirst,
    /// It is always asked, since what is known here may be what is out of date.
    Everywhere,
}

pub async fn locate(
    host: &HostPort,
    current: &Current,
    config: &Config,
    lookup: Lookup,
) -> Result<Vec<SocketAddr>, String> {
    let (name, port) = match host {
        HostPort::Address(address) => return Ok(vec![*address]),
        HostPort::Name(name, port) => (name, *port),
    };
    let mut addresses: Vec<IpAddr> = current.load().addresses_of(name.as_ref()).collect();
    let variable = service_variable(name, config);
    // Both count, since what this server knows is only as fresh as its last feeder.
    addresses.extend(
        variable
            .as_ref()
            .and_then(|v| std::env::var(v).ok()?.parse::<IpAddr>().ok()),
    );
    let mut found = BTreeSet::from_iter(addresses.into_iter().map(|ip| SocketAddr::new(ip, port)));
    let asking = async {
        if found.is_empty() || lookup == Lookup::Everywhere {
            found.extend(
                tokio::net::lookup_host((name.host_text().unwrap_or_default(), port)).await?,
            );
        }
        Ok::<_, std::io::Error>(())
    };
    let outcome = tokio::time::timeout(LOOKUP_TIME, asking).await;
    let outcome = outcome.unwrap_or_else(|elapsed| Err(elapsed.into()));
    let outcome = if found.is_empty() { outcome } else { Ok(()) };
    outcome
        .map(|()| Vec::from_iter(found))
        .map_err(|error| match variable {
            Some(variable) => format!(
                "cannot resolve it ({error}); set {variable}, as the kubelet does in the Service's \
             own namespace, or give an address"
            ),
            None => format!("cannot resolve it: {error}"),
        })
}

/// The variable in which the kubelet gives a Service's cluster IP.
fn service_variable(name: &Name, config: &Config) -> Option<String> {
    let text = name.host_text()?;
    let labels: Vec<&str> = text.splitn(4, '.').collect();
    let is_service = match labels[..] {
        [_, _, "svc"] => true,
        [_, _, "svc", _] => config.is_in_cluster_domain(name.as_ref()),
        _ => false,
    };
    is_service.then(|| {
        format!(
            "{}_SERVICE_HOST",
            labels[0].to_uppercase().replace('-', "_")
        )
    })
}

const LOOKUP_TIME: Duration = Duration::from_secs(5);
