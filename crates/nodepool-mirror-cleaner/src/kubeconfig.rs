//! Finds a guest's kubeconfig, and makes a connection of it. The file is a tenant's data: it may
//! name no command and no file, and no error here repeats any part of it.

use api_client::Cluster;
use api_types::{Error, Meta, Name, Resource, Result};
use http::Uri;
use k8s_openapi::ByteString;
use kube::config::{Kubeconfig, KubeconfigError};
use serde::Deserialize;

use crate::api::{HostedCluster, SERVICE_KUBECONFIG};

pub const MISSING: &str = "KubeconfigMissing";
pub const INVALID: &str = "KubeconfigInvalid";
pub const REFUSED: &str = "KubeconfigRefused";
/// The management cluster did not answer, so the Secret may be as good as it was.
pub const UNREADABLE: &str = "KubeconfigUnreadable";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Route {
    /// The Secret that the HostedCluster's status names, and the guest's published address
    External,
    /// The control plane's service-network-admin-kubeconfig, and its kube-apiserver Service
    Service,
}

/// Where one HostedCluster's kubeconfig comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    route: Route,
    /// The name is empty until the HostedCluster's status has one.
    secret: Name,
}

/// One revision of a kubeconfig Secret.
#[derive(Deserialize)]
pub struct Secret {
    metadata: Meta,
    #[serde(default)]
    data: Data,
}

#[derive(Default, Deserialize)]
struct Data {
    kubeconfig: Option<ByteString>,
}

impl Secret {
    pub fn revision(&self) -> &str {
        &self.metadata.resource_version
    }
}

impl Origin {
    pub fn new(route: Route, cluster: &HostedCluster) -> Self {
        let published = cluster.status.kubeconfig.as_ref().map_or("", |secret| &secret.name);
        let secret = match route {
            Route::External => Name::new(&cluster.metadata.namespace, published),
            Route::Service => Name::new(&cluster.control_plane_namespace(), SERVICE_KUBECONFIG),
        };
        Self { route, secret }
    }

    pub async fn read(&self, home: &Cluster) -> Result<Secret> {
        let Self { secret, .. } = self;
        // An empty name, or `.`, would make the request a list.
        if !secret.name().starts_with(|c: char| c.is_ascii_alphanumeric()) {
            return Err(Error::new(MISSING, "status.kubeconfig names no Secret yet"));
        }
        let secrets = Resource::namespaced("v1", "Secret", "secrets");
        let found = home.get(&secrets, secret.namespace(), secret.name()).await;
        let found = found.map_err(|error| Error { category: UNREADABLE, ..error })?;
        found.ok_or_else(|| Error::new(MISSING, format!("the Secret {secret} does not exist")))
    }

    /// A connection to the guest, with the time limit of the one to the management cluster.
    pub fn connect(&self, config: kube::Config, home: &Cluster) -> Result<Cluster> {
        let agent = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));
        let unusable =
            |_| self.blame(invalid("its token, certificate, key or server name is malformed"));
        Cluster::new(config, agent, home.timeout()).map(Cluster::of_tenant).map_err(unusable)
    }

    pub fn config_in(&self, secret: &Secret) -> Result<kube::Config> {
        let Some(ByteString(file)) = &secret.data.kubeconfig else {
            let message = format!("the Secret {} has no key named kubeconfig", self.secret);
            return Err(Error::new(MISSING, message));
        };
        self.config(file).map_err(|error| self.blame(error))
    }

    fn blame(&self, error: Error) -> Error {
        error.context(format!("the kubeconfig in Secret {}", self.secret))
    }

    /// The settings in a kubeconfig, if it is one that a tenant may give us.
    pub fn config(&self, file: &[u8]) -> Result<kube::Config> {
        let text = str::from_utf8(file).map_err(|_| invalid("it is not UTF-8 text"))?;
        let mut kubeconfig = Kubeconfig::from_yaml(text).map_err(withheld)?;
        if let Some(field) = forbidden_field(&kubeconfig) {
            let rule = "only inline credentials and a verified, direct connection are accepted";
            return Err(Error::new(REFUSED, format!("it sets {field}, and {rule}")));
        }
        if self.route == Route::Service {
            let clusters = kubeconfig.clusters.iter_mut().flat_map(|named| &mut named.cluster);
            clusters.for_each(|cluster| qualify(cluster, self.secret.namespace()));
        }
        let config = kube::Config::try_from(kubeconfig).map_err(withheld)?;
        let has_user = config.cluster_url.authority().is_some_and(|at| at.as_str().contains('@'));
        if config.cluster_url.scheme_str() != Some("https") || has_user {
            return Err(Error::new(REFUSED, "its server must be https://HOST[:PORT]"));
        }
        Ok(config)
    }
}

/// Where a kubeconfig leads. A router in front of several guests tells them apart by the name in
/// the TLS handshake or by the path, so those are part of it.
pub fn address(config: &kube::Config) -> String {
    let url = &config.cluster_url;
    let (host, port) = (url.host().unwrap_or_default(), url.port_u16().unwrap_or(443));
    let name = config.tls_server_name.as_deref().unwrap_or(host);
    format!("{name} {host}:{port}").to_ascii_lowercase() + url.path().trim_end_matches('/')
}

/// Looks at every entry, in use or not, and before kube does: it would read the files.
fn forbidden_field(kubeconfig: &Kubeconfig) -> Option<&'static str> {
    let users = kubeconfig.auth_infos.iter().flat_map(|named| &named.auth_info).flat_map(|user| {
        [
            ("exec", user.exec.is_some()),
            ("auth-provider", user.auth_provider.is_some()),
            ("tokenFile", user.token_file.is_some()),
            ("client-certificate", user.client_certificate.is_some()),
            ("client-key", user.client_key.is_some()),
        ]
    });
    let clusters =
        kubeconfig.clusters.iter().flat_map(|named| &named.cluster).flat_map(|cluster| {
            [
                ("certificate-authority", cluster.certificate_authority.is_some()),
                ("proxy-url", cluster.proxy_url.is_some()),
                ("insecure-skip-tls-verify", cluster.insecure_skip_tls_verify == Some(true)),
            ]
        });
    users.chain(clusters).find_map(|(field, is_set)| is_set.then_some(field))
}

/// A Service's bare name resolves only within its namespace. The certificate is still checked
/// against the bare name, which is the one that the kubeconfig vouches for.
fn qualify(cluster: &mut kube::config::Cluster, namespace: &str) {
    let Some(server) = cluster.server.as_ref().and_then(|server| server.parse::<Uri>().ok()) else {
        return;
    };
    let bare = server.host().filter(|host| !host.contains(['.', ':']));
    if let (Some(scheme), Some(host)) = (server.scheme(), bare) {
        let port = server.port().map(|port| format!(":{port}")).unwrap_or_default();
        cluster.server = Some(format!("{scheme}://{host}.{namespace}.svc{port}{}", server.path()));
        cluster.tls_server_name.get_or_insert_with(|| host.into());
    }
}

/// kube's own messages quote the file.
fn withheld(error: KubeconfigError) -> Error {
    use KubeconfigError::*;
    match error {
        Parse(error) => match error.location() {
            Some(location) => invalid(&format!("line {} is not valid", location.line())),
            None => invalid("it is not valid YAML"),
        },
        CurrentContextNotSet => invalid("it has no current-context"),
        LoadContext(_) => invalid("its current-context names no context"),
        LoadClusterOfContext(_) => invalid("its context names no cluster"),
        MissingClusterUrl | ParseClusterUrl(_) => invalid("its server is missing, or is no URL"),
        LoadCertificateAuthority(_) | ParseCertificates(_) => {
            invalid("its certificate-authority-data is not PEM in base64")
        }
        ParseProxyUrl(_) | ParseNoProxy(_) => {
            invalid("the controller's own HTTPS_PROXY or NO_PROXY is malformed")
        }
        _ => invalid("it is not a kubeconfig"),
    }
}

fn invalid(cause: &str) -> Error {
    Error::new(INVALID, cause)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::{Value, json};

    use super::*;

    const TOKEN: &str = "hunter2hunter2";

    fn file(server: &str) -> Value {
        json!({
            "current-context": "admin",
            "contexts": [{"name": "admin", "context": {"cluster": "guest", "user": "admin"}}],
            "clusters": [{"name": "guest", "cluster": {"server": server}}],
            "users": [{"name": "admin", "user": {"token": TOKEN}}, {"name": "unused", "user": {}}],
        })
    }

    fn config(route: Route, file: impl ToString) -> Result<kube::Config> {
        let origin = Origin { route, secret: Name::new("clusters-demo", "kubeconfig") };
        origin.config(file.to_string().as_bytes())
    }

    #[test]
    fn a_command_a_file_or_a_detour_is_refused_wherever_it_stands() {
        let cases = [
            ("/users/0/user", "exec", json!({"command": "true"})),
            ("/users/1/user", "exec", json!({"command": "true"})),
            ("/users/0/user", "auth-provider", json!({"name": "gcp"})),
            ("/users/0/user", "tokenFile", json!("token")),
            ("/users/0/user", "client-certificate", json!("tls.crt")),
            ("/users/0/user", "client-key", json!("tls.key")),
            ("/clusters/0/cluster", "certificate-authority", json!("ca.crt")),
            ("/clusters/0/cluster", "proxy-url", json!("http://127.0.0.1:1")),
            ("/clusters/0/cluster", "insecure-skip-tls-verify", json!(true)),
        ];
        for (place, field, value) in cases {
            let mut file = file("https://guest.test");
            file.pointer_mut(place).unwrap()[field] = value;
            let error = config(Route::External, file).unwrap_err();
            assert_eq!(error.category, REFUSED);
            assert!(error.message.contains(&format!("sets {field},")), "{error}");
        }
        for server in ["http://guest.test", "https://me:pass@guest.test", "/run/guest.sock"] {
            assert_eq!(config(Route::External, file(server)).unwrap_err().category, REFUSED);
        }
    }

    #[test]
    fn only_the_service_route_qualifies_and_only_a_bare_name() {
        let qualified = "https://kube-apiserver.clusters-demo.svc:6443/";
        let cases = [
            (Route::Service, "https://kube-apiserver:6443", qualified, Some("kube-apiserver")),
            (Route::Service, "https://api.guest.test/", "https://api.guest.test/", None),
            (Route::Service, "https://[::1]:6443/", "https://[::1]:6443/", None),
            (Route::External, "https://guest:6443/", "https://guest:6443/", None),
        ];
        for (route, server, url, verified_as) in cases {
            let config = config(route, file(server)).unwrap();
            assert_eq!(config.cluster_url.to_string(), url);
            assert_eq!(config.tls_server_name.as_deref(), verified_as);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn no_damage_makes_an_error_quote_the_file(
            at in any::<prop::sample::Index>(),
            cut in 0..12usize,
            noise in r#"(hunter2|[\[\]{}:,"'&*!|>#\n -]){0,5}"#,
        ) {
            let mut text = format!("{:#}", file("https://guest.test"));
            let at = at.index(text.len());
            text.replace_range(at..text.len().min(at + cut), &noise);
            if let Err(error) = config(Route::Service, text) {
                prop_assert!(!error.message.contains("hunter2"), "{error}");
            }
        }
    }
}
