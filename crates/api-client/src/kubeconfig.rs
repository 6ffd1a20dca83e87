//! Finds the cluster by kubectl's rules, and then in-cluster.

use std::{
    net::IpAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use api_types::{Error, Result};
use http::Uri;
use kube::config::{Kubeconfig, KubeconfigError};
use secrecy::ExposeSecret;

use crate::{
    Cluster,
    connection::{BAD_KUBECONFIG as BAD, Connection},
};

/// Which cluster to connect to, and as whom. The fields are named after kubectl's flags.
pub struct Access<'a> {
    pub kubeconfig: Option<&'a Path>,
    pub context: Option<&'a str>,
    pub as_user: Option<&'a str>,
    pub as_group: &'a [String],
}

impl Access<'_> {
    /// `agent` and `timeout` are those of [`Cluster::new`].
    pub async fn connect(&self, agent: &str, timeout: Duration) -> Result<Cluster> {
        let files = self.files();
        let mut config = self.config(&files).await?;
        if let Some(user) = self.as_user {
            config.auth_info.impersonate = Some(user.into());
            config.auth_info.impersonate_groups = Some(self.as_group.into());
        }
        let connection = Connection::new(config, agent, timeout, &files)?;
        // Not under a request's time limit, as a person may have to log in.
        connection.log_in().await?;
        Ok(Cluster::over(connection, timeout))
    }

    /// The names that `--context` can take.
    pub fn contexts(&self) -> Vec<String> {
        let files = self.files().into_iter().filter_map(|file| Kubeconfig::read_from(file).ok());
        files.flat_map(|file| file.contexts).map(|context| context.name).collect()
    }

    async fn config(&self, files: &[PathBuf]) -> Result<kube::Config> {
        // A kubeconfig that is there but broken is an error: in-cluster may be another cluster.
        if files.is_empty() && self.context.is_none() {
            let advice = "found no kubeconfig, and not running in a pod; give --kubeconfig or set KUBECONFIG";
            return kube::Config::incluster().map_err(|error| match error {
                kube::config::InClusterError::ReadEnvironmentVariable(_) => Error::new(BAD, advice),
                error => Error::from_chain(BAD, &error),
            });
        }
        let mut merged = files.iter().try_fold(Kubeconfig::default(), |merged, file| {
            let next =
                Kubeconfig::read_from(file).and_then(|next| merged.merge(without_blanks(next)));
            next.map_err(|error| unreadable(file, &error))
        })?;
        merged.current_context = self.context.map(String::from).or(merged.current_context);
        let own_proxy =
            current_cluster(&merged).and_then(|cluster| cluster.proxy_url.as_ref()?.parse().ok());
        let mut config = kube::Config::try_from(merged).map_err(unusable)?;
        if config.cluster_url.scheme().is_none() {
            return Err(Error::new(
                BAD,
                "the kubeconfig's server must begin with https:// or http://",
            ));
        }
        // kube lets NO_PROXY overrule proxy-url, and sends what is local or plain to HTTPS_PROXY too.
        config.proxy_url =
            own_proxy.or(config.proxy_url.filter(|_| is_remote_https(&config.cluster_url)));
        Ok(config)
    }

    fn files(&self) -> Vec<PathBuf> {
        if let Some(file) = self.kubeconfig {
            return vec![file.into()];
        }
        let candidates = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => std::env::split_paths(&list).collect(),
            None => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
        };
        candidates.into_iter().filter(|file| file.exists()).collect()
    }
}

/// kubectl takes an empty string for a field that is not set, and writes some itself.
fn without_blanks(mut file: Kubeconfig) -> Kubeconfig {
    let mut fields = vec![&mut file.current_context, &mut file.kind, &mut file.api_version];
    for context in file.contexts.iter_mut().flat_map(|named| &mut named.context) {
        fields.push(&mut context.namespace);
    }
    for cluster in file.clusters.iter_mut().flat_map(|named| &mut named.cluster) {
        fields.extend([&mut cluster.certificate_authority_data, &mut cluster.proxy_url]);
    }
    for user in file.auth_infos.iter_mut().flat_map(|named| &mut named.auth_info) {
        for secret in [&mut user.token, &mut user.client_key_data] {
            secret.take_if(|secret| secret.expose_secret().is_empty());
        }
        fields.extend([
            &mut user.username,
            &mut user.client_certificate_data,
            &mut user.impersonate,
        ]);
    }
    fields.into_iter().for_each(|field| _ = field.take_if(|text| text.is_empty()));
    file
}

fn current_cluster(file: &Kubeconfig) -> Option<&kube::config::Cluster> {
    let context =
        file.contexts.iter().find(|it| Some(&it.name) == file.current_context.as_ref())?;
    let name = &context.context.as_ref()?.cluster;
    file.clusters.iter().find(|it| it.name == *name)?.cluster.as_ref()
}

fn is_remote_https(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local =
        host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    server.scheme_str() == Some("https") && !is_local
}

fn unusable(error: KubeconfigError) -> Error {
    let message = match &error {
        KubeconfigError::LoadContext(name) => format!("the kubeconfig has no context named {name:?}"),
        KubeconfigError::CurrentContextNotSet => {
            "the kubeconfig has no current-context; give --context, or run kubectl config use-context".into()
        }
        KubeconfigError::ParseNoProxy(cause) => {
            format!("cannot use NO_PROXY: {cause}; list hosts and networks, with no empty entry and no comma at the end")
        }
        _ => return Error::from_chain(BAD, &error).context("cannot use the kubeconfig"),
    };
    Error::new(BAD, message)
}

fn unreadable(file: &Path, error: &KubeconfigError) -> Error {
    let cause = match error {
        // The parser's own message quotes the file, credentials included.
        KubeconfigError::Parse(error) => match error.location() {
            Some(location) => format!("line {} is not valid in a kubeconfig", location.line()),
            None => "it is not a valid kubeconfig".into(),
        },
        KubeconfigError::ReadConfig(error, _) => error.to_string(),
        error => error.to_string(),
    };
    Error::new(BAD, format!("cannot read {}: {cause}", file.display()))
}
