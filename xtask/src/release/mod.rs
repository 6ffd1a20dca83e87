//! `cargo xtask release`: builds all that a controller's release consists of, and publishes it.
//!
//! Every artifact follows from the commit, so a release that failed can simply be run again.

mod chart;
mod downloads;
mod krew;
mod sbom;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use harness::assets::{on_path, sha256};

pub use self::chart::Charts;
use crate::image::{self, Image, Target};
use crate::oci::{Artifact, Registry};
use crate::source::{self, Source};
use crate::workspace::shell;

/// What to release, and where to.
#[derive(clap::Args, Default)]
pub struct Options {
    /// Only this controller
    pub controller: Option<String>,
    /// Release what this Git tag names, as <controller>-v<version>; it must be at HEAD
    #[arg(long, conflicts_with = "controller")]
    pub tag: Option<String>,
    /// Publish images as REGISTRY/<controller>, and charts as REGISTRY/charts/<controller> or --charts
    #[arg(long, value_name = "REGISTRY")]
    pub push: Option<Registry>,
    /// Publish each chart as this repository, in which {name} stands for the controller
    #[arg(long, value_name = "REPOSITORY", requires = "push")]
    pub charts: Option<Charts>,
    /// Also pack kubectl-ownerrefs and ownerref-migrator for macOS and Windows, from FOLDER/<Rust target>/
    #[arg(long, value_name = "FOLDER")]
    pub binaries: Option<PathBuf>,
    /// Sign what is pushed with this cosign key: a file, env://NAME or a KMS URI
    #[arg(long, requires = "push")]
    pub key: Option<String>,
    /// Keep the signatures out of the public transparency log
    #[arg(long, requires = "key")]
    pub no_transparency_log: bool,
    /// Where the command-line archives will be downloaded from, for the krew manifest
    #[arg(long, value_name = "URL")]
    pub download_url: Option<String>,
}

/// Checks that the tree may be released, and releases it into `dist/`.
pub fn run(options: &Options) -> Result<()> {
    let changes = source::changes()?;
    ensure!(changes.is_empty(), "commit or remove these changes first:\n{changes}");
    let sources = match &options.tag {
        Some(tag) => tagged(tag)?,
        None => Source::select(options.controller.as_deref())?,
    };
    crate::charts::run(true)?;
    sources.iter().try_for_each(chart::check_versions)?;
    options.key.as_deref().map(cosign).transpose()?;
    sources.iter().try_for_each(|source| homes(source, options).map(drop))?;

    let targets = Target::available()?;
    targets.iter().try_for_each(|target| target.compile(&sources))?;
    produce(&sources, &targets, options, &harness::root().join("dist"))
}

fn tagged(tag: &str) -> Result<Vec<Source>> {
    let (name, version) = tag.rsplit_once("-v").context("a tag reads <controller>-v<version>")?;
    let sources = Source::select(Some(name))?;
    let Source { version: actual, revision, .. } = &sources[0];
    ensure!(actual == version, "the tag says {version}, but {name} is {actual}");
    let commit = format!("refs/tags/{tag}^{{commit}}");
    let commit = shell()?.cmd("git").args(["rev-parse", "--quiet", "--verify", &commit]).read();
    ensure!(commit.is_ok_and(|commit| commit == *revision), "there is no tag {tag} at HEAD");
    Ok(sources)
}

/// Writes a folder under `dist` for each controller, which has been compiled, and publishes it.
pub fn produce(
    sources: &[Source],
    targets: &[Target],
    options: &Options,
    dist: &Path,
) -> Result<()> {
    let mut artifacts = Vec::new();
    for source in sources {
        let repository = image::repository(source, options.push.as_ref());
        let image = Image::of(source, targets)?;
        let chart = chart::package(source, &repository, &image.artifact.top.digest)?;
        let mut files = downloads::of(source, targets, options)?;
        files.insert(format!("{}.oci.tar", source.stem()), image.archive(&repository)?);
        files.insert(format!("{}.tgz", source.stem()), chart.parts[0].content.clone());
        write(&dist.join(source.stem()), &files)?;
        for (home, artifact) in homes(source, options)?.into_iter().zip([image.artifact, chart]) {
            artifacts.push((home, source.version.as_str(), artifact));
        }
    }
    publish(&artifacts, options)
}

/// A registry, and a repository's name in it.
type Home = (Registry, String);

/// Where the image and the chart are pushed to, if anywhere.
fn homes(source: &Source, options: &Options) -> Result<Vec<Home>> {
    let (Some(registry), name) = (&options.push, &source.name) else { return Ok(Vec::new()) };
    let chart = match &options.charts {
        Some(charts) => charts.of(name)?,
        None => (registry.clone(), format!("charts/{name}")),
    };
    let repository = chart.0.repository(&chart.1);
    ensure!(repository != registry.repository(name), "the image is at {repository} already");
    ensure!(
        !repository.starts_with("docker.io/") || repository.split('/').count() == 3,
        "Docker Hub has no repository as deep as {repository}; \
         pass --charts 'docker.io/ACCOUNT/{{name}}-chart'"
    );
    Ok(vec![(registry.clone(), name.clone()), chart])
}

/// Replaces `folder` with these files. The checksums come last, and so mark it as whole.
fn write(folder: &Path, files: &BTreeMap<String, Vec<u8>>) -> Result<()> {
    let (shell, mut sums) = (shell()?, String::new());
    shell.remove_path(folder)?;
    for (name, content) in files {
        shell.write_file(folder.join(name), content)?;
        sums += &format!("{}  {name}\n", sha256(content));
    }
    shell.write_file(folder.join("SHA256SUMS"), sums)?;
    println!("{}", folder.display());
    Ok(())
}

fn publish(artifacts: &[(Home, &str, Artifact)], options: &Options) -> Result<()> {
    for ((registry, name), version, artifact) in artifacts {
        let published = registry.digest(name, version)?;
        ensure!(
            published.is_none_or(|digest| digest == artifact.top.digest),
            "{}:{version} is already published with other content, so nothing was pushed; \
             raise its version, or name the controller to release",
            registry.repository(name)
        );
    }
    // An image is pushed and signed before the chart that names it.
    for ((registry, name), version, artifact) in artifacts {
        let pushed = registry.push(name, version, artifact)?;
        if let Some(key) = &options.key {
            let private = ["--tlog-upload=false", "--use-signing-config=false"];
            xshell::Shell::new()?
                .cmd(cosign(key)?)
                .args(["sign", "--yes", "--key", key])
                .args(private.iter().filter(|_| options.no_transparency_log))
                .args(registry.is_local().then_some("--allow-http-registry"))
                .arg(&pushed)
                .run()?;
        }
        println!("{pushed}");
    }
    Ok(())
}

fn cosign(key: &str) -> Result<PathBuf> {
    ensure!(key.contains("://") || Path::new(key).is_file(), "there is no key file {key}");
    on_path("cosign").context("--key needs cosign 2.6 or later on PATH")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_charts_repository_can_be_set_and_must_fit_the_registry() {
        let source = Source { name: "x".into(), ..Source::default() };
        let chart = |push: &str, charts: Option<&str>| -> Result<String> {
            let (push, charts) = (Some(push.parse()?), charts.map(str::parse).transpose()?);
            let homes = homes(&source, &Options { push, charts, ..Options::default() })?;
            Ok(homes[1].0.repository(&homes[1].1))
        };
        for (push, charts, expected) in [
            ("a.example/me", None, "a.example/me/charts/x"),
            ("a.example/me", Some("oci://b.example/helm/"), "b.example/helm/x"),
            ("docker.io/me", Some("docker.io/me/{name}-chart"), "docker.io/me/x-chart"),
        ] {
            assert_eq!(chart(push, charts).unwrap(), expected);
        }
        for (push, charts, complaint) in [
            ("docker.io/me", None, "pass --charts"),
            ("docker.io/me", Some("docker.io/me"), "the image is at docker.io/me/x already"),
            ("a.example/me", Some("{name}-chart"), "write a host"),
        ] {
            let error = chart(push, charts).unwrap_err().to_string();
            assert!(error.contains(complaint), "{error}");
        }
    }

    #[test]
    fn a_tag_must_name_a_controller_and_its_version() {
        for (tag, complaint) in [
            ("v1.0.0", "<controller>-v<version>"),
            ("common-v0.1.0", "choose from"),
            ("ownerref-migrator-v99.0.0", "the tag says 99.0.0"),
        ] {
            let error = tagged(tag).unwrap_err().to_string();
            assert!(error.contains(complaint), "{tag}: {error}");
        }
    }
}
