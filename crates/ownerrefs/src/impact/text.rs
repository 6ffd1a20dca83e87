//! `impact` for a person: the verdict and the counts first, and all of it on one screen.

use std::collections::{BTreeMap, BTreeSet};

use api_types::{
    Name, Propagation, Resource, Result,
    text::{count, printable},
};
use common::output::{self, Tone};
use ownership::{
    builtin::Builtin,
    graph::Node,
    impact::{Entry, Outcome},
};

use super::{Answer, verdict};
use wording::{helm, outcomes, unforeseen};

/// How many kinds, names of one kind, and causes of one outcome the short form shows.
const KINDS: usize = 10;
const NAMES: usize = 3;
const CAUSES: usize = 3;

/// With `is_short`, long lists are cut.
pub(super) fn summary(answer: &Answer<'_>, is_short: bool) -> String {
    let mut page = {
        let names = KindNames::new(answer);
        Page { lines: vec![headline(answer, &names)], names, is_short, is_cut: false }
    };
    let objects = |is_it: fn(&Entry) -> bool| {
        let entries = answer.impact.entries.iter().filter(move |entry| is_it(entry));
        entries.map(|entry| answer.cluster.graph.node(entry.id))
    };
    // An object that is sure to go counts as deleted, even if a race decides when.
    page.kinds(objects(|entry| entry.must_go));
    page.groups(
        "Protected, and would be deleted:",
        answer.protected.iter().map(|node| (*node, "matches --protect".into())),
    );
    let waiting = objects(|entry| entry.may_go).flat_map(|node| {
        answer.cluster.foreign_finalizers(node).map(move |name| (node, name.to_owned()))
    });
    page.groups("Waits until a controller takes its finalizer off:", waiting);
    for (title, outcome) in [
        ("Stuck terminating:", Outcome::Stuck),
        ("Leaked:", Outcome::Leaked),
        ("Not known:", Outcome::Unknown),
        ("Kept:", Outcome::Kept),
    ] {
        let entries = answer.impact.entries.iter().filter(|entry| entry.outcome == outcome);
        let cluster = answer.cluster;
        let left = answer.left_by_helm.iter().filter(|_| outcome == Outcome::Kept).cloned();
        page.groups(
            title,
            entries
                .map(|it| (cluster.graph.node(it.id), outcomes::cause(&cluster.graph, it)))
                .chain(left),
        );
    }
    let graph = &answer.cluster.graph;
    let recreated = answer
        .recreated
        .iter()
        .map(|(id, maker)| (graph.node(*id), outcomes::comeback(graph, *id, *maker)));
    page.groups("Comes back:", recreated);
    page.warnings(answer);
    let unforeseen = answer.unforeseen.iter().map(|judged| {
        let accepted = if judged.is_accepted { " Accepted." } else { "" };
        unforeseen::finalizer(graph, judged.it.0, judged.it.1) + accepted
    });
    let hooks = answer.hooks.iter().map(|judged| {
        let accepted = if judged.is_accepted { " Accepted." } else { "" };
        helm::hooks(judged.it.event, &judged.it.objects) + accepted
    });
    let reviewers = &answer.impact.reviewers;
    let reviewers = (!reviewers.is_empty())
        .then(|| format!("{} may refuse the delete.", wording::reviewers(reviewers)));
    page.sentences("Not foreseen:", hooks.chain(unforeseen).chain(reviewers).collect());
    page.sentences(
        "Not checked:",
        answer.impact.unchecked.iter().map(|it| unforeseen::unchecked(graph, it)).collect(),
    );
    if let Some((version, other)) = verdict::worse_order(answer) {
        let differences =
            other.differences(answer).map(|(node, it)| (node, it.outcome.to_string()));
        page.groups(&format!("{}:", helm::in_order_of(*version)), differences);
    }
    page.lines.push(String::new());
    page.lines.extend(helm::pointer(&answer.question.helm.owners));
    if page.is_cut {
        page.lines.push("-o wide lists every object.".into());
    }
    let paint = |line: &String| match line.ends_with(':') && !line.starts_with(' ') {
        true => Tone::Heading.paint(&printable(line)) + "\n",
        false => printable(line).into_owned() + "\n",
    };
    page.lines.iter().map(paint).collect()
}

/// The kinds that more than one API group has in an answer.
struct KindNames(BTreeSet<String>);

impl KindNames {
    fn new(answer: &Answer<'_>) -> Self {
        let reached = answer.impact.entries.iter().map(|it| answer.cluster.graph.node(it.id));
        let nodes = reached.chain(answer.left_by_helm.iter().map(|(node, _)| *node));
        let mut types = BTreeMap::new();
        types.extend(nodes.map(|it| (it.resource_id(), it.resource())));
        let kinds =
            Vec::from_iter(BTreeSet::from_iter(types.values().map(|it| (&it.kind, &it.group))));
        Self(kinds.windows(2).filter(|it| it[0].0 == it[1].0).map(|it| it[0].0.clone()).collect())
    }

    /// The kind, with its group as kubectl takes it if the kind alone could mean two types.
    fn of(&self, Resource { kind, group, .. }: &Resource) -> String {
        match self.0.contains(kind) && !group.is_empty() {
            true => format!("{kind}.{group}"),
            false => kind.clone(),
        }
    }
}

fn headline(answer: &Answer<'_>, names: &KindNames) -> String {
    let verb = if answer.question.is_forced { "Force-deleting" } else { "Deleting" };
    let action = match (&answer.question.helm.release, &answer.question.named[..]) {
        (Some(release), _) => {
            format!("Uninstalling the release {} with {}", release.name, release.version)
        }
        (None, [one]) => format!("{verb} {} {}", names.of(&one.resource), one.meta.key()),
        (None, several) => format!("{verb} {}", count(several.len(), "object")),
    };
    let how = match answer.question.policy {
        Propagation::Foreground => " in the foreground",
        Propagation::Orphan => " and orphaning dependents",
        Propagation::Background => "",
    };
    let tally =
        |is_it: fn(&Entry) -> bool| answer.impact.entries.iter().filter(|it| is_it(it)).count();
    let rest = [
        ("leave", tally(|it| it.outcome == Outcome::Stuck), " stuck"),
        ("leak", tally(|it| it.outcome == Outcome::Leaked), ""),
        ("keep", tally(|it| it.outcome == Outcome::Kept) + answer.left_by_helm.len(), ""),
        ("leave", tally(|it| it.outcome == Outcome::Unknown && !it.must_go), " in doubt"),
    ];
    let rest = rest.iter().filter(|(_, number, _)| *number > 0);
    let mut rest: Vec<_> =
        rest.map(|(verb, number, state)| format!("{verb} {number}{state}")).collect();
    let last = rest.pop().map(|last| format!(" and {last}")).unwrap_or_default();
    let rest: String = rest.iter().map(|part| format!(", {part}")).collect();
    format!("{action}{how} would delete {}{rest}{last}.", count(tally(|it| it.must_go), "object"))
}

/// Every object.
pub(super) fn table(answer: &Answer<'_>, printer: output::Printer) -> Result<()> {
    let (cluster, names) = (answer.cluster, KindNames::new(answer));
    let title = |node: Node<'_>| format!("{}/{}", names.of(node.resource()), node.name());
    let left = answer.left_by_helm.iter().map(|(node, cause)| {
        [
            Outcome::Kept.to_string(),
            node.namespace().into(),
            title(*node),
            String::new(),
            cause.clone(),
        ]
    });
    let rows = answer.objects().into_iter().map(|(node, entry)| {
        let finalizers: BTreeSet<_> =
            entry.waits_for(cluster).into_iter().map(|(_, name)| name).collect();
        [
            entry.outcome.to_string(),
            node.namespace().into(),
            title(node),
            Vec::from_iter(finalizers).join(","),
            outcomes::cause(&cluster.graph, entry),
        ]
    });
    printer.table(["OUTCOME", "NAMESPACE", "OBJECT", "WAITS FOR", "CAUSE"], rows.chain(left))
}

struct Page {
    lines: Vec<String>,
    names: KindNames,
    is_short: bool,
    is_cut: bool,
}

impl Page {
    /// How many of a list to show. One more line would do as well as "and 1 more".
    fn shown(&mut self, length: usize, limit: usize) -> usize {
        let is_cut = self.is_short && length > limit + 1;
        self.is_cut |= is_cut;
        if is_cut { limit } else { length }
    }

    fn title(&mut self, title: &str) {
        self.lines.extend([String::new(), title.into()]);
    }

    fn kinds<'a>(&mut self, nodes: impl Iterator<Item = Node<'a>>) {
        // Of each kind, the first few and how many there are.
        let mut kinds = BTreeMap::<_, (_, Vec<_>, usize)>::new();
        for node in nodes {
            let (_, first, number) =
                kinds.entry(node.resource_id()).or_insert((node.resource(), Vec::new(), 0));
            *number += 1;
            if first.get(NAMES - 1).is_none_or(|last| place(node) < *last) {
                first.push(place(node));
                first.sort_unstable();
                first.truncate(NAMES);
            }
        }
        let mut kinds = Vec::from_iter(kinds.into_values());
        kinds.sort_by_key(|(resource, _, number)| {
            (data_rank(resource), usize::MAX - number, &resource.kind, *resource)
        });
        let (shown, rest) = kinds.split_at(self.shown(kinds.len(), KINDS));
        let Some(width) = shown.iter().map(|(resource, ..)| self.names.of(resource).len()).max()
        else {
            return;
        };
        self.title("Deleted:");
        for (resource, first, number) in shown {
            self.is_cut |= self.is_short && *number > NAMES;
            let more = number.checked_sub(NAMES).filter(|more| *more > 0);
            let more = more.map(|more| format!(" and {more} more")).unwrap_or_default();
            let first = Vec::from_iter(first.iter().map(|(_, name)| *name)).join(", ");
            self.lines
                .push(format!("{number:>6}  {:width$}  {first}{more}", self.names.of(resource)));
        }
        if !rest.is_empty() {
            let objects: usize = rest.iter().map(|(.., number)| number).sum();
            self.lines.push(format!("{objects:>6}  of {} other kinds", rest.len()));
        }
    }

    /// A line for each text, with the objects that have it.
    fn groups<'a>(&mut self, title: &str, objects: impl Iterator<Item = (Node<'a>, String)>) {
        let mut groups = BTreeMap::<_, (Node<'_>, usize)>::new();
        objects.for_each(|(node, text)| {
            let (first, number) = groups.entry((text, node.resource())).or_insert((node, 0));
            *first = std::cmp::min_by_key(*first, node, |it| place(*it));
            *number += 1;
        });
        let mut groups = Vec::from_iter(groups);
        groups
            .sort_by_key(|((_, resource), (_, number))| (data_rank(resource), usize::MAX - number));
        let (shown, rest) = groups.split_at(self.shown(groups.len(), CAUSES));
        if !shown.is_empty() {
            self.title(title);
        }
        for ((text, _), (first, number)) in shown {
            self.is_cut |= self.is_short && *number > 1;
            let more =
                if *number > 1 { format!(" and {} more", number - 1) } else { String::new() };
            let (kind, name) =
                (self.names.of(first.resource()), Name::new(first.namespace(), first.name()));
            self.lines.push(format!("  {kind} {name}{more}: {text}"));
        }
        if !rest.is_empty() {
            let objects: usize = rest.iter().map(|(_, (_, number))| number).sum();
            self.lines.push(format!("  and {objects} more"));
        }
    }

    fn sentences(&mut self, title: &str, all: Vec<String>) {
        let (shown, rest) = all.split_at(self.shown(all.len(), CAUSES - 1));
        if !shown.is_empty() {
            self.title(title);
        }
        self.lines.extend(shown.iter().map(|it| format!("  {it}")));
        self.lines.extend((!rest.is_empty()).then(|| format!("  and {} more", rest.len())));
    }

    fn warnings(&mut self, answer: &Answer<'_>) {
        let mut all = Vec::from_iter(&answer.warnings);
        all.sort_by_key(|it| (it.it.reason, it.is_accepted));
        for warnings in
            all.chunk_by(|a, b| (a.it.reason, a.is_accepted) == (b.it.reason, b.is_accepted))
        {
            let (shown, rest) = warnings.split_at(self.shown(warnings.len(), CAUSES - 1));
            let accepted = if warnings[0].is_accepted { " (accepted)" } else { "" };
            self.title(&format!("Warning {}{accepted}:", warnings[0].it.reason));
            for warning in shown.iter().map(|it| &it.it) {
                self.lines
                    .extend([format!("  {}.", warning.message), format!("    {}", warning.remedy)]);
            }
            if !rest.is_empty() {
                self.lines.push(format!("  and {} more", rest.len()));
            }
        }
    }
}

/// What orders the objects of one kind.
fn place(node: Node<'_>) -> (&str, &str) {
    (node.namespace(), node.name())
}

/// What holds data comes first, so that it is never cut.
fn data_rank(resource: &Resource) -> u8 {
    match Builtin::of(resource) {
        Some(Builtin::Namespace) => 0,
        Some(Builtin::Crd) => 1,
        Some(Builtin::Volume) => 2,
        Some(Builtin::Claim) => 3,
        Some(Builtin::Secret) => 4,
        _ if resource.plural == "baremetalhosts" => 5,
        _ => 6,
    }
}
