//! Checks the labels, addresses and ports that objects hold as text.

use std::net::IpAddr;
use std::sync::Arc;

use crate::apiserver::shapes;
use crate::discovery::kubernetes::errors::ObjectError;
use crate::record::{Label, Port, Protocol};

/// `field` says in an error where `text` stood.
pub fn label(field: &'static str, text: &str) -> Result<Label, ObjectError> {
    text.parse().map_err(|error| ObjectError::NotDnsLabel {
        field,
        text: text.to_owned(),
        error,
    })
}

/// `field` says in an error where `text` stood.
pub fn address(field: &'static str, text: &str) -> Result<IpAddr, ObjectError> {
    text.parse().map_err(|_| ObjectError::NotAddress {
        field,
        text: text.to_owned(),
    })
}

/// The ports that can have an SRV record, sorted and each once.
pub fn ports(ports: &[shapes::Port]) -> Result<Arc<[Port]>, ObjectError> {
    let mut checked = Vec::with_capacity(ports.len());
    for port in ports {
        // A port with no number stands for all ports, which SRV cannot say.
        if port.port == 0 {
            continue;
        }
        checked.push(Port {
            number: u16::try_from(port.port).map_err(|_| ObjectError::PortNumber(port.port))?,
            protocol: protocol(&port.protocol)?,
            name: match port.name.as_str() {
                "" => None,
                name => Some(label("port name", name)?),
            },
        });
    }
    checked.sort_unstable();
    checked.dedup();
    Ok(checked.into())
}

fn protocol(text: &str) -> Result<Protocol, ObjectError> {
    match text.to_ascii_uppercase().as_str() {
        "" | "TCP" => Ok(Protocol::Tcp),
        "UDP" => Ok(Protocol::Udp),
        "SCTP" => Ok(Protocol::Sctp),
        _ => Err(ObjectError::Protocol(text.to_owned())),
    }
}
