//! `why`: follows a stuck deletion, or a survival, to its cause, and gives the command that mends it.

mod advice;

use std::collections::HashSet;

use advice::Advice;
use clap::Args;
use common::{
    Error, Result,
    cli::{Exit, Global, output},
    text::{count, printable},
};

use super::{
    conclude,
    subject::{Subject, SubjectArgs},
};
use crate::{
    api::{FOREGROUND, ORPHAN},
    audit::graph::Node,
    findings::{self, Level},
    observe::lookup,
    snapshot::{Link, Owner, Seen},
};

/// Of many blockers, this many are explained; the rest mostly have the same cause.
const SHOWN: usize = 5;
const MAX_DEPTH: usize = 30;

#[derive(Debug, Args)]
pub struct Flags {
    #[command(flatten)]
    subject: SubjectArgs,
}

pub async fn run(global: &Global, flags: Flags) -> Result<Exit> {
    let subject = Subject::load(global, flags.subject).await?;
    let advice = Advice::new(global);
    let mut story = Story {
        subject: &subject,
        advice,
        text: String::new(),
        told: HashSet::new(),
        unseen: subject.graph.unseen.clone(),
    };
    story.explain(&subject.object, 0).await;
    output::print(&story.text)?;
    Ok(conclude(&story.unseen, Exit::Success))
}

struct Story<'a> {
    subject: &'a Subject,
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
        let (graph, uid) = (&self.subject.graph, &object.meta.uid);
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
        // One that the collector cannot reach is the likeliest cause.
        blockers.sort_by_key(|node| {
            (
                node.references().all(|r| self.subject.is_usable(*node, r)),
                node.resource(),
                node.name(),
            )
        });
        for node in blockers.iter().take(SHOWN) {
            match lookup::read(
                &self.subject.cluster,
                node.resource(),
                node.namespace(),
                node.name(),
            )
            .await
            {
                Ok(Some(live)) => self.explain(&live, depth + 1).await,
                Ok(None) => self.say(depth + 1, &format!("{} has just gone.", node.seen())),
                Err(error) => self.unseen.push(error),
            }
        }
        if blockers.len() > SHOWN {
            self.say(depth + 1, &format!("... and {} more.", blockers.len() - SHOWN));
        }
    }

    async fn surviving(&mut self, object: &Seen, depth: usize) {
        let Subject { cluster, catalog, graph, .. } = self.subject;
        if object.meta.owner_references.is_empty() {
            return self.mend(
                depth,
                "It has no owner, so nothing collects it. To delete it",
                &self.advice.kubectl("delete", object),
            );
        }
        // Whether the collector should delete it: it can follow every reference, and none keeps it.
        let mut is_due = true;
        for (index, reference) in object.meta.owner_references.iter().enumerate() {
            let mut owner = lookup::owner(cluster, catalog, object, reference).await;
            if !matches!(owner, Owner::There(_) | Owner::Unknown(_)) {
                owner = graph
                    .with_uid(&reference.uid)
                    .next()
                    .map_or(owner, |node| Owner::Elsewhere(node.seen().into()));
            }
            let link = Link {
                reference: reference.clone(),
                verdict: catalog.verdict(reference),
                owner,
                writer: None,
                truce: None,
            };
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
            is_due &= link.verdict.resolves();
            match &link.owner {
                Owner::There(owner) if crate::api::in_foreground_deletion(&owner.meta) => {}
                Owner::There(owner) => {
                    is_due = false;
                    self.say(depth, "It stays for as long as this owner does:");
                    self.explain(owner, depth + 1).await;
                }
                Owner::Gone(_) => {}
                Owner::Unknown(error) => {
                    is_due = false;
                    self.say(depth, &format!("Its owner {} could not be read.", link.label()));
                    self.unseen.push((**error).clone());
                }
                _ => is_due = false,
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
        if self.subject.is_guarded(&object.resource) && !object.meta.is_deleting() {
            self.say(depth, &format!("{state}, but a kinship.dev/guard policy keeps the garbage collector from deleting it."));
            let command = self.advice.remove_references(object);
            return self.mend(depth, "To keep it, and let its owners go", &command);
        }
        self.say(depth, &format!("{state}, so the garbage collector is behind or stuck."));
        self.mend(
            depth,
            "If this lasts, restart kube-controller-manager, or run",
            &self.advice.collect("stalled", object),
        );
    }
}
