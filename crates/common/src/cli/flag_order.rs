//! As in kubectl, a flag may come before the command's name.

use std::ffi::OsString;

use clap::{Arg, Command};

/// The flag that this word is, if its value is the next word. Any command's flags count.
pub fn flag_with_value<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    let commands = [command].into_iter().chain(command.get_subcommands());
    let flags: Vec<_> = commands.flat_map(Command::get_arguments).collect();
    let has_value = |flag: &&Arg| flag.get_action().takes_values() && !flag.is_require_equals_set();
    if let Some(long) = word.strip_prefix("--") {
        return flags.into_iter().filter(has_value).find(|flag| flag.get_long() == Some(long));
    }
    // In `-An x` the value follows, and in `-nx` it does not.
    let shorts = word.strip_prefix('-')?;
    let of =
        |short| flags.iter().copied().filter(has_value).find(|it| it.get_short() == Some(short));
    let (at, flag) = shorts.char_indices().find_map(|(at, short)| Some((at, of(short)?)))?;
    (at + 1 == shorts.len()).then_some(flag)
}

/// Moves the command's name before its flags, so that `-n shop check` is `check -n shop`.
pub fn command_first(command: &Command, mut words: Vec<OsString>) -> Vec<OsString> {
    let mut at = 1;
    while let Some(word) = words.get(at).and_then(|word| word.to_str()) {
        if command.find_subcommand(word).is_some() {
            words[1..=at].rotate_right(1);
            break;
        } else if !word.starts_with('-') || ["-V", "--version"].contains(&word) {
            break;
        }
        at += 1 + usize::from(flag_with_value(command, word).is_some());
    }
    words
}

#[cfg(test)]
mod tests {
    use clap::Args;

    use super::*;
    use crate::{ScopeArgs, cli::WriteArgs};

    #[test]
    fn flags_may_come_before_the_command() {
        let fix = WriteArgs::augment_args(ScopeArgs::augment_args(Command::new("fix")));
        let command = Command::new("x").subcommands([fix, Command::new("plan")]);
        for (typed, expected) in [
            ("x -n plan fix -A", "x fix -n plan -A"),
            ("x -An plan fix", "x fix -An plan"),
            (
                "x -nplan --namespace=a --namespace b fix",
                "x fix -nplan --namespace=a --namespace b",
            ),
            ("x --dry-run fix", "x fix --dry-run"),
            ("x -n a typo fix", "x -n a typo fix"),
            ("x -n fix", "x -n fix"),
        ] {
            let words = command_first(&command, typed.split(' ').map(Into::into).collect());
            assert_eq!(words.join(" ".as_ref()), expected);
        }
    }
}
