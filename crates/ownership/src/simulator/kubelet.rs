//! The kubelet. A pod that runs is removed only once its node confirms that it has stopped.

use super::{Relations, World};
use crate::{builtin::Builtin, details::NodeFault, graph::Id};

impl World<'_> {
    pub(super) fn stop_pod(&mut self, pod: Id) {
        if self.is_outlasting || !self.relations.is_stranded(pod) {
            self.force_pod_to_stop(pod);
        }
    }

    pub(crate) fn force_pod_to_stop(&mut self, pod: Id) {
        if self.state(pod).running {
            self.state_mut(pod).running = false;
            self.release_ephemeral_claims(pod);
            self.delete_content_again(pod);
            self.remove_if_finalized(pod);
        }
    }
}

impl<'a> Relations<'a> {
    /// Whether the pod has a [`Relations::dead_node`]. Every run asks this of every pod.
    fn is_stranded(&self, pod: Id) -> bool {
        let all = || {
            let pods = self.cluster.graph.nodes().map(|node| node.id);
            let pods = pods.filter(|id| self.builtin(*id) == Some(Builtin::Pod));
            pods.filter(|id| self.dead_node(*id).is_some()).collect()
        };
        self.stranded.get_or_init(all).has(pod)
    }

    /// The pod's node and what is wrong with it, if it is known to be gone or not ready.
    pub(crate) fn dead_node(&self, pod: Id) -> Option<(&'a str, NodeFault)> {
        let details = &self.cluster.details;
        let node = &details.pods.get(self.node(pod).uid())?.node;
        Some((node, details.node_fault(node)?))
    }
}
