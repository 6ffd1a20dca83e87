//! Tells of the deletes that the guard holds up. The garbage collector reports a refusal only in
//! its own log, and tries again for ever.

use std::sync::Arc;

use api_types::{Resource, Target};
use common::{Note, Plan};

use super::steps::Steps;
use crate::{
    api::{Host, Machine},
    snapshot::Family,
};

const FOREGROUND: &str = "foregroundDeletion";
/// Deleting the host would end the wait too, but it wipes the server.
const WAY_OUT: &str = "you remove that owner reference from the host";

/// The controller may not read owners of other kinds, so it says beforehand what will happen.
pub fn of_other_owners(host: &Host, host_type: &Arc<Resource>) -> Plan {
    let (on, owners) = (Target::new(host_type, &host.metadata), &host.metadata.owner_references);
    let names = |must_block: bool| {
        let picked = owners.iter().filter(|owner| owner.blocks() || !must_block);
        Vec::from_iter(picked.map(|owner| format!("{} {}", owner.kind, owner.name)))
    };
    let stays = format!(
        "the guard refuses the garbage collector's delete of this host, so it outlives {}",
        names(false).join(" and ")
    );
    let note = match names(true).join(" or ") {
        _ if host.is_leaving() => return Plan::new(),
        waiting if waiting.is_empty() => Note::info(&on, "GuardHolds", stays),
        waiting => {
            let message =
                format!("{stays}; a foreground delete of {waiting} waits until {WAY_OUT}");
            Note::warning(&on, "GuardHolds", message)
        }
    };
    note.event(&on).into()
}

/// No release takes CAPM3's reference to a machine off unless the machine is in its scope.
pub fn of_machine_out_of_scope(steps: &mut Steps, family: &Family, machine: &Machine) {
    let meta = &machine.metadata;
    if !family.guard.is_effective() || !meta.is_deleting() || !meta.has_finalizer(FOREGROUND) {
        return;
    }
    for host in family.hosts.iter().map(|member| &member.host).filter(|host| !host.is_leaving()) {
        if host.references(&family.id).any(|it| it.blocks() && it.uid == meta.uid) {
            let message = format!(
                "the guard refuses the garbage collector's delete of the host {}, \
                 so this foreground delete waits until {WAY_OUT}",
                host.metadata.name
            );
            steps.tell(Note::warning(&family.id, "GuardHolds", message));
        }
    }
}
