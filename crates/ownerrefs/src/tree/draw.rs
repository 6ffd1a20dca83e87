//! Draws a tree in each of the output formats. Names stay text in all of them.

use std::collections::{HashMap, HashSet};

use common::text::printable;
use ownership::impact::Outcome;

use super::{Edge, Entry, Fate, Tree};

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Format {
    #[value(alias = "table")]
    Text,
    Json,
    Dot,
    Mermaid,
}

pub(super) fn draw(tree: &Tree, format: Format, up: bool) -> String {
    let places: HashMap<_, _> =
        tree.nodes.iter().enumerate().map(|(place, entry)| (&*entry.uid, place)).collect();
    let mut drawn = HashSet::new();
    let edge = |Edge { owner, dependent }: &Edge| (places[&**owner], places[&**dependent]);
    let edges: Vec<_> = tree.edges.iter().map(edge).filter(|edge| drawn.insert(*edge)).collect();
    let root = &tree.nodes[0];
    let nodes = tree
        .nodes
        .iter()
        .enumerate()
        .map(|(place, entry)| (place, label(entry, root), colour(entry.fate)));
    match format {
        Format::Text => text(tree, &edges, up),
        Format::Json => format!("{:#}\n", serde_json::json!(tree)),
        Format::Dot => {
            let escape = |label: String| label.replace('\\', r"\\").replace('"', "\\\"");
            let nodes = nodes.map(|(place, label, colour)| {
                format!("  n{place} [label=\"{}\", color=\"{colour}\"];\n", escape(label))
            });
            let edges =
                edges.iter().map(|(owner, dependent)| format!("  n{owner} -> n{dependent};\n"));
            format!(
                "digraph owners {{\n  rankdir=LR;\n  node [shape=box];\n{}}}\n",
                nodes.chain(edges).collect::<String>()
            )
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
            format!("flowchart LR\n{}", nodes.chain(edges).collect::<String>())
        }
    }
}

fn text(tree: &Tree, edges: &[(usize, usize)], up: bool) -> String {
    let mut branches = HashMap::<usize, Vec<usize>>::new();
    for (owner, dependent) in edges.iter().copied() {
        let (from, to) = if up { (dependent, owner) } else { (owner, dependent) };
        branches.entry(from).or_default().push(to);
    }
    let (mut text, mut drawn) = (String::new(), HashSet::new());
    let mut stack = vec![(0, String::new(), String::new())];
    while let Some((place, twig, trunk)) = stack.pop() {
        let is_first = drawn.insert(place);
        text += &format!(
            "{twig}{}{}\n",
            label(&tree.nodes[place], &tree.nodes[0]),
            if is_first { "" } else { " (see above)" }
        );
        let next = branches.get(&place).filter(|_| is_first).into_iter().flatten().rev();
        for (index, next) in next.enumerate() {
            let (twig, bark) = if index == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            stack.push((*next, format!("{trunk}{twig}"), format!("{trunk}{bark}")));
        }
    }
    if !up {
        let stuck = tree.nodes.iter().filter(|entry| is_stuck(entry)).count();
        let count = |fate| tree.nodes.iter().filter(|it| it.fate == fate && !is_stuck(it)).count();
        let [collect, keep, leak] = [Fate::Collect, Fate::Keep, Fate::Leak].map(count);
        text +=
            &format!("\nDeleting the root would collect {collect}, keep {keep} and leak {leak}.");
        for (number, state) in
            [(stuck, "would be stuck"), (count(Fate::Unknown), "cannot be foretold")]
        {
            if number > 0 {
                text += &format!(" {number} {state}.");
            }
        }
        text += "\n";
    }
    text
}

fn label(entry: &Entry, root: &Entry) -> String {
    let mut label = format!("{}/{}", entry.kind, entry.name);
    let home = if root.kind == "Namespace" { &root.name } else { &root.namespace };
    if !entry.namespace.is_empty() && (entry.namespace != *home || entry.fate == Fate::Root) {
        label += &format!(" in {}", entry.namespace);
    }
    if entry.terminating {
        label += " (terminating)";
    }
    if !entry.finalizers.is_empty() {
        label += &format!(" (finalizers: {})", entry.finalizers.join(", "));
    }
    let word = match (entry.fate, entry.outcome) {
        (Fate::Root, None | Some(Outcome::Deleted)) => None,
        (Fate::Root, Some(outcome)) => Some(outcome.to_string()).filter(|_| !entry.why.is_empty()),
        _ if is_stuck(entry) => Some(Outcome::Stuck.to_string()),
        (fate, _) => Some(format!("{fate:?}").to_lowercase()),
    };
    if let Some(word) = word {
        let colon = if entry.why.is_empty() { "" } else { ": " };
        label += &format!("  [{word}{colon}{}]", entry.why);
    }
    printable(&label).into()
}

fn is_stuck(entry: &Entry) -> bool {
    entry.outcome == Some(Outcome::Stuck)
}

fn colour(fate: Fate) -> &'static str {
    match fate {
        Fate::Root | Fate::Collect => "#333333",
        Fate::Keep => "#2e7d32",
        Fate::Leak | Fate::Missing => "#c62828",
        Fate::Unknown => "#ef6c00",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_break_out_of_its_label() {
        let (kind, name) = ("Role".into(), "a\\\"];\n<b>".into());
        let reference = common::OwnerRef { kind, name, ..Default::default() };
        let root = Entry::named(&reference, "", Fate::Root, String::new());
        let tree = Tree { nodes: vec![root], edges: Vec::new() };
        assert!(draw(&tree, Format::Dot, false).contains(r#"label="Role/a\\\"];\\n<b>","#));
        assert!(
            draw(&tree, Format::Mermaid, false)
                .contains(r#"n0["Role/a#92;#34;#93;#59;#92;n#60;b#62;"]"#)
        );
        assert_eq!(draw(&tree, Format::Text, true).lines().count(), 1);
    }
}
