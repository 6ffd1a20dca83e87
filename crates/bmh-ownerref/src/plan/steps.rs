//! The four writes (hold, link, unlink, let go), each with the facts that it reads live first.

use std::collections::BTreeSet;

use api_types::{OwnerRef, Query, Target};
use common::{Fact, Note, Patch, Plan, Scope, Step};

use super::{any, nothing};
use crate::{
    api::{Cluster, HELD_FOR, Host, Machine, is_ours},
    snapshot::{ClusterState, Family, Member},
};

/// Builds the plan of one family. A write that would change nothing is left out.
pub struct Steps<'a> {
    pub plan: Plan,
    family: &'a Family,
    scope: &'a Scope,
    machine: Option<(&'a Machine, Target)>,
}

impl<'a> Steps<'a> {
    pub fn new(family: &'a Family, scope: &'a Scope) -> Self {
        let machine = family.machine.as_deref().zip(family.machine_type.as_ref());
        let machine = machine.map(|(machine, of)| (machine, Target::new(of, &machine.metadata)));
        Self { plan: Plan::new(), family, scope, machine }
    }

    /// Adds a note, with an Event on the machine.
    pub fn tell(&mut self, note: Note) {
        self.plan.note(Note { event: self.machine.as_ref().map(|(_, on)| on.clone()), ..note });
    }

    /// Puts our finalizer on the machine, and records the hosts that it is for.
    pub fn hold(&mut self, hosts: &[&Host]) {
        let Some((machine, target)) = &self.machine else { return };
        let (meta, names) = (&machine.metadata, hosts.iter().map(|host| &*host.metadata.name));
        // No name is dropped: that a host has lost its reference is only the cache's word.
        let recorded = Vec::from_iter(BTreeSet::from_iter(machine.held_for().chain(names)));
        let recorded = recorded.join(",");
        let patch = self.scope.hold(meta).then(Patch::new().annotate(meta, HELD_FOR, &recorded));
        let message = format!("add the finalizer, as it owns the host {recorded}");
        self.plan.step(Step::patch(target, patch, "Hold", message).given_all(self.not_paused()));
    }

    /// Marks a finalizer that stays as this release's, unless another step writes to the machine.
    pub fn mark(&mut self) {
        let Some((machine, target)) = &self.machine else { return };
        if self.plan.steps.iter().all(|step| step.target != *target) {
            let patch = self.scope.mark(&machine.metadata);
            self.plan.step(Step::patch(target, patch, "Mark", "record which release holds it"));
        }
    }

    /// Leaves the host with one reference to the machine, which resolves.
    pub fn link(&mut self, host: &Host) {
        let (Some((machine, target)), id) = (&self.machine, &self.family.id) else { return };
        let (meta, crd) = (&host.metadata, self.family.machine_crd.as_deref());
        let mut wanted = OwnerRef::to(&target.resource, &machine.metadata);
        let mut versions = crd.iter().flat_map(|crd| &crd.spec.versions);
        if let Some(current) = versions.find(|version| version.storage && version.served) {
            wanted.api_version = format!("{}/{}", id.consumer.group, current.name);
        }

        let owners = meta.owner_references.iter().enumerate();
        let best = owners
            .filter(|(_, owner)| id.is_named_by(owner))
            .max_by_key(|(_, owner)| (!is_ours(owner), owner.uid == wanted.uid));
        let (patch, reason, message) = match best {
            None => {
                (Patch::new().add_owner(meta, &wanted), "Link", "add a reference to its consumer")
            }
            Some((index, kept)) => {
                if crd.is_none_or(|crd| crd.serves(kept.version())) {
                    wanted.api_version.clone_from(&kept.api_version);
                }
                let extra = |owner: &OwnerRef| id.is_named_by(owner) && !std::ptr::eq(owner, kept);
                let patch = Patch::new().retarget_owner(meta, index, &wanted);
                (patch.remove_owners(meta, extra), "Refresh", "refresh its reference to")
            }
        };
        if !patch.is_empty() {
            let step = Step::patch(&self.target(host), patch, reason, format!("{message} {id}"));
            let step = step.given(Fact::unchanged(target)).given_all(self.not_paused());
            self.plan.step(step.given_all(self.family.guard.facts()));
        }
    }

    /// Takes those of the host's references to the machine off that `pick` accepts.
    pub fn unlink(
        &mut self,
        member: &Member,
        pick: impl Fn(&OwnerRef) -> bool,
        reason: &'static str,
        why: &str,
    ) {
        self.plan.steps.extend(self.removal(member, pick, reason, why));
    }

    /// As [`Steps::unlink`], for references to earlier machines of the same name.
    pub fn unlink_stale(&mut self, member: &Member, pick: fn(&OwnerRef) -> bool) {
        let Some((machine, _)) = self.machine else { return };
        let stale = |owner: &OwnerRef| owner.uid != machine.metadata.uid && pick(owner);
        self.unlink(member, stale, "MachineGone", "the machine with that UID is gone");
    }

    /// As [`Steps::unlink`], because the guard is missing.
    pub fn unlink_unguarded(&mut self, member: &Member, pick: impl Fn(&OwnerRef) -> bool) {
        let step = self.removal(
            member,
            pick,
            "GuardMissing",
            "no admission policy stops the garbage collector from deleting the host",
        );
        self.plan.steps.extend(step.map(|step| step.given_all(self.family.guard.facts())));
    }

    /// Takes the references that `pick` accepts off every host, and then our finalizer.
    pub fn disown(&mut self, pick: fn(&OwnerRef) -> bool, reason: &'static str, why: &str) {
        self.family.hosts.iter().for_each(|member| self.unlink(member, pick, reason, why));
        self.let_go(pick, nothing, reason, why);
    }

    /// Takes our finalizer off, if no host has a reference that `pick` accepts, or is `awaited`.
    pub fn let_go(
        &mut self,
        pick: fn(&OwnerRef) -> bool,
        awaited: impl Fn(&Host) -> bool + Clone + Send + Sync + 'static,
        reason: &'static str,
        why: &str,
    ) {
        self.plan.steps.extend(self.release(pick, awaited, reason, why));
    }

    /// Lets the machine go although its host is still provisioned, with a Warning.
    pub fn give_up(&mut self, why: &str) {
        let step = self.release(any, nothing, "HoldExpired", why);
        self.plan.steps.extend(step.map(|step| {
            let on = step.target.clone();
            step.warning_event(&on)
        }));
    }

    fn removal(
        &self,
        member: &Member,
        pick: impl Fn(&OwnerRef) -> bool,
        reason: &'static str,
        why: &str,
    ) -> Option<Step> {
        let (Member { host, dead, .. }, Family { id, machine_type, .. }) = (member, self.family);
        host.references(id).find(|owner| pick(owner))?;
        // A live owner, or one that does not resolve, may be all that keeps the collector from
        // acting on a dead one. So the dead ones come off in the same write.
        let patch = Patch::new().remove_owners(&host.metadata, |owner| {
            id.is_named_by(owner) && pick(owner) || dead.iter().any(|(dead, _)| dead == owner)
        });
        let mut message = format!("remove its owner reference to {id}: {why}");
        for (owner, _) in dead {
            message +=
                &format!("; also the one to {} {}, which is deleted", owner.kind, owner.name);
        }
        let machine = match &self.machine {
            // Its provider is busy with it, so it would seldom be found unchanged.
            Some((machine, target)) if machine.metadata.is_deleting() => {
                let picked = host.references(id).filter(|owner| pick(owner));
                picked.map(|owner| is_dead(target.query(), &owner.uid)).collect()
            }
            Some((_, target)) => vec![Fact::unchanged(target)],
            None => {
                let absent = |of| Fact::absent(Query::one(of, id.name.namespace(), id.name.name()));
                Vec::from_iter(
                    self.family.no_machines.clone().or(machine_type.as_ref().map(absent)),
                )
            }
        };
        let others = dead.iter().map(|(owner, query)| is_dead(query.clone(), &owner.uid));
        Some(
            Step::patch(&self.target(host), patch, reason, message)
                .given_all(machine)
                .given_all(others),
        )
    }

    fn release(
        &self,
        pick: fn(&OwnerRef) -> bool,
        awaited: impl Fn(&Host) -> bool + Clone + Send + Sync + 'static,
        reason: &'static str,
        why: &str,
    ) -> Option<Step> {
        let ((machine, target), Family { id, hosts, host_type, .. }) =
            (self.machine.as_ref()?, self.family);
        let meta = &machine.metadata;
        let patch = self.scope.let_go(meta).then(Patch::new().unannotate(meta, HELD_FOR));
        if patch.is_empty() {
            return None;
        }
        let known =
            machine.held_for().chain(hosts.iter().map(|member| &*member.host.metadata.name));
        let one = |name| Query::one(host_type, &meta.namespace, name);
        let mut queries: Vec<_> = BTreeSet::from_iter(known).into_iter().map(one).collect();
        if machine.held_for().next().is_none() {
            // Somebody has taken the record off, so any host could have a reference.
            queries.push(Query::all(host_type, &meta.namespace).metadata());
        }
        let is_free = |query| {
            let (id, awaited) = (id.clone(), awaited.clone());
            Fact::none(query, format!("does not need {id}"), move |item| {
                let host: Host = item.parse()?;
                Ok(host.references(&id).any(pick) || awaited(&host))
            })
        };
        let step = Step::patch(target, patch, reason, format!("remove the finalizer: {why}"));
        Some(match &self.family.no_hosts {
            Some(no_hosts) => step.given(no_hosts.clone()),
            None => step.given_all(queries.into_iter().map(is_free)),
        })
    }

    fn not_paused(&self) -> Option<Fact> {
        let ClusterState::Running(query) = &self.family.cluster else { return None };
        Some(Fact::test(query.clone(), "is not paused", |found: &[Cluster]| {
            !found.iter().any(Cluster::is_paused)
        }))
    }

    fn target(&self, host: &Host) -> Target {
        Target::new(&self.family.host_type, &host.metadata)
    }
}

fn is_dead(query: Query, uid: &str) -> Fact {
    let (claim, uid) = (format!("with UID {uid} is gone or being deleted"), uid.to_owned());
    Fact::test(query.metadata(), claim, move |found: &[Machine]| {
        !found.iter().any(|machine| machine.lives_as(&uid))
    })
}
