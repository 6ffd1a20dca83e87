//! The wording of a delete in stages.

use ownership::{
    builtin::Builtin,
    graph::{Graph, Id},
    impact::stages::{Purpose, Stage, Stages},
};

use super::{nodes, warnings::how_to_keep};

/// The reason by which `--accept` knows [`takes_more`].
pub const TAKES_MORE: &str = "TakesMore";

/// What a stage deletes, and why it comes before the next. The rest of a `release` is left to Helm.
pub fn stage(graph: &Graph, stage: &Stage, release: Option<&str>) -> String {
    let (objects, is_one) = (nodes(graph, &stage.objects), stage.objects.len() == 1);
    let why = match stage.purpose {
        Purpose::DeadWebhooks => ", as a webhook that does not answer would refuse the rest",
        Purpose::Policies => ", as the policy would refuse the rest",
        Purpose::CleanUp => ", while the clean-up can still run",
        Purpose::ServiceUsers if is_one => ", while its Service still answers",
        Purpose::ServiceUsers => ", while their Services still answer",
        Purpose::Operators if is_one => ", while it still has its rights",
        Purpose::Operators => ", while they still have their rights",
        Purpose::Alone => ", as the rest could otherwise hang or end in more than one way",
        Purpose::Rest if let Some(name) = release => {
            return format!("`helm uninstall {name}`, for {objects}");
        }
        Purpose::Rest => "",
    };
    format!("{objects}{why}")
}

/// Sentences on what the stages take beyond the plain delete, and on how to keep that. There are none
/// if they take no more.
pub fn takes_more(graph: &Graph, stages: &Stages) -> Vec<String> {
    let Stages { takes_more, pruners, unread_pruners, .. } = stages;
    let (mut objects, mut sentences, mut causes) =
        (takes_more.clone(), Vec::new(), unread_pruners.clone());
    objects.sort_by_key(|id| graph.node(*id).resource().namespaced);
    if !objects.is_empty() && pruners.is_empty() {
        sentences.push(format!("The stages delete {}.", nodes(graph, &objects)));
    } else if !objects.is_empty() {
        let (cause, objects) = (nodes(graph, pruners), nodes(graph, &objects));
        sentences.push(format!("The clean-up of {cause} deletes {objects}."));
        causes.extend(pruners);
    }
    if !unread_pruners.is_empty() {
        let cause = nodes(graph, unread_pruners);
        sentences
            .push(format!("The clean-up of {cause} may delete objects that are not listed here."));
    }
    if sentences.is_empty() {
        return sentences;
    }
    let why = if causes.is_empty() { "" } else { ", as it might have hung first" };
    sentences.push(format!("A plain delete could have left those{why}."));
    causes.sort_unstable();
    causes.dedup();
    let how = how_to_keep(causes.iter().flat_map(|id| graph.node(*id).finalizers()));
    sentences.extend(how.map(|how| {
        format!(
            "To remove the controller and keep them, first, on {}, {how}.",
            nodes(graph, &causes)
        )
    }));
    sentences
}

/// Says that a delete would be clean with the `added` objects, which take `further` ones along.
pub fn clean_with(graph: &Graph, added: &[Id], further: &[Id], losses: Option<String>) -> String {
    let further =
        (!further.is_empty()).then(|| format!(" That also deletes {}.", nodes(graph, further)));
    let losses = losses.map(|it| format!(" The whole delete then {it}."));
    format!(
        "It would be clean if it also took {}.{}{} If that is what you want, first run:",
        nodes(graph, added),
        further.unwrap_or_default(),
        losses.unwrap_or_default()
    )
}

pub fn unfinished(graph: &Graph, objects: &[Id]) -> String {
    format!(
        "{} may not go until a later stage is sent, so no order was found.",
        nodes(graph, objects)
    )
}

pub fn made_again(graph: &Graph, object: Id, maker: Id) -> String {
    let (object, maker) = (graph.node(object), graph.node(maker));
    let restart = Builtin::Pod.is(object.resource());
    let restart = if restart { " To restart the pod, use `kubectl delete`." } else { "" };
    format!(
        "{object} would be made again for {maker}. Change, suspend or delete that first.{restart}"
    )
}

/// The first few of these objects by name, and how many more there are.
pub fn objects(graph: &Graph, objects: &[Id]) -> String {
    nodes(graph, objects)
}
