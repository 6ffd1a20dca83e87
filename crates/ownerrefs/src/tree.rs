//! `tree`: an object's dependents with the fate of each, or its owners.

mod dependents;
mod draw;
mod owners;

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::Arc,
};

use api_types::{OwnerRef, Result, Target};
use clap::Args;
use common::{
    cli::Exit,
    output::{self, Style},
};
use draw::Format;
use jiff::Timestamp;
use ownership::{impact::Outcome, snapshot::Seen};
use reader::{
    Source,
    readiness::{self, Readiness},
};
use serde::Serialize;

use crate::{
    Program, conclude,
    impact::{
        CascadeArgs,
        helm::{self, Helm},
    },
    subject::{Place, PlaceArgs, reaches_far},
    warn,
};

#[derive(Debug, Args)]
pub struct Flags {
    /// The objects, as kubectl takes them: deploy/web, or `machinesets.cluster.x-k8s.io a b`
    #[arg(value_name = "KIND/NAME", required_unless_present = "helm")]
    objects: Vec<String>,

    /// Take as roots what `helm uninstall` would delete of this release
    #[arg(long, value_name = "RELEASE", value_parser = helm::release_name, conflicts_with = "objects")]
    helm: Option<String>,

    /// Look for dependents in every namespace, even where the delete cannot reach them
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// Draw only this many levels; the counts in the last line still cover all levels
    #[arg(long, value_name = "N")]
    depth: Option<usize>,

    /// Draw the owners instead of the dependents
    #[arg(long)]
    up: bool,

    #[command(flatten)]
    cascade: CascadeArgs,

    /// How to draw it
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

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
    /// An owner that is there. No delete is played upwards.
    Owner,
    /// An owner that is named but not there.
    Missing,
    /// It depends on something that could not be read, or on a race.
    Unknown,
}

/// The roots come first.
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
    #[serde(skip_serializing_if = "Option::is_none")]
    creation_timestamp: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ready: Option<Readiness>,
    /// How many objects right beyond it `--depth` has cut off.
    #[serde(skip_serializing_if = "Option::is_none")]
    not_shown: Option<usize>,
    /// `None` unless it is there.
    #[serde(skip)]
    target: Option<Target>,
}

/// Between two UIDs. A Namespace or a CRD counts as the owner of what is in it.
#[derive(Debug, Serialize)]
struct Edge {
    owner: Arc<str>,
    dependent: Arc<str>,
}

impl Entry {
    fn new(Seen { resource, meta }: &Seen, fate: Fate, why: String) -> Self {
        Self {
            terminating: meta.is_deleting(),
            finalizers: meta.finalizers.to_vec(),
            creation_timestamp: meta.creation_timestamp,
            target: Some(Target::new(resource, meta)),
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
            creation_timestamp: None,
            ready: None,
            not_shown: None,
            target: None,
        }
    }
}

impl Tree {
    fn roots(&self) -> impl Iterator<Item = &Entry> {
        self.nodes.iter().take_while(|entry| entry.fate == Fate::Root)
    }

    /// Drops what is more than `depth` steps from every root.
    fn cut(&mut self, depth: usize, up: bool) {
        let mut beyond = HashMap::<&str, HashSet<&str>>::new();
        for Edge { owner, dependent } in &self.edges {
            let (from, to) = if up { (dependent, owner) } else { (owner, dependent) };
            beyond.entry(from).or_default().insert(to);
        }
        let mut pending: VecDeque<_> = self.roots().map(|root| (&*root.uid, 0)).collect();
        let mut kept: HashSet<String> = pending.iter().map(|(uid, _)| (*uid).into()).collect();
        while let Some((uid, level)) = pending.pop_front().filter(|(_, level)| *level < depth) {
            let next =
                beyond.get(uid).into_iter().flatten().filter(|it| kept.insert((**it).into()));
            pending.extend(next.map(|next| (*next, level + 1)));
        }
        self.nodes.retain(|entry| kept.contains(&entry.uid));
        for entry in &mut self.nodes {
            let cut =
                beyond.get(&*entry.uid).into_iter().flatten().filter(|it| !kept.contains(**it));
            entry.not_shown = Some(cut.count()).filter(|number| *number > 0);
        }
        self.edges.retain(|edge| kept.contains(&*edge.owner) && kept.contains(&*edge.dependent));
    }

    async fn read_readiness(&mut self, source: &Source) {
        let targets: Vec<_> = self.nodes.iter().filter_map(|it| it.target.clone()).collect();
        let mut found = readiness::read(source, &targets).await;
        self.nodes.iter_mut().for_each(|entry| entry.ready = found.remove(&entry.uid));
    }
}

pub async fn run(program: Program<'_>, flags: Flags) -> Result<Exit> {
    let place = Place::connect(program, flags.place).await?;
    let (mut roots, helm) = match &flags.helm {
        Some(release) => helm::uninstall(&place, release).await.map(|it| (it.named, it.helm))?,
        None => (place.objects(&flags.objects).await?, Helm::default()),
    };
    for hooks in helm.release.iter().flat_map(|it| &it.hooks) {
        warn(&wording::helm::hooks(hooks.event, &hooks.objects));
    }
    let mut uids = HashSet::new();
    roots.retain(|root| uids.insert(root.meta.uid.clone()));
    let (mut tree, unseen) = if flags.up {
        owners::tree(&place, &roots).await
    } else {
        let policy = flags.cascade.policy();
        let is_far = flags.all_namespaces || reaches_far(&roots, policy);
        let mut survey = place.survey(&roots, is_far).await;
        let mut impact = survey.predict(&roots, policy).await;
        if let Some(sent) = helm.sent_before_failure(&roots, &survey.cluster, &impact) {
            (impact, roots) = (survey.predict(&sent, policy).await, sent);
        }
        let ids = survey.place(&roots);
        let mut tree = dependents::tree(&survey.cluster, &impact, &ids);
        // Where several types serve a root, it keeps the one by which it was named.
        for (entry, Seen { resource, .. }) in tree.nodes.iter_mut().zip(&roots) {
            (entry.api_version, entry.kind) = (resource.api_version(), resource.kind.clone());
        }
        (tree, survey.finish())
    };
    let is_text = matches!(flags.output, Format::Text | Format::Wide);
    let tally = (is_text && !flags.up).then(|| draw::tally(&tree));
    flags.depth.inspect(|depth| tree.cut(*depth, flags.up));
    let format = match flags.output {
        Format::Text if output::terminal_width().is_some() => Format::Wide,
        format => format,
    };
    if matches!(format, Format::Wide | Format::Json | Format::Yaml) {
        tree.read_readiness(&place.source).await;
    }
    draw::print(&tree, format, flags.up, place.source.now())?;
    let exit = conclude(program.global, &place.gaps(unseen), Exit::Success);
    place.say_reach();
    tally
        .map_or(Ok(()), |tally| program.global.printer(Style::Table).tell(&format!("\n{tally}")))
        .map(|()| exit)
}
