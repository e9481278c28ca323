//! Certificates: those that upstreams are checked against, and this server's own.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use arc_swap::ArcSwapOption;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::{ClientHello, ResolvesServerCert};
use tokio_rustls::rustls::sign::CertifiedKey;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};

use crate::config::Encryption;
use crate::files::reload::Reloadable;
use crate::files::text::{self, FileError};

/// Trusts the certificates in `authorities`, or else the system's.
pub fn client_config(authorities: Option<&Path>) -> Result<Arc<ClientConfig>, String> {
    let builder =
        ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| error.to_string())?;
    let Some(path) = authorities else {
        let builder = builder.with_platform_verifier().map_err(|error| {
            format!("cannot use the system's certificates: {error}; give --forward-tls-ca FILE")
        })?;
        return Ok(Arc::new(builder.with_no_client_auth()));
    };
    let mut roots = RootCertStore::empty();
    for certificate in read_certificates(path).map_err(|error| error.to_string())? {
        (roots.add(certificate)).map_err(|error| FileError::new(path, error).to_string())?;
    }
    let config = builder.with_root_certificates(roots);
    Ok(Arc::new(config.with_no_client_auth()))
}

/// This server's certificate and key. New connections get the latest pair that matches.
#[derive(Clone, Debug)]
pub struct Identity {
    certificate: PathBuf,
    key: PathBuf,
    current: Arc<ArcSwapOption<CertifiedKey>>,
}

impl Identity {
    /// Nothing if the flags name none.
    pub fn of(flags: &Encryption) -> Option<Self> {
        Some(Self {
            certificate: flags.tls_cert.clone()?,
            key: flags.tls_key.clone()?,
            current: Arc::default(),
        })
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        vec![self.certificate.clone(), self.key.clone()]
    }

    pub fn server_config(&self, protocol: &str) -> std::io::Result<Arc<ServerConfig>> {
        let builder =
            ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let builder = builder
            .map_err(std::io::Error::other)?
            .with_no_client_auth();
        let mut config = builder.with_cert_resolver(Arc::new(self.clone()));
        config.alpn_protocols = vec![protocol.into()];
        Ok(Arc::new(config))
    }
}

impl ResolvesServerCert for Identity {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.current.load_full()
    }
}

impl Reloadable for Identity {
    fn reads_all_at_once(&self) -> bool {
        true
    }

    fn load(&mut self, _: &Path) -> Result<Vec<FileError>, FileError> {
        let chain = read_certificates(&self.certificate)?;
        let key = PrivateKeyDer::from_pem_slice(text::read(&self.key, MAX_MIB)?.as_bytes());
        let key = key.map_err(|_| {
            FileError::new(
                &self.key,
                "has no private key; save one as PEM, with no passphrase",
            )
        })?;
        let pair = CertifiedKey::from_der(chain, key, &provider()).map_err(|error| {
            let message = format!(
                "cannot be used with {}: {error}; give a certificate and its own key",
                self.key.display()
            );
            FileError::new(&self.certificate, message)
        })?;
        self.current.store(Some(Arc::new(pair)));
        Ok(Vec::new())
    }

    fn commit(&mut self, _: Instant) {}
}

/// The one provider that kube and quinn use too.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is small and quick to build"
)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, FileError> {
    let text = text::read(path, MAX_MIB)?;
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(text.as_bytes()).collect();
    (certificates
        .ok()
        .filter(|certificates| !certificates.is_empty()))
    .ok_or_else(|| FileError::new(path, "has no certificate, or a damaged one; save it as PEM"))
}

const MAX_MIB: u64 = 4;
