//! Certificates and kubeconfigs.

use base64::prelude::*;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

/// A server's certificate and key, and the authority that signed it, all as PEM.
#[derive(Clone)]
pub struct Identity {
    /// The certificate for clients to trust.
    pub authority: String,
    /// The server's certificate.
    pub certificate: String,
    /// The server's private key.
    pub key: String,
}

impl Identity {
    /// A new identity for these host names and addresses.
    pub fn new(names: &[&str]) -> Self {
        Self::generate(names).expect("a certificate")
    }

    fn generate(names: &[&str]) -> Result<Self, rcgen::Error> {
        // The default curve, P-384, makes each handshake several times dearer than in a real cluster.
        let new_key = || KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256);
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "Kinship test authority");
        let issuer = CertifiedIssuer::self_signed(params, new_key()?)?;
        let key = new_key()?;
        let names: Vec<_> = names.iter().map(ToString::to_string).collect();
        let certificate = CertificateParams::new(names)?.signed_by(&key, &issuer)?;
        Ok(Self {
            authority: issuer.pem(),
            certificate: certificate.pem(),
            key: key.serialize_pem(),
        })
    }
}

pub(crate) fn kubeconfig(server: &str, authority: &str, token: &str, namespace: &str) -> Value {
    let authority = BASE64_STANDARD.encode(authority);
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "kinship",
        "clusters": [{
            "name": "kinship",
            "cluster": {"server": server, "certificate-authority-data": authority},
        }],
        "users": [{"name": "kinship", "user": {"token": token}}],
        "contexts": [{
            "name": "kinship",
            "context": {"cluster": "kinship", "user": "kinship", "namespace": namespace},
        }],
    })
}
