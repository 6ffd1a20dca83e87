//! A controller waits for an object that nothing deletes, as a volume's does for an attachment.

use api_types::{Propagation, Target};

use super::{Context, Problem, Rule, finalizer::LastReport};
use crate::{
    builtin::Builtin,
    command::Command,
    graph::Id,
    simulator::{Relations, World},
};

pub struct StillThere {
    pub waiter: Id,
    /// What the awaited object's status says, and the waiter's last Event.
    pub report: LastReport,
    /// Detaches a volume that is bound to no claim.
    pub detach: Option<Command>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct Awaited {
    pub object: Id,
    pub waiter: Id,
}

impl Awaited {
    /// Whether it is the attachment of a volume that no pod can be using.
    fn is_idle_attachment(&self, relations: &Relations<'_>) -> bool {
        let volume = relations.cluster.details.volumes.get(relations.node(self.waiter).name());
        relations.builtin(self.object) == Some(Builtin::VolumeAttachment)
            && volume.is_some_and(|it| !it.is_bound)
    }
}

impl<'a> Rule<'a> for Awaited {
    fn apply_remedy(&self, world: &mut World<'a>, held: Id) {
        if self.is_idle_attachment(world.relations) {
            world.delete_by_hand(held);
        }
    }

    fn explain(&self, context: &Context<'_, 'a>, _: &[Id]) -> (Target, Problem) {
        let (relations, details) = (context.relations, &context.relations.cluster.details);
        let (object, waiter) = (relations.node(self.object), relations.node(self.waiter));
        let attachment = details
            .attachments
            .get(waiter.name())
            .into_iter()
            .flatten()
            .find(|it| it.uid == object.uid());
        let status =
            attachment.and_then(|it| it.error.clone()).or(LastReport::of(details, object).status);
        let problem = StillThere {
            waiter: self.waiter,
            report: LastReport { status, event: LastReport::of(details, waiter).event },
            detach: self
                .is_idle_attachment(relations)
                .then(|| Command::delete(object, Propagation::Background)),
        };
        (object.target(), Problem::Awaited(problem))
    }
}
