//! Flux's controllers, with a stand-in for its source-controller.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use super::{KUSTOMIZE_CONTROLLER, Manager};
use crate::dumps::{Files, pack};
use crate::{Client, Kind, Object, Plane, assets, runtime};

pub const NAMESPACE: &str = "flux-system";
pub const KUSTOMIZATION: Kind = Kind("kustomize.toolkit.fluxcd.io/v1", "Kustomization");
pub const HELM_RELEASE: Kind = Kind("helm.toolkit.fluxcd.io/v2", "HelmRelease");
const CHART: Kind = Kind("source.toolkit.fluxcd.io/v1", "HelmChart");
const REPOSITORY: Kind = Kind("source.toolkit.fluxcd.io/v1", "GitRepository");

pub struct Flux {
    /// The kustomize-controller, until a trial stops it.
    pub controller: Option<Manager>,
    client: Client,
    /// The archives, by their paths on the server.
    artifacts: Arc<Mutex<HashMap<String, Bytes>>>,
    port: u16,
    server: JoinHandle<()>,
}

impl Flux {
    #[track_caller]
    pub fn start(plane: &Plane) -> Self {
        let listener = runtime().block_on(TcpListener::bind("127.0.0.1:0")).expect("a free port");
        let port = listener.local_addr().expect("a listener has an address").port();
        let artifacts = Arc::<Mutex<HashMap<String, Bytes>>>::default();
        let served = artifacts.clone();
        let answer = service_fn(move |request: Request<_>| {
            let archive = served.lock().get(request.uri().path()).cloned().unwrap_or_default();
            async { Ok::<_, Infallible>(Response::new(Full::new(archive))) }
        });
        let server = runtime().spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(
                    http1::Builder::new().serve_connection(TokioIo::new(stream), answer.clone()),
                );
            }
        });
        let controller = Some(Manager::start(plane, &KUSTOMIZE_CONTROLLER));
        Self { controller, client: (*plane).clone(), artifacts, port, server }
    }

    /// Creates the GitRepository of this name, with these objects in it.
    #[track_caller]
    pub fn publish(&self, name: &str, objects: &[Value]) {
        let spec = json!({"interval": "1h", "url": "https://git.example.com/fleet"});
        let repository = REPOSITORY.named(NAMESPACE, name).with(json!({"spec": spec}));
        let files =
            objects.iter().enumerate().map(|(at, it)| (format!("{at}.yaml"), it.to_string()));
        self.offer(&self.client.create(&repository), &files.collect());
    }

    /// Gives a HelmRelease a chart with these objects, once it has asked for one.
    #[track_caller]
    pub fn package(&self, release: &Value, objects: &[Value]) {
        let name = format!("{}-{}", release.namespace(), release.name());
        let chart = self.client.wait(&CHART.named(NAMESPACE, &name), "it exists", |_| true);
        let file = |(at, object): (usize, &Value)| {
            let is_apart = object.kind() == Kind::CRD;
            (
                format!("shop/{}/{at}.yaml", if is_apart { "crds" } else { "templates" }),
                object.to_string(),
            )
        };
        let description = json!({"apiVersion": "v2", "name": "shop", "version": "1.0.0"});
        let files = objects.iter().enumerate().map(file);
        self.offer(
            &chart,
            &files.chain([("shop/Chart.yaml".into(), description.to_string())]).collect(),
        );
    }

    /// Serves these files, and says so in the status of a source.
    #[track_caller]
    fn offer(&self, source: &Value, files: &Files) {
        let (archive, path) = (pack(files), format!("/{}.tar.gz", source.name()));
        let digest = format!("sha256:{}", assets::sha256(&archive));
        let artifact = json!({
            "url": format!("http://127.0.0.1:{}{path}", self.port),
            "path": path,
            "revision": "1.0.0",
            "digest": digest,
            "lastUpdateTime": source["metadata"]["creationTimestamp"],
        });
        self.artifacts.lock().insert(path, archive.into());
        let generation = &source["metadata"]["generation"];
        let ready = json!({
            "type": "Ready", "status": "True", "reason": "Succeeded", "message": "",
            "observedGeneration": generation, "lastTransitionTime": artifact["lastUpdateTime"],
        });
        self.client.status(
            source,
            json!({"artifact": artifact, "observedGeneration": generation, "conditions": [ready]}),
        );
    }
}

impl Drop for Flux {
    fn drop(&mut self) {
        self.server.abort();
    }
}

/// A Kustomization that applies and prunes the published repository of the same name.
pub fn kustomization(namespace: &str, name: &str) -> Value {
    let source = json!({"kind": REPOSITORY.1, "namespace": NAMESPACE, "name": name});
    let spec = json!({"interval": "1h", "retryInterval": "2s", "timeout": "30s", "prune": true, "sourceRef": source});
    KUSTOMIZATION.named(namespace, name).with(json!({"spec": spec}))
}

/// A HelmRelease that installs its [`Flux::package`], and does not wait for that to run.
pub fn helm_release(namespace: &str, name: &str) -> Value {
    let source = json!({"kind": "HelmRepository", "namespace": NAMESPACE, "name": "charts"});
    HELM_RELEASE.named(namespace, name).with(json!({"spec": {
        "interval": "1h",
        "chart": {"spec": {"chart": "shop", "sourceRef": source}},
        "install": {"disableWait": true, "remediation": {"retries": 3}},
        "uninstall": {"timeout": "10s"},
    }}))
}

/// Whether Flux has applied everything for this object.
pub fn is_ready(object: &Value) -> bool {
    object.condition("Ready").is_some_and(|it| it["status"] == "True")
}
