//! The rules. They keep one order: a machine's finalizer goes on before a host's reference to it,
//! and comes off after. How each write is made, and what it reads live first, is in `steps`.

mod held_deletes;
mod moves;
#[cfg(test)]
mod properties;
mod steps;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod world;

use std::time::Duration;

use api_types::{Crd, OwnerRef, Partial, Target, text::duration};
use common::{InScope, Note, Plan, Scope};
use jiff::Timestamp;

use self::steps::Steps;
use crate::{
    api::{CLUSTERCTL, HOST_CRD, Host, MOVE_LABELS, Machine, is_ours},
    guard::Guard,
    snapshot::{ClusterState, Family, Snapshot},
};

/// Deprovisioning takes minutes. A machine that has waited this long needs a person.
const LONG_HOLD: Duration = Duration::from_secs(3600);

#[derive(Debug, Clone)]
pub struct Settings {
    pub scope: Scope,
    pub max_hold: Duration,
    /// False under `--no-references`.
    pub references: bool,
    pub uninstall: bool,
}

pub fn plan(snapshot: &Snapshot, settings: &Settings, now: Timestamp) -> Plan {
    match snapshot {
        Snapshot::Machine(family) => for_machine(family, settings, now),
        Snapshot::Setup { guard, host_crd } if !settings.uninstall => {
            for_setup(guard, host_crd.as_deref(), settings)
        }
        Snapshot::OtherOwners(host, host_type) => held_deletes::of_other_owners(host, host_type),
        Snapshot::Move(found) => moves::plan(found, settings, now),
        Snapshot::Setup { .. } | Snapshot::Nothing => Plan::new(),
    }
}

/// The first row that fits the machine decides.
fn for_machine(family: &Family, settings: &Settings, now: Timestamp) -> Plan {
    let mut steps = Steps::new(family, &settings.scope);
    let Some(machine) = family.machine.as_deref() else {
        gone(&mut steps, family);
        return steps.plan;
    };
    let meta = &machine.metadata;
    let holding = meta.is_deleting() && settings.scope.holds(meta);
    let standing = match settings.uninstall {
        true => settings.scope.standing_in_uninstall(meta),
        false => settings.scope.standing(meta),
    };
    match standing {
        InScope::OtherRelease => {
            steps.plan.notes.extend(settings.scope.left_to_another(&family.id, meta));
        }
        // The finalizer goes on before any reference of ours, so these are somebody else's.
        InScope::No if !machine.was_held(&settings.scope) => {
            for member in &family.hosts {
                steps.unlink_stale(member, is_ours);
            }
            held_deletes::of_machine_out_of_scope(&mut steps, family, machine);
        }
        // Letting it go with CAPM3's reference still on would hand the host to the collector.
        InScope::No if holding => steps.disown(any, "OutOfScope", "it is out of scope"),
        InScope::No => steps.disown(is_ours, "OutOfScope", "it is out of scope"),
        InScope::Yes if settings.uninstall => uninstalling(&mut steps, family, machine),
        InScope::Yes if meta.is_deleting() => deleting(&mut steps, family, machine, settings, now),
        InScope::Yes => living(&mut steps, family, machine, settings),
    }
    if standing == InScope::Yes && !machine.is_moving() {
        steps.mark();
    }
    steps.plan
}

/// No host keeps a reference to a machine that is gone, whoever set it.
fn gone(steps: &mut Steps, family: &Family) {
    for member in &family.hosts {
        steps.unlink(member, any, "MachineGone", "it is gone");
        steps.plan.notes.extend(in_another_namespace(family, &member.host));
    }
}

/// Every reference to the machine comes off, because CAPM3 1.14 never removes those that earlier
/// versions set. CAPM3 up to 1.13 puts its own back at once, and removes it when the machine is
/// deleted, so a reference that has come back stays.
fn uninstalling(steps: &mut Steps, family: &Family, machine: &Machine) {
    let (id, mut awaited): (_, fn(&OwnerRef) -> bool) = (&family.id, any);
    for member in &family.hosts {
        let host = &*member.host;
        let is_current = |owner: &OwnerRef| machine.lives_as(&owner.uid);
        if !(member.is_kept_by_provider
            && host.is_consumed_by(id)
            && host.references(id).all(is_current))
        {
            steps.unlink(member, any, "Uninstall", "uninstalling");
            continue;
        }
        steps.unlink(member, is_ours, "Uninstall", "uninstalling");
        awaited = is_ours;
        let message = format!(
            "its provider has put its own reference to {id} back; keep the guard, or a foreground delete of the machine deletes this host"
        );
        let on = Target::new(&family.host_type, &host.metadata);
        steps.plan.note(Note::warning(on, "ProviderOwns", message));
    }
    steps.let_go(awaited, nothing, "Uninstall", "uninstalling");
}

/// A deleted machine loses its references at once, and is held while a host is still provisioned.
fn deleting(
    steps: &mut Steps,
    family: &Family,
    machine: &Machine,
    settings: &Settings,
    now: Timestamp,
) {
    for member in &family.hosts {
        steps.unlink(member, any, "MachineDeleted", "it is being deleted");
    }
    let (meta, id) = (&machine.metadata, family.id.clone());
    if !settings.scope.holds(meta) {
        return;
    }
    let in_use = move |host: &Host| host.may_be_consumed_by(&id) && !host.is_deprovisioned();
    let awaited: Vec<_> = family.hosts.iter().map(|m| &*m.host).filter(|h| in_use(h)).collect();
    let abandoned = !meta.has_finalizer(&family.id.consumer.provider_finalizer());

    if machine.is_moving() {
        steps.let_go(any, nothing, "Moving", "clusterctl is moving it");
    } else if awaited.is_empty() {
        steps.let_go(
            any,
            in_use,
            "HostDone",
            "its host is deprovisioned, gone or no longer its own",
        );
    } else if abandoned && family.abandoned_for >= settings.max_hold {
        let why = format!(
            "after {}, {}, and nothing is deprovisioning it; its consumerRef is still set",
            duration(settings.max_hold),
            awaited.iter().map(|host| state_of(host)).collect::<Vec<_>>().join(" and "),
        );
        steps.give_up(&why);
    } else {
        for host in awaited {
            let message = format!("waiting until its host is deprovisioned: {}", state_of(host));
            steps.tell(Note::info(&family.id, "WaitingForHost", message));
        }
        if abandoned {
            steps.plan.wake_in(settings.max_hold - family.abandoned_for);
        }
        let waited = meta.deletion_timestamp.map(|since| now.duration_since(since).try_into());
        match LONG_HOLD.checked_sub(waited.and_then(Result::ok).unwrap_or_default()) {
            Some(left) if !left.is_zero() => steps.plan.wake_in(left),
            _ => {
                let message = format!("has waited for its host for over {}", duration(LONG_HOLD));
                steps.tell(Note::warning(&family.id, "HeldLong", message));
            }
        }
    }
}

/// A live machine owns the hosts that it consumes, and no others, and is held while it owns any.
fn living(steps: &mut Steps, family: &Family, machine: &Machine, settings: &Settings) {
    let (id, uid) = (&family.id, &machine.metadata.uid);
    let paused = why_paused(family, machine);
    let may_add = settings.references && paused.is_none();
    let unguarded = matches!(family.guard, Guard::Missing { .. });
    let (mut to_link, mut owned) = (Vec::new(), Vec::new());

    // Removals come first: they protect a host, so no refused addition may stand in their way.
    for member in &family.hosts {
        let host = &*member.host;
        if !host.may_be_consumed_by(id) {
            steps.unlink(member, any, "HostReleased", "the host's consumerRef does not name it");
            steps.plan.notes.extend(in_another_namespace(family, host));
            continue;
        }
        let is_wanted = host.is_consumed_by(id) && !host.is_leaving();
        if may_add && family.guard.allows_references() && is_wanted {
            to_link.push(host);
            owned.push(host);
            continue;
        }
        let stale = |owner: &OwnerRef| owner.uid != *uid;
        let unsafe_to_keep = |owner: &OwnerRef| stale(owner) || unguarded && is_ours(owner);
        if unguarded {
            steps.unlink_unguarded(member, unsafe_to_keep);
        } else {
            steps.unlink_stale(member, any);
        }
        let has_one = !host.references(id).all(unsafe_to_keep);
        owned.extend(has_one.then_some(host));
        if settings.references && is_wanted {
            explain(steps, family, host, has_one, paused.as_deref());
        }
    }

    if may_add && !owned.is_empty() {
        steps.hold(&owned);
        to_link.into_iter().for_each(|host| steps.link(host));
    }
    // A move creates the machine, paused, before its host: the finalizer waits for it.
    if owned.is_empty() && paused.is_none() {
        steps.let_go(any, nothing, "NoHost", "no host has a reference to it");
    }
}

/// Why nothing may be added to the machine or its hosts now.
fn why_paused(family: &Family, machine: &Machine) -> Option<String> {
    match &family.cluster {
        _ if machine.is_moving() => Some("clusterctl is moving the machine".into()),
        _ if machine.is_paused() => Some("the machine is paused".into()),
        ClusterState::Paused => Some("its Cluster is paused".into()),
        ClusterState::Unknown(why) => Some(format!("its Cluster may be paused: {why}")),
        ClusterState::None | ClusterState::Running(_) => None,
    }
}

/// Says why a consumed host is not looked after as usual.
fn explain(steps: &mut Steps, family: &Family, host: &Host, has_one: bool, paused: Option<&str>) {
    let (id, on) = (&family.id, Target::new(&family.host_type, &host.metadata));
    let lacks = |why: &str| format!("gets no reference to {id}, and will not move with it: {why}");
    match (&family.guard, paused) {
        (Guard::Missing { why, .. }, _) => {
            let message = match has_one {
                true => format!("a foreground delete of {id} would delete this host: {why}"),
                false => lacks(why),
            };
            steps.plan.note(Note::warning(&on, "GuardMissing", message).event(&on));
        }
        (Guard::Loading(left), _) => steps.plan.wake_in(*left),
        _ if has_one => {}
        (Guard::Unknown(why), _) => {
            let message = lacks(&format!("cannot read the policy that protects hosts: {why}"));
            steps.plan.note(Note::warning(&on, "GuardUnknown", message).event(&on));
        }
        (_, Some(why)) => {
            let message = format!("gets no reference to {id} while {why}");
            steps.plan.note(Note::info(&on, "Paused", message));
        }
        (Guard::Effective { .. } | Guard::DryRun, None) => {}
    }
}

/// The collector takes an owner in another namespace for absent, so such a host can have none.
fn in_another_namespace(family: &Family, host: &Host) -> Option<Note> {
    let consumer = host.consumer_like(&family.id).filter(|_| !host.is_consumed_by(&family.id))?;
    let message =
        format!("gets no reference: its consumer is in the namespace {}", consumer.namespace);
    Some(Note::info(Target::new(&family.host_type, &host.metadata), "OtherNamespace", message))
}

/// Warns of what would keep every host from being safe, or from moving.
fn for_setup(guard: &Guard, host_crd: Option<&Partial>, settings: &Settings) -> Plan {
    let mut warnings = Vec::new();
    if let Guard::Missing { why, .. } = guard {
        warnings.push(("GuardMissing", format!("the garbage collector can delete hosts: {why}")));
    }
    if *guard == Guard::DryRun {
        let message = "the guard only warns; this plan is for when the chart's dryRun is off";
        warnings.push(("GuardDryRun", message.into()));
    }
    let lacks = |label: &&str| host_crd.is_some_and(|crd| !crd.metadata.labels.contains(label));
    if lacks(&CLUSTERCTL) {
        let message = format!("clusterctl will move no host: the CRD lacks the label {CLUSTERCTL}");
        warnings.push(("CrdNotLabelled", message));
    }
    if !settings.references && MOVE_LABELS.iter().all(lacks) {
        let labels = MOVE_LABELS.join(" or ");
        let message = format!("under --no-references, hosts move only if the CRD has {labels}");
        warnings.push(("CrdNotLabelled", message));
    }
    let event = host_crd.map(|crd| Target::new(&Crd::resource(), &crd.metadata));
    let note = |(reason, message)| Note {
        event: event.clone(),
        ..Note::warning(HOST_CRD, reason, message)
    };
    Plan { notes: warnings.into_iter().map(note).collect(), ..Plan::new() }
}

fn state_of(host: &Host) -> String {
    let state = host.status.provisioning.state.as_deref().unwrap_or("in an unknown state");
    format!("host {} is {state}", host.metadata.name)
}

fn any(_: &OwnerRef) -> bool {
    true
}

fn nothing(_: &Host) -> bool {
    false
}
