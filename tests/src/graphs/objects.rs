//! A graph's Kubernetes objects.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Fault, Graph, Node, Reference, Type};
use crate::migrator::{GADGET, WIDGET};
use crate::{Crd, Kind, Object, workloads};

/// The one finalizer that is not Kubernetes' own.
pub const FINALIZER: &str = "example.com/hold";
/// The node of every pod. It is not ready.
pub const DEAD_NODE: &str = "dead";
pub const HOST: Kind = crate::metal3::HOST;

impl Graph {
    pub fn name(&self, place: usize) -> String {
        format!("g{}-{}-{place}", self.seed, self.copy)
    }

    /// The object at this place, with no references yet.
    pub fn object(&self, place: usize) -> Value {
        let node = self.nodes[place].as_ref().expect("an object");
        let namespace =
            if node.kind.is_namespaced() { self.name(node.home) } else { String::new() };
        let named = |kind: Kind| kind.named(&namespace, &self.name(place));
        let group = format!("{}.example.com", self.name(0));
        let object = match node.kind {
            Type::Namespace => named(Kind::NAMESPACE),
            Type::ConfigMap => named(Kind::CONFIG_MAP),
            Type::Secret => named(Kind::SECRET),
            Type::Widget => named(WIDGET),
            Type::Gadget => named(GADGET),
            Type::Host => named(HOST),
            Type::Claim => workloads::claim(&namespace, &self.name(place)),
            Type::Pod { claim, is_running } => {
                let pod = workloads::pod(&namespace, &self.name(place));
                let claim = claim.map_or("none".into(), |claim| self.name(claim));
                let spec = json!({"terminationGracePeriodSeconds": u8::from(is_running), "tolerations": [{"operator": "Exists"}]});
                workloads::using(pod, DEAD_NODE, &claim).with(json!({"spec": spec}))
            }
            Type::Crd => Crd::new(&group, "Custom", "customs").manifest(),
            Type::Custom => named(Kind(&format!("{group}/v1"), "Custom")),
        };
        object.with(json!({"metadata": {"finalizers": node.finalizers}}))
    }

    /// Its objects by place, with UIDs and references, for a test that has no control plane.
    pub fn imagined(&self) -> BTreeMap<usize, Value> {
        let with_uid =
            |place| self.object(place).with(json!({"metadata": {"uid": place.to_string()}}));
        let object = |(place, node): (usize, &Node)| {
            let references = node.references.iter().map(|it| it.to_json(&with_uid(it.to)));
            let metadata = json!({"ownerReferences": Vec::from_iter(references)});
            (place, with_uid(place).with(json!({"metadata": metadata})))
        };
        self.iter().map(object).collect()
    }
}

impl Reference {
    /// As it is written, given the object that it was meant to name.
    pub fn to_json(&self, owner: &Value) -> Value {
        let unserved = match owner.kind().0.split_once('/') {
            Some((group, _)) => format!("{group}/v0"),
            None => "v0".into(),
        };
        let other_uid = format!("other-{}", owner.uid());
        let other_kind = if owner.kind().1 == "Secret" { "ConfigMap" } else { "Secret" };
        let fault = match self.fault {
            None => json!({}),
            Some(Fault::UnservedVersion) => json!({"apiVersion": unserved}),
            Some(Fault::OtherUid) => json!({"uid": other_uid}),
            Some(Fault::OtherKind) => json!({"apiVersion": "v1", "kind": other_kind}),
            Some(Fault::NoOwner) => json!({"name": "nobody", "uid": format!("no-{other_uid}")}),
            Some(Fault::NoOwnerUnserved) => {
                json!({"apiVersion": unserved, "name": "nobody", "uid": format!("never-{other_uid}")})
            }
        };
        owner.reference().with(fault).with(json!({"blockOwnerDeletion": self.blocks}))
    }
}
