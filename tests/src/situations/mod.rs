//! Seeded applications of built-in objects, each with one delete, on a control plane that runs every
//! controller of kube-controller-manager.
//!
//! `generate` draws a situation, `agents` stands in for the scheduler, the kubelets and a CSI
//! provisioner, `stage` installs a batch of situations, and `compare` holds the verdict of `impact`
//! to what really happened.

mod agents;
mod compare;
mod generate;
mod stage;

pub use agents::PROVISIONER;
pub use compare::{Score, differential};
use serde_json::Value;
pub use stage::Stage;

use crate::graphs::State;
use crate::{Kind, Object, Propagation, setting};

const NODE: Kind = Kind("v1", "Node");
/// The label by which a pod chooses its node.
const HOSTNAME: &str = "kubernetes.io/hostname";
/// The name of the CSI driver.
const DRIVER: &str = "csi.example.com";

/// One application in a namespace of its own, and a delete.
#[derive(Clone, Debug)]
pub struct Situation {
    pub seed: u64,
    /// The namespace, and the nodes and storage that an administrator provides.
    infrastructure: Vec<Value>,
    /// The application, in the order of its manifest.
    manifest: Vec<Value>,
    /// Its webhook configurations and policies, which are installed once its pods run.
    admission: Vec<Value>,
    /// How many pods it has once it runs.
    pods: usize,
    /// The objects with each value of the label `app` cannot do without the other object.
    needs: Vec<(String, Value)>,
    /// The node that stops answering before the delete.
    failing_node: Option<Value>,
    target: Target,
    cascade: Propagation,
    /// Whether the delete has a grace period of zero.
    is_forced: bool,
}

#[derive(Clone, Debug)]
enum Target {
    Objects(Vec<Value>),
    /// One of the objects that controllers have made. The number chooses which.
    Made(usize),
}

impl Situation {
    /// Whether it deletes a Node, whose pods Kubernetes removes only after about a minute.
    pub fn is_slow(&self) -> bool {
        matches!(&self.target, Target::Objects(all) if all.iter().any(|it| it.kind() == NODE))
    }

    /// Its namespace. The names of its cluster-scoped objects begin with that, and a hyphen.
    pub fn name(&self) -> String {
        self.infrastructure[0].name().into()
    }

    /// The application, in the order of its manifest.
    pub fn manifest(&self) -> &[Value] {
        &self.manifest
    }

    pub fn cascade(&self) -> Propagation {
        self.cascade
    }

    /// The objects that its delete names, given those that are there once it runs.
    pub fn roots(&self, state: &State) -> Vec<Value> {
        match &self.target {
            Target::Objects(objects) => objects.clone(),
            Target::Made(choice) => {
                // A workload that has made nothing yet leaves only the namespace's own objects.
                let is_made = |it: &&Value| {
                    stage::MADE.contains(&it.kind()) || it.name() == "kube-root-ca.crt"
                };
                let mut made =
                    Vec::from_iter(state.values().filter(|it| self.has(it)).filter(is_made));
                made.sort_by_key(|it| it.title());
                vec![made[choice % made.len()].clone()]
            }
        }
    }

    pub fn has(&self, object: &Value) -> bool {
        let home = Some(object.namespace()).filter(|it| !it.is_empty());
        home.or(object.name().split('-').next()) == Some(self.name().as_str())
    }
}

/// The situations to play: `KINSHIP_DELETES` of them from `KINSHIP_SEED` (default 1) on, or else
/// `usual` that are not slow.
pub fn sample(usual: usize) -> Vec<Situation> {
    let all = (crate::graphs::seeds(0).start..).map(Situation::new);
    match setting("KINSHIP_DELETES") {
        Some(count) => all.take(count.parse().expect("KINSHIP_DELETES is a number")).collect(),
        None => all.filter(|it| !it.is_slow()).take(usual).collect(),
    }
}
