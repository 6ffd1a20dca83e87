//! The warnings of `plan` about what `clusterctl move` would leave behind, once the plan is done.

use std::collections::{HashMap, HashSet};

use api_types::{OwnerRef, Target};
use common::{Note, Plan};
use jiff::Timestamp;
use ownership::clusterctl::{self, Object};

use super::{Settings, for_machine};
use crate::{api::Host, snapshot::Move};

pub fn plan(
    Move { objects, is_exact, families }: &Move,
    settings: &Settings,
    now: Timestamp,
) -> Plan {
    // A host that is about to get its reference, or has a warning that it will not, needs no other.
    let mut links = HashMap::new();
    for family in families {
        let Some((machine, of)) = family.machine.as_ref().zip(family.machine_type.as_ref()) else {
            continue;
        };
        let plan = for_machine(family, settings, now);
        for host in family.hosts.iter().map(|member| &member.host) {
            let target = Target::new(&family.host_type, &host.metadata);
            if plan
                .steps
                .iter()
                .any(|step| step.target == target && ["Link", "Refresh"].contains(&step.reason))
                || plan.notes.iter().any(|note| note.warning && note.subject == target.to_string())
            {
                links.insert(&host.metadata.uid, (&family.id, OwnerRef::to(of, &machine.metadata)));
            }
        }
    }
    let mut objects = objects.clone();
    for meta in objects.iter_mut().map(|object| &mut object.seen.meta) {
        if let Some((id, reference)) = links.get(&meta.uid) {
            let others = meta.owner_references.iter().filter(|it| !id.is_named_by(it));
            meta.owner_references = others.chain([reference]).cloned().collect();
        }
    }

    let hosts = Host::kind();
    let hosts = || objects.iter().filter(|object| object.is(&hosts.group, &hosts.kind));
    let uids: HashSet<_> = hosts().map(|host| &host.seen.meta.uid).collect();
    let secrets: HashSet<_> = hosts().map(|Object { spec, .. }| &spec.credentials).collect();
    let verb = if *is_exact { "would" } else { "would likely" };
    let mut plan = Plan::new();
    for (object, finding) in clusterctl::left_behind(&objects) {
        if uids.contains(&object.meta.uid)
            || object.resource.is_secret() && secrets.contains(&object.meta.name)
        {
            let message = format!(
                "clusterctl move {verb} leave it behind: {}; {}",
                wording::findings::message(&finding),
                wording::findings::remedy(finding.remedy)
            );
            plan.note(Note::warning(object, "LeftBehind", message));
        }
    }
    plan
}
