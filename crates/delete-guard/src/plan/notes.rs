//! What users are told of their objects, and of the policies.

use common::{Note, Plan};
use ownership::{
    operators::Doubt,
    protection::{Exemption, PROTECT},
};

use crate::snapshot::{Policies, Report, Snapshot};

/// A plan that has only the notes.
pub fn of(snapshot: &Snapshot) -> Plan {
    let mut plan = Plan::new();
    if snapshot.policies == Policies::Missing {
        let message = "a ValidatingAdmissionPolicy or a binding of this release is missing, so some or all deletes \
                       are admitted; install the chart again";
        plan.note(Note::warning("the policies", "PolicyMissing", message));
    }
    for (object, report) in &snapshot.reports {
        let note = match report {
            Report::Protected if snapshot.policies == Policies::Warn => Note::info(
                object,
                "WarnsOnly",
                "a delete that would take it gets a warning and goes ahead, as the guard's mode is warn",
            ),
            Report::Protected => Note::info(
                object,
                "Protected",
                "the API server refuses any delete that would take it",
            ),
            Report::Pending => Note::info(
                object,
                "Pending",
                "it is protected once the policies and its liens are in place",
            ),
            Report::NoPolicy => Note::warning(
                object,
                "NotProtected",
                "a delete may take it, as a policy or a binding of delete-guard is missing",
            ),
            Report::Exempt(exemption) => {
                let message =
                    format!("the label {PROTECT} protects nothing here: {}", why(*exemption));
                // Every protected object is marked so in a move, which is no fault.
                let warning = *exemption != Exemption::Moving;
                Note { warning, ..Note::info(object, "ProtectsNothing", message) }
            }
            Report::OutOfScope(resource) => Note::warning(
                object,
                "OwnerUnreadable",
                format!(
                    "one of the {resource} could take it along, and delete-guard does not read that type, so that delete \
                     is admitted; add {} to the chart's apiGroups",
                    if resource.group.is_empty() { "core" } else { &resource.group }
                ),
            ),
            Report::Unreadable(resource, error) => {
                plan.incomplete = true;
                let message = format!(
                    "one of the {resource} could take it along, and that type cannot be read ({}); the liens that it \
                     has stay, and it may lack some",
                    error.category
                );
                Note::warning(object, "OwnerUnreadable", message)
            }
            Report::Unforeseen(doubt) => {
                let cause = match doubt {
                    Doubt::UnknownVersion(version) => format!("its API version {version}"),
                    Doubt::UnknownValue(pointer) => format!("the value of its field {pointer}"),
                    _ => "all of it".into(),
                };
                let message = format!(
                    "its delete may take a protected object and is admitted, as Kinship does not know {cause}"
                );
                Note::warning(object, "Unforeseen", message)
            }
        };
        plan.note(note.event(object));
    }
    plan
}

fn why(exemption: Exemption) -> &'static str {
    match exemption {
        Exemption::Value => "its value must be true",
        Exemption::Type => {
            "deletes of pods, Endpoints, EndpointSlices and admission policies are always admitted"
        }
        Exemption::Terminating => "the object is being deleted already, and that cannot be undone",
        Exemption::Moving => "clusterctl has moved the object, and may delete it",
    }
}
