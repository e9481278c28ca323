//! Certificates: this server's own, and those that upstreams are checked against.

use std::io;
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
use tokio_rustls::rustls::{self, ClientConfig, RootCertStore, ServerConfig};

use crate::config::EncryptionSettings;
use crate::files::reload::Loader;
use crate::files::text::{self, FileError};

/// This server's certificate and key, which are read again when their files change.
/// New connections get the latest pair that matches. Clones share that pair.
#[derive(Clone, Debug)]
pub struct Identity {
    certificate_path: PathBuf,
    key_path: PathBuf,
    current: Arc<ArcSwapOption<CertifiedKey>>,
}

impl Identity {
    /// The identity that the settings name, if any. Its files are not read yet.
    pub fn of(settings: &EncryptionSettings) -> Option<Self> {
        Some(Self {
            certificate_path: settings.tls_cert.clone()?,
            key_path: settings.tls_key.clone()?,
            current: Arc::default(),
        })
    }

    /// The files to follow.
    pub fn paths(&self) -> Vec<PathBuf> {
        vec![self.certificate_path.clone(), self.key_path.clone()]
    }

    /// The TLS settings of a listener that speaks `protocol`, given by its ALPN name.
    pub fn server_config(&self, protocol: &str) -> io::Result<Arc<ServerConfig>> {
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(self.clone()));
        config.alpn_protocols = vec![protocol.into()];
        Ok(Arc::new(config))
    }
}

impl ResolvesServerCert for Identity {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.current.load_full()
    }
}

impl Loader for Identity {
    fn reads_all_at_once(&self) -> bool {
        true
    }

    fn load(&mut self, _: &Path) -> Result<Vec<FileError>, FileError> {
        let chain = read_certificates(&self.certificate_path)?;
        let key = read_private_key(&self.key_path)?;

        let pair = CertifiedKey::from_der(chain, key, &provider()).map_err(|error| {
            let message = format!(
                "cannot be used with {}: {error}; give a certificate and its own key",
                self.key_path.display()
            );
            FileError::new(&self.certificate_path, message)
        })?;
        self.current.store(Some(Arc::new(pair)));
        Ok(Vec::new())
    }

    fn commit(&mut self, _: Instant) {}
}

/// Why the certificate authorities for outgoing connections cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum TrustError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("cannot use the system's certificates: {0}; give --forward-tls-ca FILE")]
    System(rustls::Error),
    #[error(transparent)]
    Provider(rustls::Error),
}

/// The TLS settings of outgoing connections. They trust the certificates in the file
/// `authorities`, or else the system's.
pub fn client_config(authorities: Option<&Path>) -> Result<Arc<ClientConfig>, TrustError> {
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(TrustError::Provider)?;
    let builder = match authorities {
        Some(path) => builder.with_root_certificates(read_authorities(path)?),
        None => builder
            .with_platform_verifier()
            .map_err(TrustError::System)?,
    };
    Ok(Arc::new(builder.with_no_client_auth()))
}

/// The one provider that kube and quinn use too.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is small and quick to build"
)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn read_authorities(path: &Path) -> Result<RootCertStore, FileError> {
    let mut roots = RootCertStore::empty();
    for certificate in read_certificates(path)? {
        roots
            .add(certificate)
            .map_err(|error| FileError::new(path, error))?;
    }
    Ok(roots)
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, FileError> {
    const NO_CERTIFICATE: &str = "has no certificate, or a damaged one; save it as PEM";

    let pem = text::read(path, MAX_PEM_MIB)?;
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    match parsed {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(FileError::new(path, NO_CERTIFICATE)),
    }
}

fn read_private_key(path: &Path) -> Result<PrivateKeyDer<'static>, FileError> {
    const NO_KEY: &str = "has no private key; save one as PEM, with no passphrase";

    let pem = text::read(path, MAX_PEM_MIB)?;
    // The parser's own error is dropped, because it may quote a line of the key.
    PrivateKeyDer::from_pem_slice(pem.as_bytes()).map_err(|_| FileError::new(path, NO_KEY))
}

const MAX_PEM_MIB: u64 = 4;
