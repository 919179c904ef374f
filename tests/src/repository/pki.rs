//! A private certificate authority for loopback servers and their clients.

use std::path::PathBuf;
use std::sync::Arc;

use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair,
};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tempfile::TempDir;

/// The authority, with its files in a temporary directory.
pub struct Pki {
    issuer: CertifiedIssuer<'static, KeyPair>,
    dir: TempDir,
    /// The authority's certificate, in PEM.
    pub ca_file: PathBuf,
}

/// A certificate and its key.
pub struct Identity {
    /// The certificate, in PEM.
    pub cert_file: PathBuf,
    /// The key, in PEM.
    pub key_file: PathBuf,
    pub(super) certificate: Certificate,
    pub(super) key: KeyPair,
}

fn params(common_name: &str, host: &str, is_ca: IsCa) -> CertificateParams {
    let mut params = CertificateParams::new([host.to_owned()]).expect("a valid host");
    params
        .distinguished_name
        .push(DnType::CommonName, common_name);
    params.is_ca = is_ca;
    params
}

fn key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).expect("a key")
}

const CA: IsCa = IsCa::Ca(BasicConstraints::Unconstrained);

impl Pki {
    /// Makes a new authority.
    pub fn generate() -> Self {
        let issuer = CertifiedIssuer::self_signed(params("test CA", "ca.test", CA), key())
            .expect("a certificate");
        let dir = tempfile::tempdir().expect("a temporary directory");
        let ca_file = dir.path().join("ca.crt");
        std::fs::write(&ca_file, issuer.pem()).expect("a writable directory");
        Self {
            issuer,
            dir,
            ca_file,
        }
    }

    /// Issues a certificate for 127.0.0.1.
    pub fn issue(&self, name: &str) -> Identity {
        let key = key();
        let certificate = params(name, "127.0.0.1", IsCa::NoCa).signed_by(&key, &self.issuer);
        self.save(name, certificate.expect("a certificate"), key)
    }

    /// A certificate as `openssl req -x509` makes it: self-signed and marked as a CA.
    pub fn self_signed(&self, name: &str, host: &str, last_year: i32) -> Identity {
        let (mut params, key) = (params(name, host, CA), key());
        params.not_after = rcgen::date_time_ymd(last_year, 12, 31);
        self.save(name, params.self_signed(&key).expect("a certificate"), key)
    }

    fn save(&self, name: &str, certificate: Certificate, key: KeyPair) -> Identity {
        let [cert_file, key_file] =
            [("crt", certificate.pem()), ("key", key.serialize_pem())].map(|(extension, pem)| {
                let path = self.dir.path().join(name).with_extension(extension);
                std::fs::write(&path, pem).expect("a writable directory");
                path
            });
        Identity {
            cert_file,
            key_file,
            certificate,
            key,
        }
    }

    /// A server's settings. With `mutual`, clients need a certificate from this authority.
    pub fn server(&self, identity: &Identity, mutual: bool) -> ServerConfig {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add(self.issuer.der().clone()).expect("a valid root");
        let clients = match mutual {
            true => WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                .build()
                .expect("a verifier"),
            false => WebPkiClientVerifier::no_client_auth(),
        };
        ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("supported versions")
            .with_client_cert_verifier(clients)
            .with_single_cert(
                vec![identity.certificate.der().clone()],
                identity.key.serialize_der().try_into().expect("a key"),
            )
            .expect("a matching key")
    }
}
