//! Cluster API. It finds a Cluster's objects by their labels and by references in `spec`, so
//! orphaning them saves nothing.

use super::{Blocker, Context, Rule, Runs, Teardown, context::Key};
use crate::{
    clusterctl::{CLUSTER_NAME, GROUP, PAUSED},
    graph::Node,
};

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

/// Deletes the objects that these fields of `object` name.
fn delete_referred<'a>(
    context: &mut Context<'a>,
    object: Node<'a>,
    pointers: &[&str],
    teardown: &mut Teardown,
) {
    for pointer in pointers {
        teardown.delete_and_wait(context.referred(object, context.field(object, pointer)));
    }
}

fn cluster<'a>(context: &mut Context<'a>, cluster: Node<'a>, _: &str, teardown: &mut Teardown) {
    teardown.blocker = pause(context, cluster);
    for kind in ["MachineDeployment", "MachineSet", "MachinePool", "Machine"] {
        teardown.delete_and_wait(context.find(
            (GROUP, kind),
            cluster.namespace(),
            Key::Label(CLUSTER_NAME),
            cluster.name(),
        ));
    }
    delete_referred(
        context,
        cluster,
        &["/spec/controlPlaneRef", "/spec/infrastructureRef"],
        teardown,
    );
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
    delete_referred(context, machine, pointers, teardown);
}
