//! `cargo xtask fuzz`: runs libFuzzer on each of our parsers. It needs a C++ compiler.

use std::fs;

use anyhow::{Context, Result};
use fuzz::TARGETS;

use crate::workspace::{self, cargo, shell};

/// What libFuzzer needs to see coverage. Our code is safe Rust, so there is no sanitizer, and a
/// stable compiler will do.
const COVERAGE: &str = "--cfg=fuzzing -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares";

/// What to fuzz, and for how long.
#[derive(clap::Args)]
pub struct Options {
    /// Only this target
    target: Option<String>,
    /// Seconds for each target
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
}

/// Stops at the first input that breaks a property. Each target's corpus stays under `target/fuzz`.
pub fn run(options: &Options) -> Result<()> {
    let table = Vec::from_iter(TARGETS.iter().map(|target| (target.name, target.seeds)));
    let targets = workspace::select(&table, options.target.as_deref())?;
    let (shell, folder) = (shell()?, harness::target().join("fuzz"));
    // Naming the platform keeps the flags away from build scripts, which have no fuzzer to report to.
    let host = shell.cmd("rustc").args(["--print", "host-tuple"]).read()?;
    cargo(&shell)
        .args(["build", "--package=fuzz", "--config=profile.dev.opt-level=1", "--target", &host])
        .env("CARGO_TARGET_DIR", &folder)
        .env("RUSTFLAGS", COVERAGE)
        .run()?;
    for (name, seeds) in targets {
        let corpus = folder.join("corpus").join(name);
        fs::create_dir_all(&corpus)?;
        for (number, seed) in seeds.iter().enumerate() {
            fs::write(corpus.join(format!("seed-{number}")), seed)?;
        }
        let found = format!("{}/{name}-", folder.display());
        shell
            .cmd(folder.join(&host).join("debug/fuzzer"))
            .env("FUZZ_TARGET", name)
            .arg(format!("-max_total_time={}", options.seconds))
            .arg(format!("-artifact_prefix={found}"))
            .args(["-timeout=10", "-verbosity=0", "-print_final_stats=1"])
            .arg(corpus)
            .run()
            .with_context(|| format!("{name} failed on an input, which is in {found}*"))?;
    }
    Ok(())
}
