//! The warnings of `plan` about `clusterctl move`: the findings of `preflight --move`, once the plan
//! is done.

use std::collections::HashMap;

use api_types::{OwnerRef, Target};
use common::{Note, Plan};
use jiff::Timestamp;
use ownership::{clusterctl, findings::Code};
use wording::findings as words;

use super::{Settings, for_machine};
use crate::snapshot::Move;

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

    let verb = if *is_exact { "would" } else { "would likely" };
    let mut plan = Plan::new();
    for (object, finding) in clusterctl::forecast(&objects).findings {
        let code = finding.code();
        let mut message = format!(
            "clusterctl move {verb} {}: {}; {}",
            if code == Code::LeftBehind { "leave it behind" } else { "stop" },
            words::message(&finding),
            words::remedy(finding.remedy)
        );
        if finding.command(object).is_some() {
            message += "; `kubectl ownerrefs preflight --move` gives the command";
        }
        plan.note(Note::warning(object, words::reason(code), message));
    }
    plan
}
