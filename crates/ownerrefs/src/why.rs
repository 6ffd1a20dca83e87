//! `why`: follows a stuck deletion, or a survival, to its cause, and gives the command that mends it.

mod advice;

use std::collections::HashSet;

use advice::Advice;
use clap::Args;
use common::{
    Error, Result,
    cli::{Exit, output},
    text::{count, printable},
};
use ownership::{
    Inventory,
    collector::{Decision, Propagation, Standing, decide},
    finalizers::{FOREGROUND, ORPHAN},
    findings::{self, Level},
    graph::Node,
    snapshot::{Owner, Seen},
};

use crate::{
    Program, conclude,
    subject::{Place, PlaceArgs},
};

/// Of many blockers, this many are explained; the rest mostly have the same cause.
const SHOWN: usize = 5;
const MAX_DEPTH: usize = 30;

#[derive(Debug, Args)]
pub struct Flags {
    /// The object, as kubectl takes it: deploy/web, or machinesets.cluster.x-k8s.io/workers
    #[arg(value_name = "KIND/NAME", required = true, num_args = 1..=2)]
    object: Vec<String>,

    #[command(flatten)]
    place: PlaceArgs,
}

pub async fn run(program: Program<'_>, flags: Flags) -> Result<Exit> {
    let place = Place::connect(program, flags.place).await?;
    let object = [place.object(&flags.object).await?];
    let survey = place.survey(&object, false).await;
    let mut story = Story {
        inventory: &survey.inventory,
        advice: Advice::new(program),
        text: String::new(),
        told: HashSet::new(),
        unseen: survey.finish(),
    };
    story.explain(&object[0], 0).await;
    output::print(&story.text)?;
    Ok(conclude(&story.unseen, Exit::Success))
}

struct Story<'a> {
    inventory: &'a Inventory,
    advice: Advice,
    text: String,
    told: HashSet<String>,
    unseen: Vec<Error>,
}

impl<'a> Story<'a> {
    fn say(&mut self, depth: usize, line: &str) {
        self.text += &format!("{}{}\n", "  ".repeat(depth), printable(line));
    }

    fn mend(&mut self, depth: usize, when: &str, command: &str) {
        self.say(depth, &format!("{when}:"));
        self.say(depth + 1, command);
    }

    async fn explain(&mut self, object: &Seen, depth: usize) {
        if !self.told.insert(object.meta.uid.clone()) || depth > MAX_DEPTH {
            return self.say(depth, &format!("{object}: see above."));
        }
        match object.meta.deletion_timestamp {
            Some(since) => {
                self.say(depth, &format!("{object} has been terminating since {since}."));
                Box::pin(self.terminating(object, depth + 1)).await;
            }
            None => {
                self.say(depth, &format!("{object} is not being deleted."));
                Box::pin(self.surviving(object, depth + 1)).await;
            }
        }
    }

    async fn terminating(&mut self, object: &Seen, depth: usize) {
        let (graph, uid) = (&self.inventory.graph, &object.meta.uid);
        for (index, finalizer) in object.meta.finalizers.iter().enumerate() {
            if finalizer == FOREGROUND {
                let blockers: Vec<_> = graph.blockers(uid).collect();
                if blockers.is_empty() {
                    self.stalled(
                        object,
                        depth,
                        "No dependent that could be seen blocks its foreground deletion",
                    );
                }
                self.waits_for(blockers, "Its foreground deletion waits for", "dependent", depth)
                    .await;
            } else if finalizer == ORPHAN {
                self.say(depth, "It waits for the garbage collector to set its dependents free. If that lasts, restart kube-controller-manager.");
            } else {
                self.say(depth, &format!("The finalizer {finalizer} holds it, until the controller that set it has cleaned up. Look at that controller first."));
                let command = self.advice.remove(
                    object,
                    &format!("/metadata/finalizers/{index}"),
                    "",
                    finalizer,
                );
                self.mend(
                    depth,
                    "Only if that controller is gone for good, and its clean-up may be skipped",
                    &command,
                );
            }
        }
        let is = |group: &str, plural: &str| {
            object.resource.group == group && object.resource.plural == plural
        };
        if is("", "namespaces") {
            let content: Vec<_> =
                graph.nodes().filter(|node| node.namespace() == object.meta.name).collect();
            if content.is_empty() {
                self.say(depth, "Nothing that could be seen is left in it. An API that does not answer holds it too; see its status.conditions.");
            }
            self.waits_for(content, "It still holds", "object", depth).await;
        } else if is("apiextensions.k8s.io", "customresourcedefinitions") {
            let instances =
                graph.nodes().filter(|node| node.resource().to_string() == object.meta.name);
            self.waits_for(instances.collect(), "It still has", "object", depth).await;
        } else if object.meta.finalizers.is_empty() {
            self.say(depth, "No finalizer holds it. A pod waits for its grace period, and for its node to confirm that it has stopped.");
        }
    }

    async fn waits_for(
        &mut self,
        mut blockers: Vec<Node<'a>>,
        lead: &str,
        noun: &str,
        depth: usize,
    ) {
        if blockers.is_empty() {
            return;
        }
        self.say(depth, &format!("{lead} {}:", count(blockers.len(), noun)));
        blockers.sort_by_key(|node| (node.resource(), node.name()));
        for node in blockers.iter().take(SHOWN) {
            self.explain(&node.seen(), depth + 1).await;
        }
        if blockers.len() > SHOWN {
            self.say(depth + 1, &format!("... and {} more.", blockers.len() - SHOWN));
        }
    }

    async fn surviving(&mut self, object: &Seen, depth: usize) {
        let Inventory { catalog, graph, .. } = self.inventory;
        if object.meta.owner_references.is_empty() {
            return self.mend(
                depth,
                "It has no owner, so nothing collects it. To delete it",
                &self.advice.kubectl("delete", object),
            );
        }
        let link = |it| graph.link(catalog, &object.meta.namespace, it);
        let links: Vec<_> = object.meta.owner_references.iter().map(link).collect();
        let standings: Option<Vec<_>> = links.iter().map(Standing::of).collect();
        let decision = standings.map(|all| decide(all, Propagation::Background, false));
        let is_due = matches!(decision, Some(Decision::Delete(_)));
        for (index, link) in links.into_iter().enumerate() {
            if let Some(finding) = findings::of_link(object, &link)
                .filter(|finding| finding.class.level() == Level::Error)
            {
                self.say(
                    depth,
                    &format!("{}: {}; {}.", finding.class, finding.message, finding.consequence),
                );
                for (when, command) in self.advice.for_link(object, index, &link) {
                    self.mend(depth, when, &command);
                }
            }
            match &link.owner {
                Owner::There(owner) if Standing::of_owner(&owner.meta) == Standing::Solid => {
                    self.say(depth, "It stays for as long as this owner does:");
                    self.explain(owner, depth + 1).await;
                }
                Owner::Unknown(_) => {
                    self.say(depth, &format!("Its owner {} could not be read.", link.label()));
                }
                _ => {}
            }
        }
        if is_due {
            self.stalled(
                object,
                depth,
                "Every owner is gone or in foreground deletion, and the references are right",
            );
        }
    }

    fn stalled(&mut self, object: &Seen, depth: usize, state: &str) {
        self.say(depth, &format!("{state}, so the garbage collector is behind or stuck."));
        self.mend(
            depth,
            "If this lasts, restart kube-controller-manager, or run",
            &self.advice.collect("stalled", object),
        );
    }
}
