//! Cluster API. It finds a Cluster's objects by their labels and by references in `spec`, so
//! orphaning them saves nothing.

use api_types::Resource;

use super::{Blocker, Context, Doubt, Rule, Runs, Teardown, context::Key};
use crate::{
    clusterctl::{CLUSTER_NAME, GROUP, PAUSED},
    graph::Node,
};

/// A Machine is not torn down while it has an annotation whose key starts with one of these.
pub(super) const HOOKS: [&str; 2] = [
    "pre-drain.delete.hook.machine.cluster.x-k8s.io",
    "pre-terminate.delete.hook.machine.cluster.x-k8s.io",
];
/// The name of the hook that a KubeadmControlPlane sets on each of its Machines, and removes itself.
const OWN_HOOK: &str = "/kcp-cleanup";
const CONTROL_PLANE: &str = "cluster.x-k8s.io/control-plane";
const CORE: Rule = Rule {
    versions: &["v1beta1", "v1beta2"],
    controller: Runs::As(&["capi-controller", "cluster-api-controller"]),
    ..Rule::PLAIN
};

pub(super) const RULES: &[Rule] = &[
    Rule {
        of: (GROUP, "Cluster"),
        finalizers: &["cluster.cluster.x-k8s.io"],
        fields: &["/spec/paused", "/spec/controlPlaneRef", "/spec/infrastructureRef"],
        teardown: cluster,
        ..CORE
    },
    Rule {
        of: (GROUP, "MachineDeployment"),
        finalizers: &["cluster.x-k8s.io/machinedeployment"],
        teardown: machine_deployment,
        ..CORE
    },
    Rule {
        of: (GROUP, "MachineSet"),
        finalizers: &["cluster.x-k8s.io/machineset"],
        teardown: machine_set,
        ..CORE
    },
    Rule {
        of: (GROUP, "Machine"),
        finalizers: &["machine.cluster.x-k8s.io"],
        fields: &["/spec/infrastructureRef", "/spec/bootstrap/configRef"],
        teardown: machine,
        ..CORE
    },
    Rule {
        of: (GROUP, "MachinePool"),
        finalizers: &["machinepool.cluster.x-k8s.io"],
        fields: &[
            "/spec/template/spec/infrastructureRef",
            "/spec/template/spec/bootstrap/configRef",
        ],
        teardown: machine,
        ..CORE
    },
    Rule {
        of: ("controlplane.cluster.x-k8s.io", "KubeadmControlPlane"),
        finalizers: &["kubeadm.controlplane.cluster.x-k8s.io"],
        controller: Runs::As(&["kubeadm-control-plane"]),
        teardown: control_plane,
        ..CORE
    },
];

/// Whether objects of this type become the controller of what their `spec` names, and never make it.
pub(crate) fn only_adopts(resource: &Resource) -> bool {
    resource.group == GROUP && ["Cluster", "Machine", "MachinePool"].contains(&&*resource.kind)
}

/// What pauses an object of Cluster API or of a provider: its own annotation, or its Cluster.
pub(super) fn pause<'a>(context: &mut Context<'a>, object: Node<'a>) -> Option<Blocker> {
    let cluster = match object.resource().kind == "Cluster" {
        true => Some(object),
        false => context
            .label(object, CLUSTER_NAME)
            .and_then(|name| context.get((GROUP, "Cluster"), object.namespace(), name)),
    };
    let paused =
        cluster.filter(|it| context.read(*it) && context.field(*it, "/spec/paused") == true);
    paused.map(|it| Blocker::Paused(it.id, None)).or_else(|| context.paused_by(object, PAUSED))
}

/// The workers go first, then the control plane, and the infrastructure last.
fn cluster<'a>(context: &mut Context<'a>, cluster: Node<'a>, _: &str, teardown: &mut Teardown) {
    teardown.blocker = pause(context, cluster);
    teardown.readopts = Some(|it| it.group.ends_with(GROUP));
    let [plane, infrastructure] = ["/spec/controlPlaneRef", "/spec/infrastructureRef"]
        .map(|it| context.referred(cluster, context.field(cluster, it)));
    let mut control_plane = Vec::from_iter(plane);
    for kind in ["MachineDeployment", "MachineSet", "MachinePool", "Machine"] {
        let key = Key::Label(CLUSTER_NAME);
        for member in context.find((GROUP, kind), cluster.namespace(), key, cluster.name()) {
            if plane.is_some() && context.label(member, CONTROL_PLANE).is_some() {
                control_plane.push(member);
            } else if !is_replica(context, member) {
                teardown.delete_and_wait([member]);
            }
        }
    }
    teardown.then_delete_and_wait(control_plane);
    teardown.then_delete_and_wait(infrastructure);
}

/// Whether it is left to the MachineDeployment or the MachineSet that controls it.
fn is_replica(context: &Context<'_>, member: Node<'_>) -> bool {
    let controller = member.references().find(|it| it.controller == Some(true));
    let controller = controller.and_then(|it| context.cluster.find(&it.uid));
    controller.is_some_and(|it| ["MachineDeployment", "MachineSet"].contains(&&*it.resource().kind))
}

/// Deletes the objects of a kind that `owner` owns, or that have its name in this label.
fn delete_members<'a>(
    context: &mut Context<'a>,
    owner: Node<'a>,
    (kind, label): (&str, &'static str),
    teardown: &mut Teardown,
) {
    teardown.blocker = pause(context, owner);
    for (key, value) in [(Key::Owner, owner.uid()), (Key::Label(label), owner.name())] {
        teardown.delete_and_wait(context.find((GROUP, kind), owner.namespace(), key, value));
    }
}

fn machine_deployment<'a>(
    context: &mut Context<'a>,
    deployment: Node<'a>,
    _: &str,
    teardown: &mut Teardown,
) {
    delete_members(
        context,
        deployment,
        ("MachineSet", "cluster.x-k8s.io/deployment-name"),
        teardown,
    );
}

fn machine_set<'a>(context: &mut Context<'a>, set: Node<'a>, _: &str, teardown: &mut Teardown) {
    delete_members(context, set, ("Machine", "cluster.x-k8s.io/set-name"), teardown);
}

fn control_plane<'a>(context: &mut Context<'a>, plane: Node<'a>, _: &str, teardown: &mut Teardown) {
    delete_members(context, plane, ("Machine", "cluster.x-k8s.io/control-plane-name"), teardown);
}

fn machine<'a>(
    context: &mut Context<'a>,
    machine: Node<'a>,
    finalizer: &str,
    teardown: &mut Teardown,
) {
    teardown.blocker = pause(context, machine);
    let pointers = super::rule(machine.resource(), finalizer).map_or(&[][..], |rule| rule.fields);
    for pointer in pointers {
        teardown.then_delete_and_wait(context.referred(machine, context.field(machine, pointer)));
    }
    let metadata = context.cluster.details.metadata(machine.uid());
    let mut keys = metadata.into_iter().flat_map(|it| it.annotations.iter().map(|(key, _)| key));
    let is_hook = |key: &&str| HOOKS.iter().any(|it| key.starts_with(it));
    if let Some(hook) = keys.find(|key| is_hook(key) && !key.ends_with(OWN_HOOK)) {
        teardown.doubt(finalizer, Doubt::Hook(hook.into()));
    }
}
