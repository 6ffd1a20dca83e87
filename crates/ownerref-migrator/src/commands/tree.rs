//! `tree`: an object's dependents with the fate of each, or its owners.

mod draw;

use std::collections::{HashMap, HashSet, VecDeque};

use clap::Args;
use common::{
    OwnerRef, Result,
    cli::{Exit, Global, output},
};
use serde::Serialize;

use super::{
    conclude,
    subject::{Subject, SubjectArgs},
};
use crate::{
    audit::graph::Node,
    findings,
    observe::lookup,
    snapshot::{Link, Owner, Seen},
};

#[derive(Debug, Args)]
pub struct Flags {
    /// Draw the owners instead of the dependents
    #[arg(long)]
    up: bool,

    /// How to draw it
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: draw::Format,

    #[command(flatten)]
    subject: SubjectArgs,
}

/// What deleting the root, in the background, would do to an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Fate {
    Root,
    Collect,
    Keep,
    Leak,
    /// An owner that is named but not there.
    Missing,
    /// It depends on something that could not be read.
    Unknown,
}

/// The root comes first.
#[derive(Debug, Default, Serialize)]
struct Tree {
    nodes: Vec<Entry>,
    edges: Vec<Edge>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    api_version: String,
    kind: String,
    namespace: String,
    name: String,
    uid: String,
    fate: Fate,
    #[serde(skip_serializing_if = "String::is_empty")]
    why: String,
    terminating: bool,
}

/// Between two UIDs.
#[derive(Debug, Serialize)]
struct Edge {
    owner: String,
    dependent: String,
}

impl Entry {
    fn new(Seen { resource, meta }: &Seen, fate: Fate, why: String) -> Self {
        let (namespace, name, uid) = (meta.namespace.clone(), meta.name.clone(), meta.uid.clone());
        Self {
            api_version: resource.api_version(),
            kind: resource.kind.clone(),
            namespace,
            name,
            uid,
            fate,
            why,
            terminating: meta.is_deleting(),
        }
    }
}

pub async fn run(global: &Global, flags: Flags) -> Result<Exit> {
    let mut subject = Subject::load(global, flags.subject).await?;
    let tree = if flags.up { owners(&mut subject).await } else { dependents(&subject) };
    output::print(&draw::draw(&tree, flags.output, flags.up))?;
    Ok(conclude(&subject.graph.unseen, Exit::Success))
}

async fn owners(subject: &mut Subject) -> Tree {
    let mut tree = Tree {
        nodes: vec![Entry::new(&subject.object, Fate::Root, String::new())],
        edges: Vec::new(),
    };
    let (mut known, mut pending) = (
        HashSet::from([subject.object.meta.uid.clone()]),
        VecDeque::from([subject.object.clone()]),
    );
    while let Some(child) = pending.pop_front() {
        for reference in &child.meta.owner_references {
            let OwnerRef { api_version, kind, name, uid, .. } = reference.clone();
            tree.edges.push(Edge { owner: uid.clone(), dependent: child.meta.uid.clone() });
            if !known.insert(uid.clone()) {
                continue;
            }
            let owner = lookup::owner(&subject.cluster, &subject.catalog, &child, reference).await;
            let link = Link {
                reference: reference.clone(),
                verdict: subject.catalog.verdict(reference),
                owner,
                writer: None,
                truce: None,
            };
            let why = findings::of_link(&child, &link)
                .map(|finding| finding.class.to_string())
                .unwrap_or_default();
            let fate = match link.owner {
                Owner::There(owner) => {
                    tree.nodes.push(Entry::new(&owner, Fate::Keep, why));
                    pending.push_back(Seen::clone(&owner));
                    continue;
                }
                Owner::Unknown(error) => {
                    subject.graph.unseen.push(*error);
                    Fate::Unknown
                }
                _ => Fate::Missing,
            };
            let namespace = child.meta.namespace.clone();
            tree.nodes.push(Entry {
                api_version,
                kind,
                namespace,
                name,
                uid,
                fate,
                why,
                terminating: false,
            });
        }
    }
    tree
}

fn dependents(subject: &Subject) -> Tree {
    let (root, dependents) = (&subject.object, subject.graph.dependents());
    let (mut tree, mut members) = (Tree::default(), Vec::new());
    let (mut known, mut pending) =
        (HashSet::from([&*root.meta.uid]), VecDeque::from([&*root.meta.uid]));
    while let Some(owner) = pending.pop_front() {
        let mut children = dependents.get(owner).cloned().unwrap_or_default();
        children.sort_by_key(|child| (&child.resource().kind, child.namespace(), child.name()));
        for child in children {
            tree.edges.push(Edge { owner: owner.into(), dependent: child.uid().into() });
            if known.insert(child.uid()) {
                pending.push_back(child.uid());
                members.push(child);
            }
        }
    }
    // Every object starts as leaked, and stays so if it only has others of a ring to wait for.
    let mut fates: HashMap<_, _> =
        members.iter().map(|node| (node.uid(), (Fate::Leak, String::new()))).collect();
    fates.insert(&root.meta.uid, (Fate::Root, String::new()));
    for _ in 0..=members.len() {
        let mut is_settled = true;
        for node in &members {
            let fate = fate(subject, *node, &fates);
            is_settled &= fates.insert(node.uid(), fate.clone()) == Some(fate);
        }
        if is_settled {
            break;
        }
    }
    tree.nodes.push(Entry::new(root, Fate::Root, String::new()));
    tree.nodes.extend(
        members
            .iter()
            .map(|node| Entry::new(&node.seen(), fates[node.uid()].0, fates[node.uid()].1.clone())),
    );
    tree
}

/// An object's fate, given those of its owners.
fn fate(
    subject: &Subject,
    node: Node<'_>,
    fates: &HashMap<&str, (Fate, String)>,
) -> (Fate, String) {
    let of_owner = |reference: &OwnerRef| match fates.get(&*reference.uid) {
        Some((fate, _)) => *fate,
        None if subject.graph.owner(&subject.catalog, node.namespace(), reference).is_some() => {
            Fate::Keep
        }
        None if subject.graph.unseen.is_empty() => Fate::Missing,
        None => Fate::Unknown,
    };
    let owner_with = |fate| {
        node.references().find(|r| of_owner(r) == fate).map(|r| format!("{}/{}", r.kind, r.name))
    };
    if let Some(owner) = owner_with(Fate::Keep) {
        (Fate::Keep, format!("owned by {owner}"))
    } else if subject.is_guarded(node.resource()) {
        (Fate::Keep, "a policy guards it".into())
    } else if let Some(reference) =
        node.references().find(|reference| !subject.is_usable(node, reference))
    {
        (
            Fate::Leak,
            format!(
                "the collector cannot follow its reference to {} {}",
                reference.api_version, reference.kind
            ),
        )
    } else if let Some(owner) = owner_with(Fate::Unknown) {
        (Fate::Unknown, format!("depends on {owner}"))
    } else if let Some(owner) = owner_with(Fate::Leak) {
        (Fate::Leak, format!("with {owner}"))
    } else {
        (Fate::Collect, String::new())
    }
}
