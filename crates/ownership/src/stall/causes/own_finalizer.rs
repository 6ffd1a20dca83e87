//! One of Kubernetes' own finalizers, whose controller is not simulated, is still on an object.

use api_types::Target;

use super::{Context, Problem, Rule};
use crate::{
    admission::{Operation, reviewers},
    graph::Id,
    stall::search::Phase,
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct OwnFinalizer<'a>(pub &'a str);

impl<'a> Rule<'a> for OwnFinalizer<'a> {
    /// The simulation takes such a finalizer to come off by itself.
    fn counts_in(&self, phase: Phase) -> bool {
        phase == Phase::AsSeen
    }

    fn explain(&self, context: &Context<'_, 'a>, held: &[Id]) -> (Target, Problem) {
        let first = context.relations.node(held[0]);
        (
            first.target(),
            Problem::OwnFinalizer(
                self.0.into(),
                reviewers(context.relations.cluster, context.nodes(held), Operation::Update),
            ),
        )
    }
}
