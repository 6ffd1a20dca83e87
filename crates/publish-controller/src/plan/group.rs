//! The rules for a group request. It needs no finalizer: its children refer to it, so the garbage
//! collector deletes them with it, and each cancels its own upload.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use api_types::{
    Name, OwnerRef, Partial, Query, Target,
    text::{self, count},
};
use common::{Fact, Patch};
use jiff::Timestamp;
use serde_json::json;

use super::{PRIVILEGED, Plan, Step, draft, heal, members, restored, ttl};
use crate::{
    api::{
        GroupStatus, MANAGED_BY, MemberImage, Phase, Reason, Request, RequestStatus, Stage, Status,
        has_upstream_finalizer, origin,
    },
    settings::{Role, Settings},
    snapshot::GroupView,
};

type Draft<'a> = draft::Draft<'a, GroupStatus>;

/// No watch of ours reports that a version which we do not use has ceased to be served.
const VERSION_POLL: Duration = Duration::from_secs(600);

pub fn plan(settings: &Settings, view: &GroupView, now: Timestamp) -> Plan {
    let (group, meta) = (&*view.group, &view.group.metadata);
    let mut draft = Draft::new(settings, &view.subject, meta, group.status.as_ref(), now);
    let d = &mut draft;
    match (view.subject.role, group.phase()) {
        (Role::Bystander | Role::Leaver, _) => {}
        (Role::Companion, phase) => {
            if phase == Phase::Torn && !meta.is_deleting() {
                heal::group(d, view);
            }
            heal::stand_back(d, phase);
        }
        (Role::Publisher, Phase::Torn) if !meta.is_deleting() => {
            heal::group(d, view);
            take_over(d);
        }
        (Role::Publisher, _) if has_upstream_finalizer(meta) || meta.is_deleting() => take_over(d),
        (Role::Publisher, Phase::Complete) => {
            restore_references(d, view);
            expire(d, view, now);
        }
        (Role::Publisher, _) if origin::is_held(meta) => {
            if group.is_fixed() {
                report(d, view);
                restored::warn(d);
            } else {
                restored::hold(d, Reason::VirtualMachinePublishRequestsPending);
            }
            restore_references(d, view);
        }
        (Role::Publisher, _) => {
            if group.is_fixed() || fix_members(d, view) {
                report(d, view);
                create_children(d, view);
                restore_references(d, view);
                let_children_run(d, view);
            }
        }
    }
    draft.plan
}

fn take_over(d: &mut Draft) {
    d.plan.step(d.release("TakenOver", "took VM Operator's finalizer off; a group needs none"));
}

/// The members go into the status before any child is made, and later changes do not move them.
fn fix_members(d: &mut Draft, view: &GroupView) -> bool {
    if !d.has_waited(d.settings.head_start) || is_rivalled(d) {
        return false;
    }
    d.status.start_time.get_or_insert(d.now);
    let members = match members::resolve(view) {
        Ok(members) => members,
        Err(cause) => {
            d.deny(Reason::InvalidSpec, &cause);
            d.save(Reason::InvalidSpec.name(), &cause);
            d.warn(Reason::InvalidSpec.name(), cause);
            return false;
        }
    };
    let message = "record the group's UID, so that a restored copy is recognised";
    d.edit(origin::record_uid(d.meta), "UIDRecorded", message);
    let entry = |vm: &str| {
        view.group.status().image(vm).cloned().unwrap_or_else(|| MemberImage {
            source: vm.into(),
            publish_request_name: view.group.child_name(vm),
            ..MemberImage::default()
        })
    };
    d.status.images = members.vms.into_iter().map(entry).collect();
    (d.status.source, d.status.target) = (members.source.into(), members.target.into());
    true
}

/// A child's line in its group's status.
pub fn mirror(child: &Request) -> MemberImage {
    MemberImage {
        source: child.source().name,
        publish_request_name: child.metadata.name.clone(),
        image_name: child.status().image_name.clone(),
        conditions: child.status().conditions.clone(),
    }
}

/// Each VM's child. Where VM Operator has made two, the one that is complete counts. Otherwise
/// the group's own counts before one that was restored.
fn children(view: &GroupView) -> BTreeMap<String, &Request> {
    let mut children: Vec<_> = view.children.iter().map(|child| &*child.request).collect();
    let uid = &view.group.metadata.uid;
    children.sort_by_key(|child| {
        (child.phase() == Phase::Complete, child.metadata.labels.get(MANAGED_BY) == Some(uid))
    });
    children.into_iter().map(|child| (child.source().name, child)).collect()
}

/// A finished line stands even if its child is deleted, so that no VM is published twice.
fn is_done(image: &MemberImage) -> bool {
    image.says(Stage::Complete) && !image.image_name.is_empty()
}

fn report(d: &mut Draft, view: &GroupView) {
    let children = children(view);
    for image in &mut d.status.images {
        // A torn child is healed first, and a line that is done is not taken back.
        match children.get(&image.source) {
            Some(child) if child.phase() != Phase::Torn && !is_done(image) => {
                *image = mirror(child)
            }
            _ => {}
        }
    }
    let open: Vec<_> = d.status.images.iter().filter(|image| !is_done(image)).collect();
    let because = |image: &MemberImage, why: &str| format!("{}: {why}", image.source);
    let failed: Vec<_> = open
        .iter()
        .filter_map(|image| Some(because(image, image.because(Reason::Fatal)?)))
        .collect();
    let blocked = open.iter().filter_map(|image| {
        let checks = [Stage::SourceValid, Stage::TargetValid].map(|stage| image.condition(stage));
        Some(because(image, &checks.into_iter().flatten().find(|check| !check.is_true())?.message))
    });
    if open.is_empty() {
        d.complete(d.now);
        d.announce("Published", format!("published {}", count(d.status.images.len(), "VM")));
    } else if failed.is_empty() {
        let waiting =
            format!("waiting for {} of {}", open.len(), count(d.status.images.len(), "request"));
        let message = [waiting].into_iter().chain(blocked).collect::<Vec<_>>().join("; ");
        d.deny(Reason::VirtualMachinePublishRequestsPending, &message);
        d.save("Progress", message);
    } else {
        let message =
            format!("{} failed for good; {}", count(failed.len(), "request"), failed.join("; "));
        d.deny(Reason::Fatal, &message);
        d.save(Reason::Fatal.name(), &message);
        d.warn(Reason::Fatal.name(), message);
    }
}

fn create_children(d: &mut Draft, view: &GroupView) {
    let (children, meta) = (children(view), d.meta);
    let mut missing = d.status.images.clone();
    missing.retain(|image| !is_done(image) && !children.contains_key(&image.source));
    if missing.is_empty() || is_rivalled(d) {
        return;
    }
    // With the group's labels, a child falls to the same release as its group. Velero's would
    // make it look restored.
    let labels = meta.labels.iter().filter(|_| !d.settings.scope.selector.is_empty());
    let labels = labels.filter(|(key, _)| *key != origin::VELERO_RESTORE);
    let labels: BTreeMap<_, _> = labels.chain([(MANAGED_BY, &*meta.uid)]).collect();
    for MemberImage { source: vm, publish_request_name: name, .. } in missing {
        if view.taken_names.contains(&name) {
            d.warn(
                "NameTaken",
                format!("the request {name} exists and is not this group's, so the VM {vm} waits"),
            );
            continue;
        }
        if view.vanished.contains(&name) && !d.has_waited(d.settings.grace) {
            let grace = text::duration(d.settings.grace);
            let message = format!(
                "the request {name} is missing, and is made again if it stays so for {grace}"
            );
            d.note("ChildMissing", message);
            continue;
        }
        let child = json!({
            "metadata": {"labels": labels, "ownerReferences": [reference(view)]},
            "spec": {
                "source": {"kind": "VirtualMachine", "name": vm},
                "target": {
                    "location": {"kind": "ContentLibrary", "name": d.status.target},
                    "item": {"name": format!("{}-{vm}", meta.name)},
                },
            },
        });
        let (name, message) =
            (Name::new(&meta.namespace, &name), format!("a request for the VM {vm}"));
        let create = Step::create(&view.requests, &name, child, "ChildCreated", message);
        d.plan.step(
            create.given(Fact::unchanged(d.target())).event(d.target()).if_refused(PRIVILEGED),
        );
    }
}

/// A user who lets a restored group run lets its restored children run. VM Operator's webhook does
/// not allow users to annotate those themselves.
fn let_children_run(d: &mut Draft, view: &GroupView) {
    if !origin::is_restored(d.meta) {
        return;
    }
    let children = children(view);
    let open = d.status.images.iter().filter(|image| !is_done(image));
    for meta in open.filter_map(|image| Some(&children.get(&image.source)?.metadata)) {
        if origin::is_held(meta) && !meta.is_deleting() && !meta.is_ignored() {
            let patch = Patch::new().annotate(meta, origin::PUBLISH_AGAIN, &meta.uid);
            let message = format!("let it run, as its group {} may publish again", d.meta.name);
            let step = Step::patch(&Target::new(&view.requests, meta), patch, "Resumed", message);
            d.plan.step(step.given(Fact::unchanged(d.target())).if_refused(PRIVILEGED));
        }
    }
}

/// Safety rule 10. The live fact keeps this from undoing a delete that orphans the children.
fn restore_references(d: &mut Draft, view: &GroupView) {
    let wanted = reference(view);
    for child in view.children.iter().map(|child| &child.request) {
        let meta = &child.metadata;
        let (patch, fault) = match child.groups().find(|(_, group)| group.uid == wanted.uid) {
            _ if meta.is_deleting() || meta.is_ignored() => continue,
            None => {
                let is_free =
                    meta.owner_references.iter().all(|owner| owner.controller != Some(true));
                let added = OwnerRef { controller: Some(is_free), ..wanted.clone() };
                (Patch::new().add_owner(meta, &added), "was gone")
            }
            Some((index, old)) if view.dead_versions.iter().any(|dead| dead == old.version()) => (
                Patch::new().retarget_owner(meta, index, &wanted),
                "named a version that is not served",
            ),
            Some((_, old)) => {
                if old.api_version != wanted.api_version {
                    d.plan.wake_in(VERSION_POLL);
                }
                continue;
            }
        };
        let message = format!("its reference to the group {} {fault}", wanted.name);
        let step =
            Step::patch(&Target::new(&view.requests, meta), patch, "ReferenceRestored", message);
        d.plan.step(step.given(Fact::unchanged(d.target())).if_refused(PRIVILEGED));
    }
}

/// Deleting a group deletes its children, so one that is to be ignored keeps the group as well.
fn expire(d: &mut Draft, view: &GroupView, now: Timestamp) {
    let ttl = view.group.spec.ttl_seconds_after_finished;
    let ignored =
        view.children.iter().map(|child| &child.request.metadata).find(|m| m.is_ignored());
    if let Some(child) = ignored.filter(|_| ttl.is_some()) {
        return d.note(
            "ChildIgnored",
            format!("kept, as its request {} is annotated kinship.dev/ignore", child.name),
        );
    }
    let children = Query::all(&view.requests, &d.meta.namespace).metadata();
    // A restored child's label has the UID that the group had before the restore.
    let labelled = view.children.iter().filter_map(|it| it.request.metadata.labels.get(MANAGED_BY));
    let uids: BTreeSet<_> = labelled.chain([&*d.meta.uid]).collect();
    let children = children.labels(format!("{MANAGED_BY} in ({})", Vec::from_iter(uids).join(",")));
    let unignored =
        Fact::test(children, "has none that is to be ignored", |children: &[Partial]| {
            !children.iter().any(|child| child.metadata.is_ignored())
        });
    ttl::plan(d, ttl, d.status.completed_at(), now, [unignored]);
}

fn reference(view: &GroupView) -> OwnerRef {
    let plain = OwnerRef::to(&view.subject.target.resource, &view.group.metadata);
    OwnerRef { controller: Some(true), block_owner_deletion: Some(true), ..plain }
}

fn is_rivalled(d: &mut Draft) -> bool {
    let Some(rival) = &d.subject.rival else { return false };
    d.warn("VMOperatorPublishing", format!("{}: {}", RequestStatus::RIVALLED, heal::advice(rival)));
    true
}
