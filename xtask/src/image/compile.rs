//! Builds static Linux binaries that say nothing of the machine that built them.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use harness::assets::on_path;
use xshell::cmd;

use crate::source::Source;
use crate::workspace::{cargo, programs, shell};

/// A platform that this machine can build for.
#[derive(Clone, Debug)]
pub struct Target {
    /// OCI's name for the architecture.
    pub architecture: &'static str,
    /// Rust's name for the target.
    pub triple: String,
    /// The C compiler and linker.
    compiler: PathBuf,
}

impl Target {
    /// amd64 and arm64, each where Rust's library and a C compiler for it are present. musl comes
    /// first; without it, glibc is linked statically.
    pub fn available() -> Result<Vec<Self>> {
        let shell = shell()?;
        let libraries =
            Path::new(&cmd!(shell, "rustc --print sysroot").read()?).join("lib/rustlib");
        let mut targets = Vec::new();
        for (architecture, cpu) in [("amd64", "x86_64"), ("arm64", "aarch64")] {
            let native = cfg!(target_os = "linux") && cpu == std::env::consts::ARCH;
            let found =
                [("musl", "musl-gcc"), ("gnu", "cc")].into_iter().find_map(|(libc, own)| {
                    let triple = format!("{cpu}-unknown-linux-{libc}");
                    let cross = || on_path(&format!("{cpu}-linux-{libc}-gcc"));
                    let compiler = if native { on_path(own).or_else(cross) } else { cross() }?;
                    libraries.join(&triple).is_dir().then_some(Self {
                        architecture,
                        triple,
                        compiler,
                    })
                });
            match found {
                Some(target) => targets.push(target),
                None => eprintln!(
                    "Leaving out {architecture}: it needs the Rust target {cpu}-unknown-linux-gnu \
                     and {cpu}-linux-gnu-gcc, or their musl twins"
                ),
            }
        }
        ensure!(!targets.is_empty(), "this machine has no toolchain for Linux");
        Ok(targets)
    }

    /// Builds these controllers' programs in one run of Cargo. Features are resolved for all
    /// controllers, so each dependency is compiled once and a binary is the same alone or not.
    pub fn compile(&self, sources: &[Source]) -> Result<()> {
        let shell = shell()?;
        let home = std::env::home_dir().unwrap_or_default().join(".cargo");
        let home = std::env::var_os("CARGO_HOME").map_or(home, PathBuf::from);
        let mut flags = vec!["-Ctarget-feature=+crt-static".to_owned()];
        // Panic messages hold paths. Of the prefixes that match, the last counts.
        let mut paths =
            vec![(harness::root().to_owned(), "/kinship"), (harness::target(), "/target")];
        for registry in shell.read_dir(home.join("registry/src")).unwrap_or_default() {
            paths.push((registry, "/crates"));
        }
        flags.extend(
            paths.iter().map(|(from, to)| format!("--remap-path-prefix={}={to}", from.display())),
        );

        let name = self.triple.replace('-', "_");
        let programs = sources.iter().flat_map(|source| programs(&source.name));
        let mut build = cargo(&shell)
            .args(["build", "--release", "--locked", "--target", &self.triple])
            .args(programs.map(|name| format!("--bin={name}")))
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
            .env(format!("CC_{name}"), &self.compiler);
        // Rust brings its own musl to link with, and musl-gcc's specs break a static-pie link.
        if !self.compiler.ends_with("musl-gcc") {
            build =
                build.env(format!("CARGO_TARGET_{}_LINKER", name.to_uppercase()), &self.compiler);
        }
        Ok(build.run()?)
    }

    /// A binary that [`Target::compile`] has built.
    pub fn binary(&self, name: &str) -> Result<Vec<u8>> {
        let path = harness::target().join(&self.triple).join("release").join(name);
        Ok(shell()?.read_binary_file(path)?)
    }
}
