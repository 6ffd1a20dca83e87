//! Kinship's development tasks: `cargo xtask --help`.

use std::process::ExitCode;

use clap::Parser;
use xtask::{bench, charts, demo, e2e, fuzz, image, interop, lint, release, released, test, up};

/// Kinship's development tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Verb {
    /// Show each fault happen on a local control plane, and the controller mend it
    Demo {
        /// Only this controller's scene, or `impact`
        controller: Option<String>,
    },
    /// Check formatting, lints and charts, and run all tests
    Test {
        /// Also upgrade from each release, and try 2,000 random graphs on each Kubernetes version and every schedule of the fault campaign
        #[arg(long)]
        full: bool,
    },
    /// Check dependencies, scripts, workflows, alert rules and Helm 4; needs promtool on PATH
    Lint {
        /// Check only the dependencies, against the RustSec advisories, which it downloads
        #[arg(long)]
        advisories: bool,
    },
    /// Build the released commits, from which the compatibility tests upgrade
    Released,
    /// Run a local control plane until Ctrl-C
    Up,
    /// Try the controllers beside the real operators and tools that are on PATH
    Interop {
        /// Only this controller, or this trial
        controller: Option<String>,
    },
    /// Measure release builds
    Bench(bench::Options),
    /// Search for inputs that break our parsers; needs a C++ compiler
    Fuzz(fuzz::Options),
    /// Build OCI images into target/images
    Image(image::Options),
    /// Build images, charts, archives, SBOMs and checksums into dist/, and publish them
    Release(release::Options),
    /// Release into a local registry, and run the charts in real pods; needs Linux and root
    E2e(e2e::Options),
    /// Copy what the charts share from deploy/shared into each chart
    Charts {
        /// Change nothing, and fail if a copy has drifted
        #[arg(long)]
        check: bool,
    },
}

fn main() -> ExitCode {
    let outcome = match Verb::parse() {
        Verb::Demo { controller } => demo::run(controller.as_deref()),
        Verb::Test { full } => test::run(full),
        Verb::Released => released::run(),
        Verb::Lint { advisories: true } => lint::deny(&["advisories"]),
        Verb::Lint { advisories: false } => lint::run(),
        Verb::Image(options) => image::run(&options),
        Verb::Release(options) => release::run(&options),
        Verb::E2e(options) => e2e::run(&options),
        Verb::Up => up::run(),
        Verb::Interop { controller } => interop::run(controller.as_deref()),
        Verb::Bench(options) => bench::run(&options),
        Verb::Fuzz(options) => fuzz::run(&options),
        Verb::Charts { check } => charts::run(check),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
