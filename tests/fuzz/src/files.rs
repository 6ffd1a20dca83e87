//! Files that can hold credentials. `hunter2` stands for those, and no error may repeat it.

use std::{sync::LazyLock, time::Duration};

use common::Cluster;
use nodepool_mirror_cleaner::{Origin, Route};
use serde_json::json;
use tokio::runtime::{Builder, Runtime};

use crate::Target;

const SECRET: &str = "hunter2";

pub const MANIFEST: Target = Target {
    name: "manifest",
    seeds: &[
        b"kind: Secret\nstringData: {password: hunter2}\n---\n\
          apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n\
          metadata: &m {name: ws.x.io}\nspec:\n  group: x.io\n  names: {kind: W, plural: ws}\n  \
          versions:\n  - name: v1\n    served: true\n    storage: !!bool true\n    <<: *m\n",
        br#"{"kind":"List","items":[{"kind":"Secret","data":{"password":"hunter2"}}]} []"#,
        b"\xff\xfek\0:\0 \0v\0",
    ],
    check: manifest,
};

pub const KUBECONFIG: Target = Target {
    name: "kubeconfig",
    seeds: &[
        b"current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n\
          clusters: [{name: k, cluster: {server: 'https://kube-apiserver:6443'}}]\n\
          users: [{name: u, user: {token: hunter2}}]\n",
        b"users:\n- name: u\n  user:\n    exec: {command: hunter2}\n    tokenFile: hunter2\n    \
          auth-provider: {name: hunter2}\n    client-key-data: aHVudGVyMg==\n    as: hunter2\n    \
          username: u\n    password: hunter2\n    client-certificate: hunter2\n\
          clusters:\n- name: k\n  cluster:\n    insecure-skip-tls-verify: true\n    \
          tls-server-name: n\n    certificate-authority-data: aHVudGVyMg==\n",
    ],
    check: kubeconfig,
};

fn manifest(input: &[u8]) -> bool {
    match ownerref_migrator::parse_manifest(input) {
        Ok(crds) => {
            for (line, crd) in &crds {
                assert!(*line > 0 && !crd.spec.group.is_empty() && !crd.spec.versions.is_empty());
            }
            !crds.is_empty()
        }
        // A CRD is no secret, and is named.
        Err((_, cause)) if cause.starts_with("the CRD ") => false,
        Err((_, cause)) => {
            assert!(!cause.contains(SECRET), "{cause}");
            false
        }
    }
}

/// A tenant's file gets no command run and no file read. A client is made, but sends nothing.
fn kubeconfig(input: &[u8]) -> bool {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_all().build().expect("a runtime"));
    let cluster = json!({"metadata": {"namespace": "n", "name": "c"}, "spec": {}});
    let origin = Origin::new(Route::Service, &serde_json::from_value(cluster).expect("a cluster"));
    let mut config = match origin.config(input) {
        Ok(config) => config,
        Err(error) => {
            assert!(!error.message.contains(SECRET), "{error}");
            return false;
        }
    };
    let user = &config.auth_info;
    assert!(user.exec.is_none() && user.auth_provider.is_none() && user.token_file.is_none());
    assert!(user.client_certificate.is_none() && user.client_key.is_none());
    assert!(!config.accept_invalid_certs && config.cluster_url.scheme_str() == Some("https"));
    // Or each input would load the system's.
    config.root_cert.get_or_insert_default();
    RUNTIME.block_on(async {
        drop(Cluster::new(config, "fuzz", Duration::from_secs(1)));
        tokio::task::yield_now().await;
    });
    true
}
