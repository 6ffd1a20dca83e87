//! Packages a chart, pinned to its image. `helm package` would stamp it with the time.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, ensure};
use harness::{Chart, Object, Value};
use xshell::cmd;

use crate::archive::{Archive, gzip};
use crate::oci::{Artifact, Blob, Registry};
use crate::source::Source;
use crate::workspace::shell;

/// The charts' repositories: a pattern with `{name}`, or the path under which they lie.
#[derive(Clone, Debug)]
pub struct Charts(String);

impl FromStr for Charts {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim_end_matches('/');
        let charts =
            Self(if text.contains("{name}") { text.into() } else { format!("{text}/{{name}}") });
        charts.of("name").map(|_| charts)
    }
}

impl Charts {
    pub(super) fn of(&self, controller: &str) -> Result<(Registry, String)> {
        let repository = self.0.replace("{name}", controller);
        repository.parse::<Registry>()?;
        let (registry, name) = repository.rsplit_once('/').unwrap_or_default();
        Ok((registry.parse()?, name.into()))
    }
}

fn folder(source: &Source) -> PathBuf {
    Chart::new(&source.name).folder()
}

fn metadata(source: &Source) -> Result<Value> {
    let text = shell()?.read_file(folder(source).join("Chart.yaml"))?;
    Ok(harness::yaml::documents(&text)?.pop().unwrap_or_default())
}

/// Fails unless the chart's `version` and `appVersion` are the crate's version.
pub fn check_versions(source: &Source) -> Result<()> {
    let (metadata, Source { name, version, .. }) = (metadata(source)?, source);
    for field in ["version", "appVersion"] {
        let found = metadata.text(&format!("/{field}"));
        ensure!(found == version, "{name} is {version}, but its Chart.yaml has {field} {found:?}");
    }
    Ok(())
}

/// The chart as an OCI artifact. Its first part is the `.tgz`.
pub fn package(source: &Source, repository: &str, digest: &str) -> Result<Artifact> {
    let shell = shell()?;
    shell.change_dir(folder(source));
    let mut archive = Archive::default();
    let files = cmd!(shell, "git ls-files --cached --others --exclude-standard").read()?;
    for file in files.lines().filter(|file| !["schema.yaml", ".helmignore"].contains(file)) {
        let content = shell.read_file(file)?;
        let content =
            if file == "values.yaml" { pin(&content, repository, digest)? } else { content };
        archive.file(format!("{}/{file}", source.name), content);
    }
    let layer =
        Blob::new("application/vnd.cncf.helm.chart.content.v1.tar+gzip", gzip(&archive.tar()?)?);
    let config =
        Blob::new("application/vnd.cncf.helm.config.v1+json", metadata(source)?.to_string());
    let top = Blob::manifest(&config, &layer, &crate::image::labels(source));
    Ok(Artifact { top, parts: vec![layer, config] })
}

/// Edits the text, so that the comments stay for `helm show values`.
fn pin(values: &str, repository: &str, digest: &str) -> Result<String> {
    let mut values = values.to_owned();
    for (key, value) in [("repository", repository), ("digest", digest)] {
        let empty = format!("\n  {key}: \"\"\n");
        ensure!(values.matches(&empty).count() == 1, "values.yaml must have one empty image.{key}");
        values = values.replace(&empty, &format!("\n  {key}: {value:?}\n"));
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use harness::{Binary, assets, process::Scratch};

    use super::*;

    #[test]
    fn each_chart_has_its_crates_version() {
        for source in Source::select(None).unwrap() {
            check_versions(&source).unwrap();
            let error = check_versions(&Source { version: "9.9.9".into(), ..source }).unwrap_err();
            assert!(error.to_string().contains("is 9.9.9, but its Chart.yaml has version"));
        }
    }

    #[test]
    fn helm_reads_a_packaged_chart_and_finds_the_digest() {
        let source = &Source::select(Some("ownerref-migrator")).unwrap()[0];
        let (digest, folder) = (crate::oci::digest(b"image"), Scratch::default());
        let chart = package(source, "example.com/team/migrator", &digest).unwrap();
        let file = folder.write("chart.tgz", &chart.parts[0].content);

        let helm = Binary::at(assets::program("helm")).home(folder.path());
        let rendered = helm.exec(&["template", file.to_str().unwrap()]).expect(0).stdout;
        assert!(rendered.contains(&format!("image: \"example.com/team/migrator@{digest}\"")));
    }
}
