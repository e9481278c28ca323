//! The flags of encrypted listeners and of zone transfers.

use std::net::SocketAddr;
use std::path::PathBuf;

use super::values::{Listen, Network, socket_address};

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Encrypted listeners")]
pub struct Encryption {
    /// Serve DNS over TLS here [repeats]
    #[arg(long, value_name = "ADDR", value_delimiter = ',')]
    pub tls_listen: Vec<Listen>,
    /// Serve DNS over HTTPS here, at /dns-query [repeats]
    #[arg(long, value_name = "ADDR", value_delimiter = ',')]
    pub https_listen: Vec<Listen>,
    /// Serve DNS over QUIC here [repeats]
    #[arg(long, value_name = "ADDR", value_delimiter = ',')]
    pub quic_listen: Vec<Listen>,
    /// The certificate chain, as PEM
    #[arg(long, value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
}

impl Encryption {
    pub(super) fn check(&self) -> Result<(), &'static str> {
        let listeners = self.tls_listen.len() + self.https_listen.len() + self.quic_listen.len();
        match (listeners, &self.tls_cert, &self.tls_key) {
            (0, None, None) | (1.., Some(_), Some(_)) => Ok(()),
            (0, ..) => {
                Err("--tls-cert and --tls-key need --tls-listen, --https-listen or --quic-listen")
            }
            _ => Err("an encrypted listener needs both --tls-cert and --tls-key"),
        }
    }
}

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Zone transfers")]
pub struct Transfers {
    /// Let these addresses transfer the zones [repeats]
    #[arg(long, value_name = "CIDR", value_delimiter = ',')]
    pub transfer_allow: Vec<Network>,
    /// Also require a TSIG signature by a key in this file
    #[arg(long, value_name = "FILE")]
    pub transfer_key_file: Option<PathBuf>,
    /// Tell this secondary when a zone changes [repeats]
    #[arg(long, value_name = "ADDR", value_delimiter = ',')]
    #[arg(value_parser = |text: &str| socket_address(text, 53))]
    pub transfer_notify: Vec<SocketAddr>,
}

impl Transfers {
    pub fn are_on(&self) -> bool {
        !self.transfer_allow.is_empty()
    }

    pub(super) fn check(&self) -> Result<(), &'static str> {
        if !self.are_on() && (self.transfer_key_file.is_some() || !self.transfer_notify.is_empty())
        {
            return Err(
                "transfers are refused until allowed; add --transfer-allow with the \
                        secondaries' addresses",
            );
        }
        Ok(())
    }
}
