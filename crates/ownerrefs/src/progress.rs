//! The progress bar of a long read.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reader::{Progress, Update};

/// A bar on standard error, drawn only if that is a terminal.
pub fn progress_bar() -> Progress {
    let bar = ProgressBar::new(0).with_finish(ProgressFinish::AndClear);
    if bar.is_hidden() {
        return Progress::default();
    }
    bar.set_style(style(0));
    bar.enable_steady_tick(Duration::from_millis(150));
    Progress::new(move |update| match update {
        Update::Start(phase, steps) => {
            bar.set_style(style(steps));
            bar.set_position(0);
            bar.set_length(steps);
            bar.set_message(phase);
        }
        Update::Advance(steps) => bar.inc(steps),
        Update::Listed(objects) => bar.set_message(format!("types listed, {objects} objects")),
        Update::Read(objects) => bar.set_message(format!("reading files, {objects} objects")),
        Update::Finish => bar.finish_and_clear(),
    })
}

/// A phase whose steps cannot be counted has only a spinner.
fn style(steps: u64) -> ProgressStyle {
    let template = match steps {
        0 => "{spinner} {wide_msg}",
        _ => "{spinner} [{bar:30}] {pos}/{len} {wide_msg}",
    };
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}
