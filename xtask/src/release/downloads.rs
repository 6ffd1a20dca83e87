//! The command-line archives, their bills of materials and the krew manifest.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use harness::migrator::PLUGIN;

use super::{Options, krew, sbom};
use crate::archive::{Archive, gzip};
use crate::image::Target;
use crate::source::Source;
use crate::workspace::{programs, shell};

/// The plugin's platforms that are built on machines of their own: Rust's name, and then krew's.
const DESKTOPS: [(&str, &str, &str); 3] = [
    ("aarch64-apple-darwin", "darwin", "arm64"),
    ("x86_64-apple-darwin", "darwin", "amd64"),
    ("x86_64-pc-windows-msvc", "windows", "amd64"),
];

/// The files, by name.
pub fn of(
    source: &Source,
    targets: &[Target],
    options: &Options,
) -> Result<BTreeMap<String, Vec<u8>>> {
    let (shell, mut files, mut platforms) = (shell()?, BTreeMap::new(), Vec::new());
    let base = options.download_url.as_ref().map(|url| format!("{}/", url.trim_end_matches('/')));
    let file = |name: &str, os| format!("{name}{}", if os == "windows" { ".exe" } else { "" });
    let mut builds = Vec::new();
    for target in targets {
        let mut archive = Archive::default();
        for name in programs(&source.name) {
            archive.program(name, target.binary(name)?);
        }
        builds.push((target.triple.as_str(), "linux", target.architecture, archive));
    }
    if let Some(folder) = options.binaries.as_ref().filter(|_| source.name == krew::CONTROLLER) {
        let folder = std::path::absolute(folder)?;
        for (triple, os, architecture) in DESKTOPS {
            let mut archive = Archive::default();
            for name in programs(&source.name) {
                let path = folder.join(triple).join(file(name, os));
                let binary = shell.read_binary_file(&path).context("--binaries lacks a program")?;
                ensure!(!binary.is_empty(), "{} is empty", path.display());
                archive.program(file(name, os), binary);
            }
            builds.push((triple, os, architecture, archive));
        }
    }
    for (triple, os, architecture, mut archive) in builds {
        let stem = format!("{}-{os}-{architecture}", source.stem());
        archive.file("LICENSE", shell.read_file("LICENSE")?);
        let archive = gzip(&archive.tar()?)?;
        let uri = format!("{}{stem}.tar.gz", base.as_deref().unwrap_or(""));
        platforms.push(krew::platform(os, architecture, &file(PLUGIN, os), &uri, &archive));
        files.insert(format!("{stem}.tar.gz"), archive);
        let bill = format!("{:#}\n", sbom::of(source, triple)?);
        files.insert(format!("{stem}.cdx.json"), bill.into());
    }
    if source.name == krew::CONTROLLER {
        files.insert(krew::FILE.to_owned(), krew::manifest(source, &platforms)?.into());
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use harness::{Object, assets::sha256};

    use super::*;

    #[test]
    fn krew_finds_a_program_for_macos_and_windows_or_the_release_fails() {
        let source = &Source::select(Some(krew::CONTROLLER)).unwrap()[0];
        let (folder, shell) = (tempfile::tempdir().unwrap(), shell().unwrap());
        let options = Options { binaries: Some(folder.path().into()), ..Options::default() };
        for file in [
            "aarch64-apple-darwin/ownerref-migrator",
            "aarch64-apple-darwin/kubectl-ownerrefs",
            "x86_64-apple-darwin/ownerref-migrator",
            "x86_64-apple-darwin/kubectl-ownerrefs",
            "x86_64-pc-windows-msvc/ownerref-migrator.exe",
            "x86_64-pc-windows-msvc/kubectl-ownerrefs.exe",
        ] {
            let error = format!("{:#}", of(source, &[], &options).unwrap_err());
            assert!(error.contains(file), "{error}");
            shell.write_file(folder.path().join(file), file).unwrap();
        }

        let files = of(source, &[], &options).unwrap();
        let manifest = harness::yaml::documents(str::from_utf8(&files[krew::FILE]).unwrap());
        let mut found = Vec::new();
        for platform in manifest.unwrap()[0].items("/spec/platforms") {
            let archive = &files[platform.text("/uri")];
            assert_eq!(platform.text("/sha256"), sha256(archive));
            let extract = shell.cmd("tar").args(["-xzOf-", platform.text("/bin")]).stdin(archive);
            let [os, architecture] =
                ["os", "arch"].map(|key| platform.text(&format!("/selector/matchLabels/{key}")));
            found.push(format!("{os} {architecture} {}", extract.read().unwrap()));
        }
        let expected = [
            "darwin arm64 aarch64-apple-darwin/kubectl-ownerrefs",
            "darwin amd64 x86_64-apple-darwin/kubectl-ownerrefs",
            "windows amd64 x86_64-pc-windows-msvc/kubectl-ownerrefs.exe",
        ];
        assert_eq!(found, expected);
    }
}
