//! The wording of `why`'s causes, and the order of their steps. The safest step comes first.

mod finalizers;
mod operators;
mod servers;
mod stalled;

use std::collections::HashSet;

use api_types::text::{count, shorten};
use ownership::{
    admission::{Operation, Refusal},
    command::Command,
    findings::Code,
    graph::Graph,
    stall::{
        Cause, Problem, VolumesAtStake,
        causes::{protected::Protected, reference::FaultyReference},
    },
};

use super::{findings, losses, node_fault, nodes, refusal, reviewers, several};

pub struct Worded {
    /// One CamelCase word.
    pub reason: &'static str,
    pub message: String,
    pub steps: Vec<Instruction>,
}

/// What to do, as a sentence, and the commands that do it. Some steps have none.
pub struct Instruction {
    pub text: String,
    pub commands: Vec<Command>,
}

fn step(text: impl Into<String>, commands: &[Command]) -> Instruction {
    Instruction { text: text.into(), commands: commands.into() }
}

/// A step that is left out if it has no commands.
fn step_if_any(text: impl Into<String>, commands: &[Command]) -> Option<Instruction> {
    (!commands.is_empty()).then(|| step(text, commands))
}

fn worded(
    reason: &'static str,
    message: String,
    steps: impl IntoIterator<Item = Instruction>,
) -> Worded {
    Worded { reason, message, steps: steps.into_iter().collect() }
}

/// The deletes that the collector owes, once what kept it from them is mended.
fn overdue(deletes: &[Command]) -> Option<Instruction> {
    step_if_any(
        "The garbage collector may not try again for a quarter of an hour. To do its part now",
        deletes,
    )
}

/// The step that looks at the policies and webhooks which see the request that does not come through.
fn suspect(all: &[api_types::Target]) -> Option<Instruction> {
    let text = format!(
        "{} may be refusing the request, or changing it so that it is not valid. Look there first",
        reviewers(all)
    );
    step_if_any(text, &Vec::from_iter(all.iter().cloned().map(Command::Describe)))
}

pub fn all(graph: &Graph, causes: &[Cause]) -> Vec<Worded> {
    let mut started = HashSet::new();
    let word = |cause: &Cause| {
        let mut worded = one(graph, cause);
        // Several finalizers can have one controller, which is started once.
        for each in &mut worded.steps {
            if let [Command::ScaleUp(workload)] = &each.commands[..]
                && !started.insert(workload.uid.clone())
            {
                *each = step("Start it, as above.", &[]);
            }
        }
        let pruned =
            (!cause.pruned.is_empty()).then(|| format!("takes {}", nodes(graph, &cause.pruned)));
        let lost =
            Vec::from_iter(pruned.into_iter().chain(losses::summary(&cause.losses, Some(graph))));
        let lost = (!lost.is_empty())
            .then(|| format!("Once this ends, the deletion {}.", lost.join(", and ")));
        worded.steps.splice(..0, lost.map(|it| step(it, &[])));
        worded.steps.splice(..0, cause.volumes.as_ref().map(|it| keep_volumes(graph, it)));
        worded
    };
    causes.iter().map(word).collect()
}

fn keep_volumes(
    graph: &Graph,
    VolumesAtStake { claim, volume, is_sure, retain }: &VolumesAtStake,
) -> Instruction {
    let others = match retain.len() - 1 {
        0 => String::new(),
        others => format!(", and {} with theirs", count(others, "other volume")),
    };
    let text = format!(
        "Once this ends, {} goes, and the data on PersistentVolume {volume} {} destroyed with it{others}. To keep the data, first set the reclaim policy to Retain",
        graph.node(*claim),
        if *is_sure { "is" } else { "may be" },
    );
    step(text, retain)
}

fn one(graph: &Graph, cause @ Cause { problem, object, held, .. }: &Cause) -> Worded {
    let (first, those) = (graph.node(held[0]), several(graph, held));
    let (describe, impact) =
        ([Command::Describe(object.clone())], [Command::Impact(object.clone())]);
    match problem {
        Problem::WebhookDown(it) => servers::webhook(graph, cause, it),
        Problem::ConversionWebhookDown(it) => servers::conversion(cause, it),
        Problem::ApiServiceDown(it) => servers::api(it),
        Problem::FaultyReference(it) => reference(graph, cause, it),
        Problem::HostNotDeprovisioned(it) => finalizers::host(graph, cause, it),
        Problem::FinalizerPending(it) => finalizers::pending(graph, cause, it),
        Problem::Blocked(it) => operators::blocked(graph, cause, it),
        Problem::Awaited(it) => operators::awaited(graph, cause, it),
        Problem::Paused { annotation, is_sure, unpause } => {
            operators::paused(cause, annotation.as_deref(), *is_sure, unpause)
        }
        Problem::PolicyRefuses { is_sure } => worded(
            "DeleteRefused",
            format!(
                "The ValidatingAdmissionPolicy {} {}refuses the requests for {those}.",
                object.name,
                if *is_sure { "" } else { "likely " }
            ),
            [step(
                "Someone may have meant to protect that. If it may go, exempt it from the policy",
                &describe,
            )],
        ),
        Problem::Protected(Protected { refuser, unlink, unlabel }) => {
            let refused =
                Refusal { by: refuser.clone(), operation: Operation::Delete, is_sure: true };
            let keep = step_if_any(
                "To keep it and let its owners be deleted, remove its owner references",
                unlink,
            );
            let lose = step(
                "Only if the protected objects may be lost, remove their label. They are then deleted, or wiped, at the next try",
                unlabel,
            );
            let message = format!("The delete of {those} is refused: {}.", refusal(&refused));
            worded("Protected", message, keep.into_iter().chain([lose]))
        }
        Problem::NamespaceGone { create } => worded(
            "NamespaceGone",
            format!(
                "The namespace {} does not exist, so the API server refuses every change to {those}.",
                object.name
            ),
            [step(
                "Create the namespace again, and delete it once the objects are gone",
                std::slice::from_ref(create),
            )],
        ),
        Problem::Stalled(it) => stalled::stall(graph, cause, it),
        Problem::DeleteRefused { namespace, failure } => worded(
            "DeleteRefused",
            format!(
                "The namespace controller cannot empty {}. It says: {:?}.",
                graph.node(*namespace),
                shorten(failure, 600)
            ),
            [step(
                "That has to be allowed or mended first. The controller tries again within a minute",
                &describe,
            )],
        ),
        Problem::DependentsRecreated { delete_in_background } => worded(
            "DependentsRecreated",
            format!(
                "The dependents that block the foreground deletion of {first} were created after that deletion began. Some operator makes them again as fast as they are deleted."
            ),
            [step(
                "Stop that operator, or delete the owner in the background, so that the operator has no reason to recreate them",
                delete_in_background,
            )],
        ),
        Problem::Guarded { refusal: refused, unlink } => worded(
            "Guarded",
            format!("The garbage collector cannot delete {those}: {}.", refusal(refused)),
            [step("To keep it and let its owners be deleted, remove its owner references", unlink)],
        ),
        Problem::Deadlock { owner, unblock } => worded(
            "Deadlock",
            format!(
                "{} waits for its dependent {first}, which in turn waits for it.",
                graph.node(*owner)
            ),
            [step(
                "Stop that reference from blocking the owner's deletion",
                std::slice::from_ref(unblock),
            )],
        ),
        Problem::InUse { is_pod: true, delete } => worded(
            "InUse",
            format!(
                "{first} still names a claim, which stays for as long as any scheduled pod does, even a finished one."
            ),
            [step("The claim goes on working meanwhile. Once the pod may stop, delete it", delete)],
        ),
        Problem::InUse { is_pod: false, delete } => worded(
            "InUse",
            format!(
                "{first} is still bound to a volume, which stays for as long as its claim does."
            ),
            [step(
                "The volume goes on working meanwhile. Only if its data is no longer needed, delete the claim",
                delete,
            )],
        ),
        Problem::NodeDown { fault, force } => {
            let look = (!object.uid.is_empty()).then(|| {
                step("Find out what is wrong with the node, and bring it back", &describe)
            });
            let force = step(
                "Only once the machine is known to be off, as a pod that still runs could then run twice",
                force,
            );
            let message = format!(
                "The node {} {}, so nothing confirms that {those} has stopped.",
                object.name,
                node_fault(*fault)
            );
            worded("NodeDown", message, look.into_iter().chain([force]))
        }
        Problem::OwnFinalizer(name, all) => worded(
            "FinalizerPending",
            format!("Kubernetes' own finalizer {name} holds {those}."),
            suspect(all).into_iter().chain([step(
                "See the object's Events, and the log of kube-controller-manager",
                &describe,
            )]),
        ),
        Problem::NotDeleted => worded(
            "NotDeleted",
            format!("{first} is not being deleted. It has no owner, so nothing collects it."),
            [step("To see what deleting it would do", &impact)],
        ),
        Problem::OwnerCycle => worded(
            findings::reason(Code::Cycle),
            format!("{those} own each other, and so keep each other alive."),
            [step("To see what deleting one would do", &impact)],
        ),
    }
}

fn reference(graph: &Graph, Cause { held, .. }: &Cause, it: &FaultyReference) -> Worded {
    let told = it.findings.iter().map(|it| {
        format!(
            "{}: {}; {}.",
            it.code(),
            findings::message(it),
            findings::consequence(it.consequence)
        )
    });
    let others = match held.len() - 1 {
        0 => String::new(),
        others => format!(" The same holds for {} of its kind.", count(others, "other object")),
    };
    let message = format!(
        "{} has the finding {}{others}",
        graph.node(held[0]),
        Vec::from_iter(told).join(" And ")
    );
    let effect = match it.keeps {
        None => "",
        Some(true) => ". This patch keeps the object",
        Some(false) => ". This patch leaves the object to the garbage collector",
    };
    let mend = step(format!("To mend it, {}{effect}", findings::advice(it.remedy)), &it.mend);
    let code = it.findings.first().map_or(Code::MissingOwner, |it| it.code());
    worded(findings::reason(code), message, [mend].into_iter().chain(overdue(&it.overdue)))
}
