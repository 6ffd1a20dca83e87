//! What a command costs, over several runs.

use std::time::Duration;

use harness::Output;

use super::{Report, percentile};

/// Each timed command runs this often, in turn with its baseline.
pub const RUNS: usize = 3;

/// The median times in seconds, and the highest peak in MiB.
#[derive(Clone, Copy)]
pub struct Cost {
    pub cpu: f64,
    pub peak: f64,
    pub wall: f64,
}

impl Cost {
    pub fn of(runs: &[Output]) -> Self {
        let median = |time: fn(&Output) -> Duration| {
            percentile(&Vec::from_iter(runs.iter().map(time)), 50).as_secs_f64()
        };
        let peak = runs.iter().map(|run| run.usage.peak_mib).fold(0.0, f64::max);
        Self { cpu: median(|run| run.usage.cpu), peak, wall: median(|run| run.wall) }
    }

    pub fn report(self, name: &str, report: &mut Report) -> Self {
        report.figure(&format!("{name}: CPU"), self.cpu, "s");
        report.figure(&format!("{name}: peak memory"), self.peak, "MiB");
        report.figure(&format!("{name}: wall time"), self.wall, "s");
        self
    }
}

/// Runs the commands in turn, so that a slow spell of the machine hits all of them.
pub fn in_turn(runs: usize, commands: &[&dyn Fn() -> Output]) -> Vec<Cost> {
    let mut outputs = Vec::from_iter(commands.iter().map(|_| Vec::new()));
    for _ in 0..runs {
        outputs.iter_mut().zip(commands).for_each(|(outputs, command)| outputs.push(command()));
    }
    outputs.iter().map(|runs| Cost::of(runs)).collect()
}

/// Runs our command in turn with another project's, if that is installed.
pub fn beside(
    ours: &dyn Fn() -> Output,
    theirs: Option<impl Fn() -> Output>,
) -> (Cost, Option<Cost>) {
    let theirs = theirs.iter().map(|it| it as &dyn Fn() -> Output);
    let costs = in_turn(RUNS, &Vec::from_iter([ours].into_iter().chain(theirs)));
    (costs[0], costs.get(1).copied())
}
