//! Certificates and kubeconfigs.

use base64::prelude::*;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

use crate::process::Scratch;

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

/// Signs client certificates, which is what HyperShift's kubeconfigs hold.
pub struct ClientAuthority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    folder: Scratch,
}

impl Default for ClientAuthority {
    fn default() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer =
            CertifiedIssuer::self_signed(params, KeyPair::generate().expect("a certificate"))
                .expect("a certificate");
        Self { issuer, folder: Scratch::default() }
    }
}

impl ClientAuthority {
    /// Makes an API server trust it.
    pub fn flag(&self) -> String {
        format!("--client-ca-file={}", self.folder.write("ca.crt", self.issuer.pem()).display())
    }

    /// A kubeconfig's user, `system:admin`, whose certificate ends in that year.
    pub fn admin(&self, until: i32) -> Value {
        let (mut params, key) =
            (CertificateParams::default(), KeyPair::generate().expect("a certificate"));
        params.distinguished_name.push(DnType::CommonName, "system:admin");
        params.distinguished_name.push(DnType::OrganizationName, "system:masters");
        params.not_after = rcgen::date_time_ymd(until, 1, 1);
        let certificate = params.signed_by(&key, &self.issuer).expect("a certificate");
        json!({
            "client-certificate-data": BASE64_STANDARD.encode(certificate.pem()),
            "client-key-data": BASE64_STANDARD.encode(key.serialize_pem()),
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
