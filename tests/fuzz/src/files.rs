//! Files that can hold credentials. `hunter2` stands for those, and no error may repeat it.

use std::{sync::LazyLock, time::Duration};

use api_client::Cluster;
use audit::Auditor;
use nodepool_mirror_cleaner::{Origin, Route};
use reader::{
    Progress, Source,
    dump::{Dump, Keep},
    filter::Filter,
};
use serde_json::json;
use tokio::runtime::{Builder, Runtime};

use crate::Target;

const SECRET: &str = "hunter2";

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_all().build().expect("a runtime"));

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

pub const DUMP: Target = Target {
    name: "dump",
    seeds: &[
        br#"{"kind":"SecretList","apiVersion":"v1","items":[{"metadata":{"name":"s","namespace":"n","uid":"1",
          "labels":{"velero.io/restore-name":"r"},"finalizers":["f"],"deletionTimestamp":"2024-01-01T00:00:00Z",
          "ownerReferences":[{"apiVersion":"x.io/v1","kind":"W","name":"w","uid":"2"}],"managedFields":[
          {"manager":"m","operation":"Apply","fieldsV1":{"f:metadata":{"f:finalizers":{"v:\"f\"":{}}}}}]},
          "data":{"password":"hunter2"}}]}
==== START logs for c ====
hunter2
==== END logs for c ====
[{"name":"x.io","versions":[{"groupVersion":"x.io/v1","version":"v1"}],"preferredVersion":{"version":"v1"}},
 {"groupVersion":"x.io/v1","resources":[{"name":"ws","kind":"W","namespaced":true,"verbs":["list"]}]}]"#,
        b"apiVersion: v1\nitems:\n- apiVersion: apiextensions.k8s.io/v1\n  kind: CustomResourceDefinition\n  \
          metadata: {name: ws.x.io, uid: '3'}\n  spec:\n    group: x.io\n    scope: Cluster\n    \
          names: {kind: W, plural: ws}\n    versions: [{name: v1, served: true}]\n\
          - {apiVersion: v1, kind: Pod, metadata: {name: p, namespace: n, uid: '4'}, spec: {nodeName: a}}\n\
          kind: List\n---\napiVersion: x.io/v1\nitems: []\nkind: WList\n---\nkind: Secret\ndata:\n  k: hunter2\n",
        // A gzip header, and a block that is stored as it is.
        b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x01\x02\0\xfd\xff{}\x43\xbf\xa6\xa3\x02\0\0\0",
    ],
    check: dump,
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
    match reader::manifests::crds::parse(input) {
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

/// Whatever is read can be audited, and is read alike from an archive.
fn dump(input: &[u8]) -> bool {
    let mut archive = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_size(input.len() as u64);
    archive.append_data(&mut header, "a.json", input).expect("memory takes it");
    let archive = archive.into_inner().expect("memory takes it");
    let dump = match Dump::parse(input, Keep::Details) {
        Ok(dump) => dump,
        Err(error) => {
            assert!(!error.message.contains(SECRET), "{error}");
            return false;
        }
    };
    // One object is named where its details do not parse, and a name is no secret.
    let mut problems = dump.problems.iter().filter(|it| !it.message.ends_with("mistyped field"));
    assert!(problems.all(|problem| !problem.message.contains(SECRET)), "{:?}", dump.problems);
    if str::from_utf8(input).is_ok() && !input.contains(&0) {
        let packed = Dump::parse(&archive, Keep::Details).expect("it has objects");
        assert_eq!(packed.graph.len(), dump.graph.len());
    }
    let (catalog, filter) = (dump.catalog.clone(), Filter::default());
    RUNTIME.block_on(async {
        let auditor =
            Auditor::scan(Source::Dump(dump.into()), &filter, catalog, Progress::default()).await;
        auditor.settled(Duration::ZERO).await.expect("a dump needs no request");
    });
    true
}

/// A tenant's file gets no command run and no file read. A client is made, but sends nothing.
fn kubeconfig(input: &[u8]) -> bool {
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
