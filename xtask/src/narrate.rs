//! Tells the story of a demo scene or of a run against real peers.

use std::fmt::Display;
use std::io::{IsTerminal, Write, stdout};

/// Opens a controller's part.
pub fn title(text: impl Display) {
    line("\n", "1;4", text);
}

/// Opens one act of a scene.
pub fn act(text: impl Display) {
    line("\n", "1", text);
}

/// Says what is being done.
pub fn say(text: impl Display) {
    line("  ", "0", text);
}

/// Quotes a program's output, or an object.
pub fn show(text: impl Display) {
    for quoted in text.to_string().lines() {
        line("    | ", "2", quoted);
    }
}

/// Reports a fault that has just been seen to happen.
pub fn fault(text: impl Display) {
    line("  ", "31", format!("FAULT  {text}"));
}

/// Reports a good outcome that has just been checked.
pub fn ok(text: impl Display) {
    line("  ", "32", format!("OK     {text}"));
}

fn line(prefix: &str, style: &str, text: impl Display) {
    let styled = stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let text = if styled { format!("\x1b[{style}m{text}\x1b[0m") } else { text.to_string() };
    // A closed pipe is not an error.
    let _ = writeln!(stdout(), "{prefix}{text}");
}
