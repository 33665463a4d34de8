//! How far a connection to a database server is encrypted and checked, in libpq's terms.

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mode {
    Disable,
    #[default]
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().replace('_', "-").as_str() {
            "disable" | "disabled" | "false" => Ok(Self::Disable),
            "allow" | "prefer" | "preferred" => Ok(Self::Prefer),
            "require" | "required" => Ok(Self::Require),
            "verify-ca" => Ok(Self::VerifyCa),
            "verify-full" | "verify-identity" | "true" => Ok(Self::VerifyFull),
            _ => Err(format!(
                "sslmode is `{text}`; use disable, prefer, require, verify-ca or verify-full"
            )),
        }
    }
}

#[derive(Default)]
pub(super) struct Tls {
    pub(super) mode: Mode,
    /// The certificates to trust in place of the system's.
    pub(super) root: Option<PathBuf>,
}

impl Tls {
    /// Naming a root certificate asks for it to be checked.
    pub(super) fn mode(&self) -> Mode {
        match (self.mode, &self.root) {
            (Mode::Prefer | Mode::Require, Some(_)) => Mode::VerifyCa,
            (mode, _) => mode,
        }
    }

    pub(super) fn roots(&self) -> Result<Vec<CertificateDer<'static>>, String> {
        match &self.root {
            _ if self.mode() < Mode::VerifyCa => Ok(Vec::new()),
            None => Ok(rustls_native_certs::load_native_certs().certs),
            Some(path) => CertificateDer::pem_file_iter(path)
                .and_then(Iterator::collect)
                .map_err(|error| format!("cannot read {}: {error}", path.display())),
        }
    }

    pub(super) fn client(&self) -> Result<ClientConfig, String> {
        let provider = windlass_net::tls_provider();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.roots()?);
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Arc::new(Verifier { mode: self.mode(), roots, algorithms });
        let builder = ClientConfig::builder_with_provider(provider);
        let builder = builder.with_safe_default_protocol_versions().map_err(|e| e.to_string())?;
        Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
    }
}

#[derive(Debug)]
struct Verifier {
    mode: Mode,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.mode >= Mode::VerifyCa {
            let (own, all) = (ParsedCertificate::try_from(own)?, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&own, &self.roots, chain, now, all)?;
            if self.mode == Mode::VerifyFull {
                verify_server_name(&own, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, own, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, own, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
