//! Finds the cluster by kubectl's rules, and then in-cluster.

use std::path::{Path, PathBuf};

use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::Global;
use crate::{About, Cluster, Error, Result};

const BAD: &str = "BadKubeconfig";

impl Global {
    pub async fn connect(&self, about: &About) -> Result<Cluster> {
        let agent = format!("{}/{}", about.name, about.version);
        Cluster::new(self.config().await?, &agent, self.request_timeout)
    }

    async fn config(&self) -> Result<kube::Config> {
        let files = self.files();
        // A kubeconfig that is there but broken is an error: in-cluster may be another cluster.
        if files.is_empty() && self.context.is_none() {
            let advice =
                "found no kubeconfig, and this is no pod; give --kubeconfig or set KUBECONFIG";
            return kube::Config::incluster().map_err(|error| match error {
                kube::config::InClusterError::ReadEnvironmentVariable(_) => Error::new(BAD, advice),
                error => Error::from_chain(BAD, &error),
            });
        }
        let merged = files.iter().try_fold(Kubeconfig::default(), |merged, file| {
            let next = Kubeconfig::read_from(file).and_then(|next| merged.merge(next));
            next.map_err(|error| unreadable(file, &error))
        })?;
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        kube::Config::from_custom_kubeconfig(merged, &options).await.map_err(|error| match error {
            KubeconfigError::LoadContext(name) => {
                Error::new(BAD, format!("the kubeconfig has no context named {name:?}"))
            }
            error => Error::from_chain(BAD, &error).context("cannot use the kubeconfig"),
        })
    }

    fn files(&self) -> Vec<PathBuf> {
        if let Some(file) = &self.kubeconfig {
            return vec![file.clone()];
        }
        let candidates = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => std::env::split_paths(&list).collect(),
            None => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
        };
        candidates.into_iter().filter(|file| file.exists()).collect()
    }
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
