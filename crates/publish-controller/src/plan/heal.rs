//! The rules for a torn status. It is healed from what the cluster holds, or not at all.

use std::collections::BTreeSet;

use api_types::{Name, text};
use common::{InScope, Mode};
use jiff::{SignedDuration, Timestamp};

use super::draft::{Draft, Writable};
use crate::{
    api::{GroupStatus, MemberImage, Phase, Request, RequestStatus},
    settings::Role,
    snapshot::{Child, GroupView, Namesake, RequestView},
};

/// How far vCenter's clock may be from the cluster's, in either direction.
const VCENTER_SKEW: SignedDuration = SignedDuration::from_mins(5);

/// How far the API server's clock may be ahead of VM Operator's.
const NODE_SKEW: SignedDuration = SignedDuration::from_secs(10);

pub fn request(d: &mut Draft<RequestStatus>, view: &RequestView) {
    let image = image_name(&view.request, &view.namesakes);
    if let Some(image) = when_due(d, view.request.spec.ttl_seconds_after_finished, image) {
        d.complete(image, d.said_complete_at());
        d.announce("Healed", format!("repaired the half-written status; the image is {image}"));
    }
}

pub fn group(d: &mut Draft<GroupStatus>, view: &GroupView) {
    let members = view.group.members();
    let images = match members.is_empty() {
        true => Err("the group names no VM".into()),
        false => members.into_iter().map(|vm| member_image(view, vm)).collect(),
    };
    if let Some(images) = when_due(d, view.group.spec.ttl_seconds_after_finished, images) {
        d.status.images = images;
        d.complete(d.said_complete_at());
        d.announce("Healed", "repaired the half-written status from the group's requests");
    }
}

/// Gives the repair if it is to be written now, and otherwise says why it is not.
///
/// VM Operator may be between its two patches. But with a TTL, its next pass deletes the object.
fn when_due<S: Writable, T>(
    d: &mut Draft<S>,
    ttl: Option<i64>,
    repair: Result<T, String>,
) -> Option<T> {
    let grace = d.settings.grace;
    let is_due = d.subject.role == Role::Publisher || ttl.is_some() || d.has_waited(grace);
    match repair {
        Ok(repair) if is_due => return Some(repair),
        Ok(_) => {
            let grace = text::duration(grace);
            let message =
                format!("the status is half-written, and is repaired if it stays so for {grace}");
            d.note("Torn", message);
        }
        Err(why) => {
            let message = format!("the status is half-written, and cannot be repaired: {why}");
            // `plan` looks only once, so it would never see the grace period end.
            match is_due || d.settings.mode == Mode::Plan {
                true => d.warn("CannotHeal", message),
                false => d.note("Torn", message),
            }
        }
    }
    None
}

/// The image that a request has recorded, or else the only one that can be its own. Its item may
/// have been deleted since, and the name used again.
pub fn image_name<'a>(request: &'a Request, namesakes: &'a [Namesake]) -> Result<&'a str, String> {
    let (status, target) = (request.status(), request.destination());
    if !status.image_name.is_empty() {
        return Ok(&status.image_name);
    }
    let item = format!("the item {} of the library {}", target.item.name, target.location.name);
    let objection = |image| objection(request, image);
    let own = namesakes.iter().filter(|image| objection(image).is_none());
    match (&*Vec::from_iter(own.map(|image| &*image.name)), namesakes.iter().find_map(objection)) {
        ([image], _) => Ok(image),
        ([], Some(objection)) => Err(format!("no image of {item} is this request's: {objection}")),
        ([], None) => Err(format!("no image was found for {item}")),
        (several, _) => {
            Err(format!("several images were found for {item}: {}", several.join(", ")))
        }
    }
}

/// Why an image cannot be the request's own, if it cannot.
fn objection(request: &Request, image: &Namesake) -> Option<String> {
    let Namesake { name, made, created, named_by } = image;
    if let Some(other) = named_by {
        return Some(format!("the image {name} belongs to the request {other}"));
    }
    let earliest = made.iter().chain(created).min();
    if let Some((made, began)) = earliest.zip(request.began_at())
        && began.duration_since(*made) > VCENTER_SKEW
    {
        return Some(format!(
            "the image {name} was made at {made}, before this request began at {began}"
        ));
    }
    let by = request.status().had_image_at()?;
    // The API keeps whole seconds.
    let after = |time: Timestamp| SignedDuration::from_secs(time.as_second() - by.as_second());
    let late = match *made {
        None => created.filter(|created| after(*created).is_positive()),
        Some(made) if after(made) > VCENTER_SKEW => Some(made),
        // Either vCenter's clock is ahead, or the name was soon used again. The cluster's clock
        // tells which, unless a restore has given the objects new creation times.
        Some(made) if after(made).is_positive() => {
            let is_original = request.metadata.creation_timestamp.is_some_and(|time| time <= by);
            created.filter(|created| is_original && after(*created) > NODE_SKEW)
        }
        Some(_) => None,
    }?;
    Some(format!("the image {name} was made at {late}, after this request had its own at {by}"))
}

fn member_image(view: &GroupView, vm: &str) -> Result<MemberImage, String> {
    let recorded = view.group.status().image(vm);
    if let Some(image) = recorded.filter(|image| !image.image_name.is_empty()) {
        return Ok(image.clone());
    }
    let mut answers = Vec::new();
    for Child { request, namesakes } in &view.children {
        if request.source().name == vm && matches!(request.phase(), Phase::Complete | Phase::Torn) {
            answers.push((request, image_name(request, namesakes)?));
        }
    }
    let names: BTreeSet<_> = answers.iter().map(|(_, image)| image).collect();
    match answers.first() {
        None => Err(format!("the VM {vm} has no finished request")),
        Some(_) if names.len() > 1 => {
            Err(format!("the VM {vm} has requests with different images"))
        }
        Some((request, image)) => {
            Ok(MemberImage { image_name: (*image).into(), ..super::group::mirror(request) })
        }
    }
}

/// What else a companion does: nothing, but for giving up a finalizer from an earlier role.
pub fn stand_back<S: Writable>(d: &mut Draft<S>, phase: Phase) {
    // Another release would put its finalizer back, unless the request is being deleted.
    if d.meta.is_deleting() || d.settings.scope.standing_in_uninstall(d.meta) == InScope::Yes {
        d.let_go("VM Operator publishes it");
    }
    if d.settings.standalone && !matches!(phase, Phase::Complete | Phase::Torn | Phase::Failed) {
        let message = "it carries VM Operator's finalizer, and is left to VM Operator";
        match &d.subject.rival {
            Some(rival) if *rival == d.meta.key() => {
                d.warn(
                    "VMOperatorPublishing",
                    format!("{message}; no more uploads start here: {}", advice(rival)),
                );
            }
            _ => d.note("LeftToVMOperator", format!("{message}; see --take-over")),
        }
    }
}

/// What to do when VM Operator turns out to be publishing.
pub fn advice(rival: &Name) -> String {
    format!(
        "VM Operator's finalizer appeared on {rival}. Run this controller without --vcenter-url, \
         or turn VM Operator's publish controllers off and restart it with --take-over"
    )
}
