//! The rules for a torn status. It is healed from what the cluster holds, or not at all.

use std::collections::BTreeSet;

use common::{Name, text};

use super::draft::{Draft, Writable};
use crate::{
    api::{GroupStatus, MemberImage, Phase, Request, RequestStatus},
    settings::Role,
    snapshot::{Child, GroupView, Namesake, RequestView},
};

pub fn request(d: &mut Draft<RequestStatus>, view: &RequestView) {
    if !is_due(d, view.request.spec.ttl_seconds_after_finished) {
        return;
    }
    match image_name(&view.request, &view.namesakes) {
        Ok(image) => {
            d.complete(image, d.said_complete_at());
            d.announce("Healed", format!("repaired the half-written status; the image is {image}"));
        }
        Err(why) => give_up(d, &why),
    }
}

pub fn group(d: &mut Draft<GroupStatus>, view: &GroupView) {
    if !is_due(d, view.group.spec.ttl_seconds_after_finished) {
        return;
    }
    let images = view.group.members().into_iter().map(|vm| member_image(view, vm));
    match images.collect::<Result<Vec<_>, _>>() {
        Ok(images) if images.is_empty() => give_up(d, "the group names no VM"),
        Ok(images) => {
            d.status.images = images;
            d.complete(d.said_complete_at());
            d.announce("Healed", "repaired the half-written status from the group's requests");
        }
        Err(why) => give_up(d, &why),
    }
}

/// VM Operator may be between its two patches. But with a TTL, its next pass deletes the object.
fn is_due<S: Writable>(d: &mut Draft<S>, ttl: Option<i64>) -> bool {
    let grace = d.settings.grace;
    let is_due = d.subject.role == Role::Publisher || ttl.is_some() || d.has_waited(grace);
    if !is_due {
        let grace = text::duration(grace);
        d.note(
            "Torn",
            format!("the status is half-written, and is repaired if it stays so for {grace}"),
        );
    }
    is_due
}

/// The image that a request has recorded, or else the only one that can be its own. Its item may
/// have been deleted since, and the name used again.
pub fn image_name<'a>(request: &'a Request, namesakes: &'a [Namesake]) -> Result<&'a str, String> {
    let (status, target) = (request.status(), request.destination());
    if !status.image_name.is_empty() {
        return Ok(&status.image_name);
    }
    let item = format!("the item {} of the library {}", target.item.name, target.location.name);
    let objection = |Namesake { name, made, named_by }: &Namesake| match (
        made.zip(status.had_image_at()),
        named_by,
    ) {
        (_, Some(other)) => Some(format!("the image {name} belongs to the request {other}")),
        (Some((made, by)), _) if made.as_second() > by.as_second() => Some(format!(
            "the image {name} was made at {made}, after this request had its own at {by}"
        )),
        _ => None,
    };
    let own = namesakes.iter().filter(|image| objection(image).is_none());
    match (&*Vec::from_iter(own.map(|image| &*image.name)), namesakes.iter().find_map(objection)) {
        ([image], _) => Ok(image),
        ([], Some(objection)) => {
            Err(format!("the name of {item} has been used again: {objection}"))
        }
        ([], None) => Err(format!("no image was found for {item}")),
        (several, _) => {
            Err(format!("several images were found for {item}: {}", several.join(", ")))
        }
    }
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

fn give_up<S: Writable>(d: &mut Draft<S>, why: &str) {
    d.warn("CannotHeal", format!("the status is half-written, and cannot be repaired: {why}"));
}

/// What else a companion does: nothing, but for giving up a finalizer from an earlier role.
pub fn stand_back<S: Writable>(d: &mut Draft<S>, phase: Phase) {
    d.let_go("VM Operator publishes it");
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
