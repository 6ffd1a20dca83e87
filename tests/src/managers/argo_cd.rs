//! Argo CD's controllers and repo server, with a Redis and a local Git repository.

use serde_json::{Value, json};

use super::{ARGO_CD, ARGO_CD_APPLICATION_SETS, ARGO_CD_REPO_SERVER, Manager, REDIS};
use crate::process::{Process, Scratch};
use crate::{Binary, Kind, Object, Plane, dumps};

pub const NAMESPACE: &str = "argocd";
pub const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";
pub const APPLICATION: Kind = Kind("argoproj.io/v1alpha1", "Application");
pub const APPLICATION_SET: Kind = Kind("argoproj.io/v1alpha1", "ApplicationSet");
pub const PROJECT: Kind = Kind("argoproj.io/v1alpha1", "AppProject");

pub struct ArgoCd {
    _managers: [Manager; 3],
    _redis: Process,
    repository: Scratch,
}

impl ArgoCd {
    #[track_caller]
    pub fn start(plane: &Plane) -> Self {
        let redis = Binary::at(REDIS.find().unwrap_or_else(|absence| panic!("{absence}")));
        let _redis = redis.spawn(&["--bind", "127.0.0.1", "--port", "6379", "--save", ""]);
        let server = Manager::start(plane, &ARGO_CD_REPO_SERVER);
        // Argo CD's API server, which does not run here, would generate this key.
        let key = json!({"stringData": {"server.secretkey": crate::unique("key")}});
        plane.merge(&Kind::SECRET.named(NAMESPACE, "argocd-secret"), key);
        plane.create(&project("default"));
        let [controller, sets] =
            [&ARGO_CD, &ARGO_CD_APPLICATION_SETS].map(|it| Manager::start(plane, it));
        Self { _managers: [server, controller, sets], _redis, repository: Scratch::default() }
    }

    /// Puts these objects into the repository's folder of this name.
    pub fn add(&self, name: &str, objects: &[Value]) {
        let files =
            objects.iter().enumerate().map(|(at, it)| (format!("{at}.json"), it.to_string()));
        dumps::write(&files.collect(), &self.repository.path().join(name));
    }

    /// Commits all that was added. Argo CD caches the revision, so call it before any Application exists.
    #[track_caller]
    pub fn commit(&self) {
        let (git, folder) = (Binary::at("git"), self.repository.path().to_string_lossy());
        let settings = ["-C", &folder, "-c", "user.name=test", "-c", "user.email=test@example.com"];
        for command in [&["init"][..], &["add", "."], &["commit", "--message=Add the manifests"]] {
            git.exec(&[&settings, command].concat()).expect(0);
        }
    }

    /// An Application that syncs the folder of the same name, and has no finalizer.
    pub fn application(&self, name: &str, destination: &str) -> Value {
        APPLICATION.named(NAMESPACE, name).with(json!({"spec": {
            "project": "default",
            "source": {"repoURL": format!("file://{}", self.repository.path().display()), "path": name},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": destination},
            "syncPolicy": {"automated": {}},
        }}))
    }
}

/// A project that permits everything.
pub fn project(name: &str) -> Value {
    PROJECT.named(NAMESPACE, name).with(json!({"spec": {
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    }}))
}

/// An ApplicationSet that generates this one Application.
pub fn application_set(application: &Value) -> Value {
    let metadata = json!({"name": application.name(), "finalizers": application.finalizers()});
    APPLICATION_SET.named(NAMESPACE, application.name()).with(json!({"spec": {
        "generators": [{"list": {"elements": [{"only": "one"}]}}],
        "template": {"metadata": metadata, "spec": application["spec"]},
    }}))
}

/// Whether an Application has been synced, and no operation is under way.
pub fn is_synced(application: &Value) -> bool {
    application.text("/status/operationState/phase") == "Succeeded"
        && application["operation"].is_null()
        && !application.items("/status/resources").is_empty()
}
