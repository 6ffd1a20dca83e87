//! `tree`: an object's dependents with the fate of each, or its owners.

mod dependents;
mod draw;

use std::collections::{HashSet, VecDeque};

use clap::Args;
use common::{
    Error, OwnerRef, Result,
    cli::{Exit, output},
};
use inventory::lookup;
use ownership::{
    findings,
    impact::Outcome,
    snapshot::{Link, Owner, Seen},
};
use serde::Serialize;

use crate::{
    Program, conclude,
    impact::CascadeArgs,
    source::say_reach,
    subject::{Place, PlaceArgs, reaches_far},
};

#[derive(Debug, Args)]
pub struct Flags {
    /// The object, as kubectl takes it: deploy/web, or machinesets.cluster.x-k8s.io/workers
    #[arg(value_name = "KIND/NAME", required = true, num_args = 1..=2)]
    object: Vec<String>,

    /// Draw the owners instead of the dependents
    #[arg(long)]
    up: bool,

    #[command(flatten)]
    cascade: CascadeArgs,

    /// How to draw it
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: draw::Format,

    #[command(flatten)]
    place: PlaceArgs,
}

/// What deleting the root would do to an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Fate {
    Root,
    Collect,
    Keep,
    /// It stays although it should go: it has leaked, or is stuck terminating.
    Leak,
    /// An owner that is named but not there.
    Missing,
    /// It depends on something that could not be read, or on a race.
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
    /// As `impact` gives it, for an object that the delete reaches.
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "String::is_empty")]
    why: String,
    terminating: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    finalizers: Vec<String>,
}

/// Between two UIDs. A Namespace or a CRD counts as the owner of what is in it.
#[derive(Debug, Serialize)]
struct Edge {
    owner: String,
    dependent: String,
}

impl Entry {
    fn new(Seen { resource, meta }: &Seen, fate: Fate, why: String) -> Self {
        Self {
            terminating: meta.is_deleting(),
            finalizers: meta.finalizers.to_vec(),
            ..Self::named(&OwnerRef::to(resource, meta), &meta.namespace, fate, why)
        }
    }

    fn named(reference: &OwnerRef, namespace: &str, fate: Fate, why: String) -> Self {
        let OwnerRef { api_version, kind, name, uid, .. } = reference.clone();
        let (namespace, outcome, finalizers) = (namespace.into(), None, Vec::new());
        Self {
            api_version,
            kind,
            namespace,
            name,
            uid,
            fate,
            outcome,
            why,
            terminating: false,
            finalizers,
        }
    }
}

pub async fn run(program: Program<'_>, flags: Flags) -> Result<Exit> {
    let place = Place::connect(program, flags.place).await?;
    let root = place.objects(&flags.object).await?;
    if root.len() > 1 {
        return Err(Error::usage("tree draws one object; `impact` takes several"));
    }
    let (tree, unseen) = if flags.up {
        owners(&place, &root[0]).await
    } else {
        let policy = flags.cascade.policy();
        let mut survey = place.survey(&root, reaches_far(&root, policy)).await;
        let impact = survey.foretell(&root, policy).await;
        let id = survey.place(&root)[0];
        let mut tree = dependents::tree(&survey.inventory, &impact, id);
        // Where several types serve the root, it keeps the one by which it was named.
        let named = &root[0].resource;
        (tree.nodes[0].api_version, tree.nodes[0].kind) = (named.api_version(), named.kind.clone());
        (tree, survey.finish())
    };
    output::print(&draw::draw(&tree, flags.output, flags.up))?;
    say_reach(&place.source);
    Ok(conclude(&unseen, Exit::Success))
}

/// Also gives what could not be read.
async fn owners(Place { source, catalog, .. }: &Place, root: &Seen) -> (Tree, Vec<Error>) {
    let mut tree =
        Tree { nodes: vec![Entry::new(root, Fate::Root, String::new())], edges: Vec::new() };
    let (mut known, mut pending) =
        (HashSet::from([root.meta.uid.clone()]), VecDeque::from([root.clone()]));
    let mut unseen = Vec::new();
    while let Some(child) = pending.pop_front() {
        for reference in &child.meta.owner_references {
            tree.edges
                .push(Edge { owner: reference.uid.clone(), dependent: child.meta.uid.clone() });
            if !known.insert(reference.uid.clone()) {
                continue;
            }
            let owner = lookup::owner(source, catalog, &child.meta.namespace, reference).await;
            let link = Link::new(reference, catalog.verdict(reference), owner);
            let why = findings::of_link(&child, &link).map(|finding| finding.class.to_string());
            let absent = |fate| {
                Entry::named(
                    reference,
                    &child.meta.namespace,
                    fate,
                    why.clone().unwrap_or_default(),
                )
            };
            tree.nodes.push(match link.owner {
                Owner::There(owner) => {
                    pending.push_back(Seen::clone(&owner));
                    Entry::new(&owner, Fate::Keep, why.clone().unwrap_or_default())
                }
                Owner::Unknown(error) => {
                    unseen.push(*error);
                    absent(Fate::Unknown)
                }
                _ => absent(Fate::Missing),
            });
        }
    }
    unseen.extend(source.dump().into_iter().flat_map(|dump| dump.problems.clone()));
    (tree, inventory::unseen::distinct(unseen))
}
