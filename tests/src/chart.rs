//! Renders one of our charts, with no cluster.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::process::Scratch;
use crate::{Binary, Object, assets, root, yaml};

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
}

impl Chart {
    /// The chart of `controller`, as a release of the same name in `kinship-system`.
    pub fn new(controller: &str) -> Self {
        Self {
            controller: controller.to_owned(),
            release: controller.to_owned(),
            namespace: "kinship-system".to_owned(),
            values: json!({}),
            hooks: true,
        }
    }

    /// Merges in more values.
    pub fn values(mut self, values: Value) -> Self {
        self.values = self.values.with(values);
        self
    }

    /// The chart's folder.
    pub fn folder(&self) -> PathBuf {
        root().join("deploy/charts").join(&self.controller)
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
