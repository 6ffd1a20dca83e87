//! One case by itself in the ownership model, where a delete is quickly played.

use api_types::Propagation;
use ownership::ClusterState;
use ownership::graph::Id;
use ownership::impact::stages::{self, LastStage};
use ownership::impact::{self, Impact, Outcome, Trigger, Warning};
use serde_json::Value;

use super::case::Case;
use super::operator::SUFFIX;
use crate::{Object, modelled};

pub(super) struct Model {
    pub cluster: ClusterState,
    pub named: Vec<Id>,
    pub policy: Propagation,
}

impl Model {
    /// `objects` are whole, and all that there is.
    pub(super) fn new(case: &Case, objects: &[Value]) -> Self {
        let cluster = modelled::cluster(objects, |it| it.strip_suffix(SUFFIX));
        let roots = case
            .roots
            .iter()
            .filter_map(|root| objects.iter().find(|it| it.title() == root.title()));
        let named = roots.filter_map(|it| Some(cluster.find(it.uid())?.id)).collect();
        let policy = match case.cascade {
            crate::Propagation::Background => Propagation::Background,
            crate::Propagation::Foreground => Propagation::Foreground,
            crate::Propagation::Orphan => Propagation::Orphan,
        };
        Self { cluster, named, policy }
    }

    /// Whether the plain delete leaves an object stuck, or takes its operator while it is still needed.
    pub(super) fn may_hang(&self) -> bool {
        let plain = impact::assess(&self.cluster, Trigger::Delete(&self.named, self.policy));
        plain.count(Outcome::Stuck) > 0
            || plain.warnings.iter().any(|it| matches!(it, Warning::FinalizerOutlivesController(_)))
    }

    /// The stages that `delete` would find.
    pub(super) fn stages(&self) -> Impact {
        stages::search(&self.cluster, &self.named, self.policy, LastStage::Kinship)
    }
}
