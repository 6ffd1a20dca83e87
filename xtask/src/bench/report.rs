//! A benchmark's figures, as a Markdown table.

use std::time::Duration;

use comfy_table::{Table, presets};

/// The figures of one controller's benchmark.
#[derive(Default)]
pub struct Report {
    rows: Vec<[String; 4]>,
    /// The CPU seconds that should grow no faster than the size, by what they went on.
    pub(super) work: Vec<(&'static str, f64)>,
}

impl Report {
    /// Records a figure that has no goal, such as a baseline's.
    pub fn figure(&mut self, what: &str, value: f64, unit: &str) {
        self.add([what.to_owned(), amount(value, unit), String::new(), String::new()]);
    }

    /// Records the CPU time of a piece of work, for comparing sizes.
    pub fn cpu(&mut self, work: &'static str, time: Duration) {
        self.work.push((work, time.as_secs_f64()));
        self.figure(&format!("{work}: CPU"), time.as_secs_f64(), "s");
    }

    /// Records a figure that should be at most `goal`.
    pub fn at_most(&mut self, what: &str, value: f64, unit: &str, goal: f64) {
        let verdict = if value <= goal { "met" } else { "MISSED" };
        self.add([what.to_owned(), amount(value, unit), amount(goal, unit), verdict.to_owned()]);
    }

    fn add(&mut self, row: [String; 4]) {
        eprintln!("  {}: {}", row[0], row[1]);
        self.rows.push(row);
    }

    pub(super) fn print(self) {
        let mut table = Table::new();
        table.load_style(presets::ASCII_MARKDOWN);
        table.set_header(["What", "Measured", "At most", "Goal"]).add_rows(self.rows);
        println!("{table}");
    }
}

fn amount(value: f64, unit: &str) -> String {
    let decimals = match value {
        _ if value.fract() == 0.0 || value >= 100.0 => 0,
        ..1.0 => 3,
        _ => 2,
    };
    format!("{value:.decimals$} {unit}").trim_end().to_owned()
}

/// The least of `samples` that `percent` of them do not exceed.
pub fn percentile(samples: &[Duration], percent: usize) -> Duration {
    let mut sorted = samples.to_vec();
    sorted.sort();
    sorted[(sorted.len() * percent).div_ceil(100).max(1) - 1]
}
