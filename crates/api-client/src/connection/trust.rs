//! Trusts a serving certificate that is itself in the CA bundle, as Go does. HyperShift publishes
//! such bundles for guests with named certificates.

use std::sync::Arc;

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

#[derive(Debug)]
struct Bundle {
    certificates: Vec<Vec<u8>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

/// Makes these certificates, in DER, all that `tls` trusts.
pub(super) fn bundle(tls: &mut ClientConfig, certificates: &[Vec<u8>]) {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates.iter().map(|der| der.as_slice().into()));
    let algorithms = tls.crypto_provider().signature_verification_algorithms;
    tls.dangerous().set_certificate_verifier(Arc::new(Bundle {
        certificates: certificates.into(),
        roots,
        algorithms,
    }));
}

impl ServerCertVerifier for Bundle {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let certificate = ParsedCertificate::try_from(shown)?;
        let verify = |roots, intermediates| {
            verify_server_cert_signed_by_trust_anchor(
                &certificate,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )
        };
        if self.certificates.iter().any(|trusted| **trusted == **shown) {
            // With no roots this must fail. It checks the dates before it comes to either excuse.
            verify(&RootCertStore::empty(), &[])
                .or_else(|error| if is_excused(&error) { Ok(()) } else { Err(error) })?;
        } else {
            verify(&self.roots, intermediates)?;
        }
        verify_server_name(&certificate, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// A certificate that is trusted for itself needs no issuer, and may be a CA.
fn is_excused(error: &Error) -> bool {
    match error {
        Error::InvalidCertificate(CertificateError::UnknownIssuer) => true,
        Error::InvalidCertificate(CertificateError::Other(other)) => {
            other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity)
        }
        _ => false,
    }
}
