//! Each command's flags, with their short forms, variables, defaults and values.

use harness::Binary;
use harness::migrator::{NAME, PLUGIN};
use regex::Regex;

use super::{Promises, assert_kept, released_charts};

fn commands(binary: &Binary) -> Vec<String> {
    let help = binary.exec(&["-h"]).expect(0).stdout;
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = lines.map_while(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").map(str::to_owned).collect()
}

/// In the release, the migrator and the plugin were one program with the commands of both.
fn is_promised(program: &str, command: &str) -> bool {
    !matches!((program, command), (NAME, "impact" | "tree" | "why") | (PLUGIN, "run" | "plan"))
}

/// Each flag that the help names, with what it says of the flag.
fn flags(help: &str) -> Vec<(&str, Vec<String>)> {
    let head = Regex::new(r"(?m)^ {2,6}(?:(-\w), )?(--[\w-]+)").unwrap();
    let note = Regex::new(r"\[(env|default|possible values): ([^\]]*)\]").unwrap();
    let flag = |(head, rest): (regex::Captures<'_>, &str)| {
        let mut facts = Vec::from_iter(head.get(1).map(|short| short.as_str().to_owned()));
        for (_, [what, text]) in note.captures_iter(rest).map(|it| it.extract()) {
            facts.extend(text.split(", ").map(|it| format!("{what} {}", it.trim_end_matches('='))));
        }
        (&help[head.get(2).unwrap().range()], facts)
    };
    head.captures_iter(help).zip(head.split(help).skip(1)).map(flag).collect()
}

#[test]
fn every_released_flag_means_what_it_did() {
    assert_kept("flags.txt", |build| {
        let mut promises = Promises::new();
        let controllers = released_charts().map(|chart| chart.controller);
        for program in controllers.chain([PLUGIN.to_owned()]) {
            let binary = build.binary(&program);
            for command in commands(&binary).into_iter().filter(|it| is_promised(&program, it)) {
                for (flag, facts) in flags(&binary.exec(&[&command, "-h"]).expect(0).stdout) {
                    let flag = format!("{program} {command} {flag}");
                    promises.extend(facts.iter().map(|fact| format!("{flag}: {fact}")));
                    promises.insert(flag);
                }
            }
        }
        promises
    });
}
