//! Draws a tree in each of the output formats. Names stay text in all of them.

use std::collections::{HashMap, HashSet};

use api_types::{Error, Result, text::printable};
use common::output::{self, Tone};
use jiff::Timestamp;
use ownership::impact::Outcome;
use serde::{Serialize, Serializer};

use super::{Edge, Entry, Fate, Tree};

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Format {
    #[value(alias = "table")]
    Text,
    /// With each object's readiness and age, as on a terminal
    Wide,
    Json,
    Yaml,
    Name,
    Dot,
    Mermaid,
}

/// Lines are indented up to this level. Deeper ones give their level as a number, or else the text
/// of a long chain would grow with the square of its length.
const MAX_INDENT: usize = 32;
/// The output is written in parts of this many bytes.
const PART: usize = 1 << 16;

/// Takes the output a line or two at a time.
type Write<'a> = &'a mut dyn FnMut(&str) -> Result<()>;

/// Serializes each item with its keys in alphabetical order.
struct Sorted<'a, T>(&'a [T]);

impl<T: Serialize> Serialize for Sorted<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|item| serde_json::json!(item)))
    }
}

/// Ages count up to `now`.
pub(super) fn print(tree: &Tree, format: Format, up: bool, now: Timestamp) -> Result<()> {
    match format {
        Format::Json => {
            #[derive(Serialize)]
            struct Json<'a> {
                edges: Sorted<'a, Edge>,
                nodes: Sorted<'a, Entry>,
            }
            let json = Json { edges: Sorted(&tree.edges), nodes: Sorted(&tree.nodes) };
            let text = serde_json::to_string_pretty(&json);
            output::print(&(text.map_err(|error| Error::from_chain("Output", &error))? + "\n"))
        }
        Format::Yaml => output::print(&output::yaml(tree)?),
        Format::Name => {
            let there = tree.nodes.iter().filter(|entry| entry.target.is_some());
            output::names(
                there.map(|it| (output::name(&it.api_version, &it.kind, &it.name), &*it.uid)),
            )
        }
        _ => {
            let mut part = String::new();
            draw(tree, format, up, now, &mut |lines| {
                part += lines;
                if part.len() < PART { Ok(()) } else { output::print(&std::mem::take(&mut part)) }
            })?;
            output::print(&part)
        }
    }
}

fn draw(tree: &Tree, format: Format, up: bool, now: Timestamp, write: Write<'_>) -> Result<()> {
    let places: HashMap<_, _> =
        tree.nodes.iter().enumerate().map(|(place, entry)| (&*entry.uid, place)).collect();
    let mut drawn = HashSet::new();
    let edge = |Edge { owner, dependent }: &Edge| (places[&**owner], places[&**dependent]);
    let edges: Vec<_> = tree.edges.iter().map(edge).filter(|edge| drawn.insert(*edge)).collect();
    let root = &tree.nodes[0];
    let nodes = tree.nodes.iter().enumerate().map(|(place, entry)| {
        (place, label(entry, root, None, |_, text| text.into()), colour(entry.fate))
    });
    match format {
        Format::Dot => {
            let escape = |label: String| label.replace('\\', r"\\").replace('"', "\\\"");
            let nodes = nodes.map(|(place, label, colour)| {
                format!("  n{place} [label=\"{}\", color=\"{colour}\"];\n", escape(label))
            });
            let edges =
                edges.iter().map(|(owner, dependent)| format!("  n{owner} -> n{dependent};\n"));
            write("digraph owners {\n  rankdir=LR;\n  node [shape=box];\n")?;
            nodes.chain(edges).try_for_each(|line| write(&line))?;
            write("}\n")
        }
        Format::Mermaid => {
            let code = |c: char| {
                if c.is_alphanumeric() || " /.-:,".contains(c) {
                    c.into()
                } else {
                    format!("#{};", u32::from(c))
                }
            };
            let escape = |label: String| label.chars().map(code).collect::<String>();
            let nodes = nodes.map(|(place, label, colour)| {
                format!("  n{place}[\"{}\"]\n  style n{place} stroke:{colour}\n", escape(label))
            });
            let edges =
                edges.iter().map(|(owner, dependent)| format!("  n{owner} --> n{dependent}\n"));
            write("flowchart LR\n")?;
            nodes.chain(edges).try_for_each(|lines| write(&lines))
        }
        Format::Wide => text(tree, &edges, up, Some(now), write),
        _ => text(tree, &edges, up, None, write),
    }
}

fn text(
    tree: &Tree,
    edges: &[(usize, usize)],
    up: bool,
    now: Option<Timestamp>,
    write: Write<'_>,
) -> Result<()> {
    let mut branches = HashMap::<usize, Vec<usize>>::new();
    for (owner, dependent) in edges.iter().copied() {
        let (from, to) = if up { (dependent, owner) } else { (owner, dependent) };
        branches.entry(from).or_default().push(to);
    }
    // For each level above the current line, what its column shows.
    let (mut trunk, mut drawn) = (Vec::<&str>::new(), HashSet::new());
    let mut stack: Vec<_> = (0..tree.roots().count()).rev().map(|root| (root, 0, true)).collect();
    while let Some((place, level, is_last)) = stack.pop() {
        let (twig, column) = match (level, is_last) {
            (0, _) => ("", ""),
            (_, true) => ("└─ ", "   "),
            (_, false) => ("├─ ", "│  "),
        };
        trunk.truncate(level);
        let mut line = trunk[..level.min(MAX_INDENT)].concat();
        if level > MAX_INDENT {
            line += &format!("(level {level}) ");
        }
        let is_first = drawn.insert(place);
        let label = label(&tree.nodes[place], &tree.nodes[0], now, Tone::paint);
        line.extend([twig, &label, if is_first { "\n" } else { " (see above)\n" }]);
        write(&line)?;
        trunk.push(column);
        let next = branches.get(&place).filter(|_| is_first).into_iter().flatten().rev();
        stack.extend(next.enumerate().map(|(index, next)| (*next, level + 1, index == 0)));
    }
    Ok(())
}

/// The closing line, which counts the fates.
pub(super) fn tally(tree: &Tree) -> String {
    let stuck = tree.nodes.iter().filter(|entry| is_stuck(entry)).count();
    let count = |fate| tree.nodes.iter().filter(|it| it.fate == fate && !is_stuck(it)).count();
    let [collect, keep, leak] = [Fate::Collect, Fate::Keep, Fate::Leak].map(count);
    let roots = if tree.roots().count() > 1 { "roots" } else { "root" };
    let mut text =
        format!("Deleting the {roots} would collect {collect}, keep {keep} and leak {leak}.");
    for (number, state) in [(stuck, "would be stuck"), (count(Fate::Unknown), "cannot be foretold")]
    {
        if number > 0 {
            text += &format!(" {number} {state}.");
        }
    }
    text
}

/// With `now`, it has the object's readiness and age.
fn label(
    entry: &Entry,
    root: &Entry,
    now: Option<Timestamp>,
    paint: fn(Tone, &str) -> String,
) -> String {
    let mut label = format!("{}/{}", entry.kind, entry.name);
    let home = if root.kind == "Namespace" { &root.name } else { &root.namespace };
    if !entry.namespace.is_empty() && (entry.namespace != *home || entry.fate == Fate::Root) {
        label += &format!(" in {}", entry.namespace);
    }
    label.extend(now.and_then(|now| state(entry, now)).map(|state| format!(" ({state})")));
    if entry.terminating {
        label += " (terminating)";
    }
    if !entry.finalizers.is_empty() {
        label += &format!(" (finalizers: {})", entry.finalizers.join(", "));
    }
    let mut label = printable(&label).into_owned();
    let word = match (entry.fate, entry.outcome) {
        (Fate::Root, None | Some(Outcome::Deleted)) => None,
        (Fate::Root, Some(outcome)) => Some(outcome.to_string()).filter(|_| !entry.why.is_empty()),
        (Fate::Owner, _) => Some(String::new()).filter(|_| !entry.why.is_empty()),
        _ if is_stuck(entry) => Some(Outcome::Stuck.to_string()),
        (fate, _) => Some(format!("{fate:?}").to_lowercase()),
    };
    if let Some(word) = word {
        let colon = if entry.why.is_empty() || word.is_empty() { "" } else { ": " };
        let tone = match entry.fate {
            Fate::Collect => Tone::Heading,
            Fate::Keep => Tone::Good,
            Fate::Leak | Fate::Missing => Tone::Bad,
            _ => Tone::Doubtful,
        };
        label +=
            &format!("  {}", paint(tone, &printable(&format!("[{word}{colon}{}]", entry.why))));
    }
    label.extend(entry.not_shown.map(|number| format!(" (+{number} not shown)")));
    label
}

/// Such as `not ready: ContainersNotReady, 5m`.
fn state(entry: &Entry, now: Timestamp) -> Option<String> {
    let ready = entry.ready.as_ref().map(|it| match (&*it.status, &*it.reason) {
        ("True", _) => "ready".into(),
        ("False", "") => "not ready".into(),
        ("False", reason) => format!("not ready: {reason}"),
        _ => "readiness unknown".into(),
    });
    let age = entry.creation_timestamp.map(|since| {
        let seconds = now.duration_since(since).as_secs().max(0);
        let units = [(86_400, "d"), (3600, "h"), (60, "m")];
        let (length, unit) = units.into_iter().find(|it| seconds >= 2 * it.0).unwrap_or((1, "s"));
        format!("{}{unit}", seconds / length)
    });
    Some(Vec::from_iter(ready.into_iter().chain(age)).join(", ")).filter(|it| !it.is_empty())
}

fn is_stuck(entry: &Entry) -> bool {
    entry.outcome == Some(Outcome::Stuck)
}

fn colour(fate: Fate) -> &'static str {
    match fate {
        Fate::Root | Fate::Owner | Fate::Collect => "#333333",
        Fate::Keep => "#2e7d32",
        Fate::Leak | Fate::Missing => "#c62828",
        Fate::Unknown => "#ef6c00",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(tree: &Tree, format: Format, up: bool) -> Vec<String> {
        let mut parts = Vec::new();
        let write = &mut |part: &str| {
            parts.push(part.to_owned());
            Ok(())
        };
        draw(tree, format, up, Timestamp::UNIX_EPOCH, write).unwrap();
        parts
    }

    #[test]
    fn a_long_chain_is_written_a_short_line_at_a_time() {
        let entry = |number: usize| {
            let (kind, name, uid) = ("K".into(), number.to_string(), number.to_string());
            let fate = if number == 0 { Fate::Root } else { Fate::Collect };
            let reference = api_types::OwnerRef { kind, name, uid, ..Default::default() };
            Entry::named(&reference, "", fate, String::new())
        };
        let uid = |number: usize| number.to_string().into();
        let edges = (1..1000).map(|number| Edge { owner: uid(number - 1), dependent: uid(number) });
        let tree = Tree { nodes: (0..1000).map(entry).collect(), edges: edges.collect() };
        let (lines, indent) = (parts(&tree, Format::Text, false), "   ".repeat(MAX_INDENT - 1));
        assert!(lines[MAX_INDENT].starts_with(&format!("{indent}└─ K/32 ")));
        assert!(lines[999].starts_with(&format!("{indent}(level 999) └─ K/999 ")));
    }

    #[test]
    fn a_name_cannot_break_out_of_its_label() {
        let (kind, name) = ("Role".into(), "a\\\"];\n<b>".into());
        let reference = api_types::OwnerRef { kind, name, ..Default::default() };
        let root = Entry::named(&reference, "", Fate::Root, String::new());
        let tree = Tree { nodes: vec![root], edges: Vec::new() };
        let draw = |tree, format, up| parts(tree, format, up).concat();
        assert!(draw(&tree, Format::Dot, false).contains(r#"label="Role/a\\\"];\\n<b>","#));
        assert!(
            draw(&tree, Format::Mermaid, false)
                .contains(r#"n0["Role/a#92;#34;#93;#59;#92;n#60;b#62;"]"#)
        );
        assert_eq!(draw(&tree, Format::Text, true).lines().count(), 1);
    }
}
