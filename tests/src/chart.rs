//! Renders one of our charts, with no cluster.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::process::Scratch;
use crate::{Binary, Build, Object, assets, root, yaml};

/// A chart, and the release that it is rendered for.
#[derive(Clone, Debug)]
pub struct Chart {
    /// The controller's name.
    pub controller: String,
    /// The release's name.
    pub release: String,
    /// The release's namespace.
    pub namespace: String,
    /// The values that differ from the chart's own.
    pub values: Value,
    /// Whether to render as `helm install` does, with hooks, or as a bare `helm template`.
    pub hooks: bool,
    /// Whose chart it is.
    pub build: Build,
}

impl Chart {
    /// Every controller's chart, in order of name.
    pub fn all() -> Vec<Self> {
        let entries = std::fs::read_dir(root().join("deploy/charts")).expect("the charts' folder");
        let folders = entries.flatten().filter(|entry| entry.path().is_dir());
        let mut charts: Vec<_> =
            folders.map(|f| Self::new(&f.file_name().to_string_lossy())).collect();
        charts.sort_by(|a, b| a.controller.cmp(&b.controller));
        charts
    }

    /// The chart of `controller`, as a release of the same name in `kinship-system`.
    pub fn new(controller: &str) -> Self {
        Self {
            controller: controller.to_owned(),
            release: controller.to_owned(),
            namespace: "kinship-system".to_owned(),
            values: json!({}),
            hooks: true,
            build: Build::Current,
        }
    }

    /// Merges in more values.
    pub fn values(mut self, values: Value) -> Self {
        self.values = self.values.with(values);
        self
    }

    /// The chart's folder.
    pub fn folder(&self) -> PathBuf {
        self.build.root().join("deploy/charts").join(&self.controller)
    }

    /// Whether the chart has this top-level value.
    pub fn takes(&self, value: &str) -> bool {
        let values = std::fs::read_to_string(self.folder().join("values.yaml")).expect("a chart");
        values.lines().any(|line| line.split_once(':').is_some_and(|(key, _)| key == value))
    }

    /// This chart with every optional object turned on, and standalone where it can be.
    pub fn with_everything(self) -> Self {
        let on = json!({"enabled": true});
        let mut values =
            json!({"serviceMonitor": on, "alerts": on, "dashboard": on, "networkPolicy": on});
        if self.takes("vcenter") {
            values["vcenter"] = json!({"url": "https://vcenter.invalid", "credentialsSecret": "a", "caConfigMap": "b"});
        }
        self.values(values)
    }

    /// What `helm template` gives.
    #[track_caller]
    pub fn render(&self) -> Vec<Value> {
        self.try_render().unwrap_or_else(|e| panic!("cannot render {}: {e}", self.controller))
    }

    /// What `helm template` gives, or its complaint.
    pub fn try_render(&self) -> Result<Vec<Value>, String> {
        self.render_with(assets::program("helm"))
    }

    /// As [`Chart::try_render`], with this Helm.
    pub fn render_with(&self, helm: PathBuf) -> Result<Vec<Value>, String> {
        let (home, folder) = (Scratch::default(), self.folder().display().to_string());
        let helm = Binary::at(helm).home(home.path()).stdin(self.values.to_string());
        let mut arguments = vec!["template", &self.release, &folder, "-n", &self.namespace, "-f-"];
        arguments.push("--include-crds");
        if self.hooks {
            arguments.push("--api-versions=batch/v1/Job");
        }
        let output = helm.exec(&arguments);
        if output.code != 0 {
            return Err(output.stderr);
        }
        yaml::documents(&output.stdout).map_err(|error| error.to_string())
    }
}
