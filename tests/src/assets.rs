//! Finds, or installs, the programs that a control plane is made of.
//!
//! In order: the folder `KINSHIP_ASSETS`; pinned packages from conda-forge, where micromamba,
//! mamba or conda is on `PATH` and conda-forge has the version; each project's own release, checked
//! against its checksum. `KINSHIP_KUBERNETES` picks the minor version that is installed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use crate::{setting, target};

/// The newest Kubernetes that conda-forge has, which is the default, and the oldest that we support.
const KUBERNETES: [(&str, &str); 2] = [("1.34", "1.34.3"), ("1.30", "1.30.3")];
/// The newer releases, which only Kubernetes itself publishes.
const NEWER: [(&str, &str); 3] = [("1.35", "1.35.12"), ("1.36", "1.36.8"), ("1.37", "1.37.3")];
const HELM: &str = "3.19.0";
const ETCD_FROM_CONDA: &str = "3.4.16";
const ETCD_RELEASE: &str = "v3.5.21";

/// The minor versions on which the full check sweeps the ownership model.
pub fn minors() -> impl Iterator<Item = &'static str> {
    KUBERNETES.into_iter().map(|(minor, _)| minor)
}

/// The path of `etcd`, `kube-apiserver`, `kube-controller-manager`, `kubectl` or `helm`.
#[track_caller]
pub fn program(name: &str) -> PathBuf {
    find(name).unwrap_or_else(|error| panic!("{error:#}"))
}

/// As [`program`], with the cause as an error.
pub fn find(name: &str) -> Result<PathBuf> {
    let folder = match setting("KINSHIP_ASSETS") {
        Some(folder) => std::path::absolute(folder)?,
        None => install_control_plane()?,
    };
    let path = folder.join(name);
    ensure!(path.is_file(), "{name} is not in {} (see KINSHIP_ASSETS)", folder.display());
    Ok(path)
}

/// Where `name` is on `PATH`.
pub fn on_path(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file())
}

/// The program `name` from conda-forge's `package` (`name=version`), or else from `PATH`.
pub fn tool(name: &str, package: &str) -> Result<PathBuf> {
    let Some(conda) = conda() else {
        return on_path(name).with_context(|| {
            format!("{name} is not on PATH, and there is no micromamba, mamba or conda to fetch it")
        });
    };
    let folder = install_once(&package.replace('=', "-"), |prefix| {
        from_conda(&conda, prefix, &[package.to_owned()])
    })?;
    Ok(folder.join(name))
}

fn conda() -> Option<PathBuf> {
    ["micromamba", "mamba", "conda"].into_iter().find_map(on_path)
}

fn install_control_plane() -> Result<PathBuf> {
    let minor = setting("KINSHIP_KUBERNETES").unwrap_or_else(|| KUBERNETES[0].0.to_owned());
    let releases = KUBERNETES.iter().chain(&NEWER);
    let Some((_, version)) = releases.clone().find(|(known, _)| *known == minor) else {
        let known = Vec::from_iter(releases.map(|(minor, _)| *minor)).join(", ");
        bail!("KINSHIP_KUBERNETES is {minor:?}; use one of {known}, or set KINSHIP_ASSETS");
    };
    let conda = conda().filter(|_| minors().any(|known| known == minor));
    install_once(&format!("kubernetes-{version}"), |prefix| match conda {
        Some(conda) => {
            let packages = [
                format!("kubernetes-server={version}"),
                format!("kubernetes-client={version}"),
                format!("kubernetes-helm={HELM}"),
                format!("etcd={ETCD_FROM_CONDA}"),
            ];
            from_conda(&conda, prefix, &packages)
        }
        None => from_releases(&prefix.join("bin"), version),
    })
}

/// Runs `install` unless it has run to its end before, and gives the `bin` folder that it made.
fn install_once(name: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let assets = target().join("assets");
    let prefix = assets.join(name);
    let done = prefix.join(".complete");
    fs::create_dir_all(&assets)?;
    let lock = File::create(assets.join(format!("{name}.lock")))?;
    lock.lock()?;
    if !done.exists() {
        eprintln!("Installing {name} into {}", prefix.display());
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        install(&prefix).with_context(|| format!("cannot install {name}"))?;
        File::create(done)?;
    }
    Ok(prefix.join("bin"))
}

fn from_conda(conda: &Path, prefix: &Path, packages: &[String]) -> Result<()> {
    let options = ["create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge", "-p"];
    output(Command::new(conda).args(options).arg(prefix).args(packages)).map(drop)
}

fn from_releases(bin: &Path, kubernetes: &str) -> Result<()> {
    let arch = match (std::env::consts::OS, std::env::consts::ARCH) {
        ("linux", "x86_64") => "amd64",
        ("linux", "aarch64") => "arm64",
        (os, arch) => bail!(
            "Kubernetes publishes no server for {os} on {arch}: \
             install micromamba, or name a folder of programs in KINSHIP_ASSETS"
        ),
    };
    fs::create_dir_all(bin)?;
    for name in ["kube-apiserver", "kube-controller-manager", "kubectl"] {
        let url = format!("https://dl.k8s.io/release/v{kubernetes}/bin/linux/{arch}/{name}");
        let file = download(&url, &format!("{url}.sha256"), bin)?;
        fs::set_permissions(file, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    }
    let unpack = |archive: PathBuf, member: String| -> Result<()> {
        let mut tar = Command::new("tar");
        tar.arg("-xzf").arg(&archive).arg("-C").arg(bin).arg("--strip-components=1").arg(member);
        output(&mut tar)?;
        Ok(fs::remove_file(archive)?)
    };
    let release = format!("https://github.com/etcd-io/etcd/releases/download/{ETCD_RELEASE}");
    let etcd = format!("etcd-{ETCD_RELEASE}-linux-{arch}");
    let sums = format!("{release}/SHA256SUMS");
    unpack(download(&format!("{release}/{etcd}.tar.gz"), &sums, bin)?, format!("{etcd}/etcd"))?;
    let helm = format!("https://get.helm.sh/helm-v{HELM}-linux-{arch}.tar.gz");
    unpack(download(&helm, &format!("{helm}.sha256sum"), bin)?, format!("linux-{arch}/helm"))
}

/// Saves `url` into `folder`, if it has the SHA-256 that the file at `sums` gives for it.
fn download(url: &str, sums: &str, folder: &Path) -> Result<PathBuf> {
    let fetch = |url: &str| output(Command::new("curl").args(["-fsSL", "--retry", "3", url]));
    let name = url.rsplit('/').next().unwrap_or(url);
    let sums = String::from_utf8(fetch(sums)?)?;
    let expected = sums
        .lines()
        .find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [sum] => Some(sum),
            [sum, file] if file == name => Some(sum),
            _ => None,
        })
        .with_context(|| format!("no checksum is published for {url}"))?;
    let content = fetch(url)?;
    let actual = sha256(&content);
    ensure!(actual == expected, "{url} has the checksum {actual}, not the published {expected}");
    fs::write(folder.join(name), content)?;
    Ok(folder.join(name))
}

/// The SHA-256 of `content`, in hexadecimal.
pub fn sha256(content: &[u8]) -> String {
    Sha256::digest(content).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {stderr}");
    Ok(output.stdout)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_download_is_kept_only_with_the_published_checksum() {
        let (site, folder) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let publish = |name: &str, content: &str| {
            fs::write(site.path().join(name), content).unwrap();
            format!("file://{}/{name}", site.path().display())
        };
        let (url, sum) = (publish("etcd", "program"), sha256(b"program"));

        let wrong = publish("wrong", &format!("{sum}  other\n{}  etcd\n", sha256(b"else")));
        let error = download(&url, &wrong, folder.path()).unwrap_err();
        assert!(error.to_string().contains("not the published"), "{error}");
        assert!(!folder.path().join("etcd").exists());

        for sums in [sum.clone(), format!("00  other\n{sum}  etcd\n")] {
            let file = download(&url, &publish("sums", &sums), folder.path()).unwrap();
            assert_eq!(fs::read(file).unwrap(), b"program");
        }
    }
}
