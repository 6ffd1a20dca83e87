//! The simulator alone, with no cluster: each shape of graph at the usual size and at ten times it.

use std::time::Duration;

use anyhow::Result;
use harness::Binary;

use super::families::OBJECTS;
use super::runs::RUNS;
use super::{BARE, Options, Report, percentile};
use crate::workspace;

/// An example of the `ownership` crate.
const PROGRAM: &str = "simulate";
/// How many random orders of a large foreground delete the simulator plays.
const ORDERS: &str = "96";

pub fn measure(options: &Options, report: &mut Report) -> Result<()> {
    let build = ["build", "--release", "--package", "ownership", "--example", PROGRAM];
    if !options.no_build {
        workspace::cargo(&workspace::shell()?).args(build).run()?;
    }
    let program = Binary::new(&format!("examples/{PROGRAM}"));
    let sizes = [1, 10].map(|times| times * options.size(OBJECTS));
    for policy in ["background", "foreground"] {
        for shape in ["chain", "fan", "dense"] {
            let mut times = [Vec::new(), Vec::new()];
            // A foreground delete is played in many orders, which evens its time out.
            for _ in 0..if policy == "background" { RUNS + 2 } else { 1 } {
                for (size, times) in sizes.iter().zip(&mut times) {
                    let output = program.exec(&[shape, &size.to_string(), policy]).expect(0);
                    times.push(Duration::from_secs_f64(output.stdout.trim().parse()?));
                }
            }
            let [usual, large] = times.map(|times| percentile(&times, 50).as_secs_f64());
            let name = format!("{shape}, {policy}");
            report.figure(&format!("{name}: CPU for {}", sizes[0]), usual, "s");
            report.figure(&format!("{name}: CPU for {}", sizes[1]), large, "s");
            report.at_most(&format!("{name}: as a multiple"), large / usual, "", 11.0);
        }
    }
    for size in sizes {
        let walk = Binary::new(BARE).exec(&["walk", &size.to_string(), ORDERS]).expect(0);
        let what = format!("One read for each of {size} objects, in {ORDERS} random orders: CPU");
        report.figure(&what, walk.usage.cpu.as_secs_f64(), "s");
    }
    Ok(())
}
