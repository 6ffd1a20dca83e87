//! The controllers that come with a cluster and are not part of kube-controller-manager: the cloud
//! controller, and the sidecars of CSI drivers.

use super::{Context, Destruction, External, Rule, Runs, Teardown, context::Key};
use crate::{builtin::Builtin, graph::Node};
use api_types::Query;

const SNAPSHOT: (&str, &str) = ("snapshot.storage.k8s.io", "VolumeSnapshot");
const SOURCE: &str = "/spec/source/persistentVolumeClaimName";
const SNAPSHOTTER: Rule =
    Rule { controller: Runs::Anywhere(&["snapshot-controller"]), ..Rule::PLAIN };

pub(super) const RULES: &[Rule] = &[
    Rule {
        of: ("", "Service"),
        finalizers: &["service.kubernetes.io/load-balancer-cleanup"],
        controller: Runs::Anywhere(&["cloud-controller", "cloud-provider"]),
        teardown: |_, service, _, teardown| {
            teardown.destroys.push(Destruction::External(
                External::LoadBalancer,
                vec![service.key().to_string()],
            ));
        },
        ..Rule::PLAIN
    },
    Rule {
        finalizers: &["external-attacher/*"],
        controller: Runs::Anywhere(&["csi-attacher"]),
        teardown: await_attachments,
        ..Rule::PLAIN
    },
    Rule {
        of: ("", "PersistentVolume"),
        finalizers: &["external-provisioner.volume.kubernetes.io/finalizer"],
        controller: Runs::Anywhere(&["csi-provisioner"]),
        ..Rule::PLAIN
    },
    Rule {
        of: ("", "PersistentVolumeClaim"),
        finalizers: &["snapshot.storage.kubernetes.io/pvc-as-source-protection"],
        teardown: await_snapshots,
        ..SNAPSHOTTER
    },
    // This has no finalizer. It keeps the fields that the rule above reads.
    Rule { of: SNAPSHOT, fields: &[SOURCE, "/status/readyToUse"], ..SNAPSHOTTER },
];

/// A volume stays for as long as a VolumeAttachment names it.
fn await_attachments<'a>(
    context: &mut Context<'a>,
    volume: Node<'a>,
    _: &str,
    teardown: &mut Teardown,
) {
    if Builtin::Volume.is(volume.resource()) {
        let (cluster, list) =
            (context.cluster, Query::all(Builtin::VolumeAttachment.resource(), ""));
        let attachments = cluster.details.attachments.get(volume.name()).into_iter().flatten();
        teardown.waits_for.extend(attachments.filter_map(|it| Some(cluster.find(&it.uid)?.id)));
        teardown.reads.push(list.into());
    }
}

/// A claim stays while a snapshot of it is not ready.
fn await_snapshots<'a>(
    context: &mut Context<'a>,
    claim: Node<'a>,
    _: &str,
    teardown: &mut Teardown,
) {
    let snapshots = context.find(SNAPSHOT, claim.namespace(), Key::Field(SOURCE), claim.name());
    let unready = snapshots.iter().filter(|it| context.field(**it, "/status/readyToUse") != true);
    teardown.waits_for.extend(unready.map(|it| it.id));
}
