//! Pushes artifacts to a registry, with Docker's credentials.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};

use super::{Artifact, INDEX, MANIFEST};

/// A registry's host, and the path under which our repositories lie.
#[derive(Clone, Debug)]
pub struct Registry(String);

impl FromStr for Registry {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let registry = Self(text.trim_start_matches("oci://").trim_end_matches('/').to_owned());
        // A bare word would be taken for somebody's account on Docker Hub.
        let reference = registry.repository("name").parse::<Reference>();
        ensure!(
            !text.contains("//") || text.starts_with("oci://"),
            "leave out the scheme, as in registry.example.com/team"
        );
        ensure!(
            reference.is_ok_and(|reference| reference.registry() == registry.host()),
            "write a host and a lower-case path, as in registry.example.com/team"
        );
        Ok(registry)
    }
}

impl Registry {
    /// The full name of the repository `name`.
    pub fn repository(&self, name: &str) -> String {
        format!("{}/{name}", self.0)
    }

    fn host(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }

    /// Whether it is on this machine, where Docker too does without TLS.
    pub fn is_local(&self) -> bool {
        matches!(self.host().split(':').next(), Some("localhost" | "127.0.0.1"))
    }

    /// The digest that `name:tag` has now, if the tag exists.
    pub fn digest(&self, name: &str, tag: &str) -> Result<Option<String>> {
        let (client, auth, reference) = self.connect(name, tag)?;
        let missing =
            [OciErrorCode::ManifestUnknown, OciErrorCode::NameUnknown, OciErrorCode::NotFound];
        let answer = harness::runtime().block_on(async {
            // Some registries refuse a mere reader any word on a repository that is yet to be made.
            client.auth(&reference, &auth, RegistryOperation::Push).await?;
            client.fetch_manifest_digest(&reference, &auth).await
        });
        match answer {
            Ok(digest) => Ok(Some(digest)),
            Err(OciDistributionError::ServerError { code: 404, .. }) => Ok(None),
            Err(OciDistributionError::RegistryError { envelope, .. })
                if envelope.errors.iter().any(|error| missing.contains(&error.code)) =>
            {
                Ok(None)
            }
            Err(error) => Err(error).context(self.failure("look up", &reference, &auth)),
        }
    }

    /// Uploads `artifact` as `name:tag`, the tag last, and gives its name by digest.
    pub fn push(&self, name: &str, tag: &str, artifact: &Artifact) -> Result<String> {
        let (client, auth, tagged) = self.connect(name, tag)?;
        let pushed = harness::runtime().block_on(async {
            client.auth(&tagged, &auth, RegistryOperation::Push).await?;
            let parts =
                artifact.parts.iter().map(|p| (p, tagged.clone_with_digest(p.digest.clone())));
            for (blob, reference) in parts.chain([(&artifact.top, tagged.clone())]) {
                let content = blob.content.clone();
                if [INDEX, MANIFEST].contains(&blob.media_type) {
                    client.push_manifest_raw(&reference, content, blob.media_type.parse()?).await?;
                } else {
                    client.push_blob(&reference, content, &blob.digest).await?;
                }
            }
            anyhow::Ok(())
        });
        pushed.context(self.failure("push", &tagged, &auth))?;
        eprintln!("Pushed {tagged}");
        Ok(format!("{}@{}", self.repository(name), artifact.top.digest))
    }

    fn connect(&self, name: &str, tag: &str) -> Result<(Client, RegistryAuth, Reference)> {
        let _runtime = harness::runtime().enter();
        let client = Client::try_from(ClientConfig {
            protocol: if self.is_local() { ClientProtocol::Http } else { ClientProtocol::Https },
            // Not every registry takes chunks, and our blobs are small.
            use_monolithic_push: true,
            connect_timeout: Some(Duration::from_secs(30)),
            read_timeout: Some(Duration::from_secs(300)),
            ..ClientConfig::default()
        })?;
        Ok((client, self.credentials()?, format!("{}:{tag}", self.repository(name)).parse()?))
    }

    fn credentials(&self) -> Result<RegistryAuth> {
        use CredentialRetrievalError as E;
        let server = match self.host() {
            "docker.io" => "https://index.docker.io/v1/",
            host => host,
        };
        match docker_credential::get_credential(server) {
            Ok(DockerCredential::UsernamePassword(user, password)) => {
                Ok(RegistryAuth::Basic(user, password))
            }
            Ok(DockerCredential::IdentityToken(_)) => {
                bail!("Docker holds an identity token for {server}; log in with a password or key")
            }
            // The crate gives one error for a file that is absent and for one that is broken.
            Err(E::ConfigReadError) if docker_config().is_file() => {
                bail!("cannot read {} as Docker's configuration", docker_config().display())
            }
            Err(E::NoCredentialConfigured | E::ConfigNotFound | E::ConfigReadError) => {
                Ok(RegistryAuth::Anonymous)
            }
            // This is how a credential helper says that it has nothing for a server.
            Err(E::HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => {
                Ok(RegistryAuth::Anonymous)
            }
            Err(error) => bail!("cannot read Docker's credentials for {server}: {error}"),
        }
    }

    fn failure(&self, action: &str, reference: &Reference, auth: &RegistryAuth) -> String {
        let with = match auth {
            RegistryAuth::Basic(user, _) => format!("as {user}"),
            _ => format!("with no credentials (see `docker login {}`)", self.host()),
        };
        format!("cannot {action} {reference} {with}")
    }
}

fn docker_config() -> PathBuf {
    let usual = || std::env::home_dir().unwrap_or_default().join(".docker");
    std::env::var_os("DOCKER_CONFIG").map_or_else(usual, PathBuf::from).join("config.json")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registry_needs_a_host_and_is_plain_only_on_this_machine() {
        let parse = |text: &str| text.parse::<Registry>();
        assert_eq!(parse("oci://example.com/a/").unwrap().repository("b"), "example.com/a/b");
        for bad in ["", "team", "team/a", "https://example.com", "example.com/Team", "a.com/b:c"] {
            assert!(parse(bad).is_err(), "{bad}");
        }
        assert!(parse("localhost:5000").unwrap().is_local());
        assert!(!parse("localhost.example.com").unwrap().is_local());
    }
}
