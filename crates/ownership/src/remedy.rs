//! What would mend a reference. `check`, `why`, `preflight` and `fix` all give this advice, and a
//! command is named only if it would do something for this very object.

use crate::{
    catalog::Verdict,
    collector::{Decision, Propagation, ReferenceClass, decide},
    side_effects,
    snapshot::{Link, Owner, Seen},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Remedy {
    None,
    Fix,
    /// `fix` mends it, but a server-side-apply manager would put it back.
    FixAndChangeApplier,
    ChangeApplier,
    Relink,
    /// `fix` waits for another of the object's references, which `--relink` mends.
    RelinkTheOther,
    /// `fix` waits for another of the object's references, which a person must mend.
    MendTheOther,
    /// `fix` waits, as another of the object's owners could not be read.
    ReadTheOther,
    /// `fix` waits, as the collector would then delete this Namespace or CRD.
    RemoveOrDelete,
    /// The object asks `fix` to leave it alone.
    Ignored,
    CorrectByHand,
    RemoveAcrossNamespaces,
    RemoveNamespaced,
    /// Its name is on an object that cannot be relinked to.
    RemoveBesideNamesake,
    /// The owner is gone, and nothing is to be deleted.
    Remove,
    RemoveBeforeInstall,
    CollectStalled,
    CollectAll,
    FixBeforeUpgrade,
    FixAfterUpgrade,
    UpgradeInSteps,
    RemoveDuplicates,
    BreakCycle,
    AskWhy,
    /// Remove the references to missing owners before a CRD is installed.
    RemoveBeforeInstalling,
    /// Migrate the stored objects of a version that a new CRD drops.
    MigrateStorage,
    /// Do not change an immutable field of a CRD.
    KeepCrdField,
    // These make `clusterctl move` take an object along, or make up for it.
    LabelCrd,
    CopyByHand,
    MoveOwner,
    SeparateSecret,
    Adopt,
    LinkHost,
}

/// The remedy for each of an object's references. `is_guarded` says that a policy protects its
/// resource, so that `--collect` leaves it.
pub fn of(child: &Seen, links: &[Link], is_guarded: bool) -> Vec<Remedy> {
    let has_keeper =
        links.iter().any(|link| link.owner_to_name(child).is_some_and(|it| !it.meta.is_deleting()));
    let fix_mends = |index: usize| {
        let link = &links[index];
        link.owner_to_name(child).is_some()
            || has_keeper && !link.verdict.resolves() && matches!(link.owner, Owner::Gone(_))
    };
    let relink_mends = |index: usize| fix_mends(index) || links[index].relinkable(links).is_some();
    let waits = |mends: &dyn Fn(usize) -> bool| {
        !child.meta.is_deleting() && side_effects::of_rewrite(links, mends).is_some()
    };
    let (fix_waits, relink_waits) = (waits(&fix_mends), waits(&relink_mends));
    let have_let_go = |class: fn(&Link) -> Option<ReferenceClass>| {
        let classes: Option<Vec<_>> = links.iter().map(class).collect();
        let decision = classes.map(|all| decide(all, Propagation::Background, false));
        !is_guarded && matches!(decision, Some(Decision::Delete(_)))
    };
    let (is_stalled, has_leaked) = (have_let_go(as_it_stands), have_let_go(once_served));

    let remedy = |(index, link): (usize, &Link)| {
        let is_applied = link.writer.as_ref().is_some_and(|writer| writer.applies);
        let is_broken = !link.verdict.resolves() || link.has_wrong_group();
        let remedy = match &link.owner {
            Owner::There(_) if !is_broken && link.verdict != Verdict::Behind => Remedy::None,
            Owner::There(_) if !is_broken && is_applied => Remedy::ChangeApplier,
            _ if fix_mends(index) && !link.verdict.resolves() && fix_waits => {
                match side_effects::of_rewrite(links, relink_mends).map(|other| &other.owner) {
                    Some(Owner::Unknown(_)) => Remedy::ReadTheOther,
                    Some(_) => Remedy::MendTheOther,
                    None => Remedy::RelinkTheOther,
                }
            }
            _ if fix_mends(index)
                && !link.verdict.resolves()
                && side_effects::empties(child, links, fix_mends) =>
            {
                Remedy::RemoveOrDelete
            }
            _ if fix_mends(index) && is_applied => Remedy::FixAndChangeApplier,
            _ if fix_mends(index) => Remedy::Fix,
            Owner::Namesake(_) if !relink_mends(index) => Remedy::RemoveBesideNamesake,
            Owner::Namesake(_) if is_broken && relink_waits => Remedy::MendTheOther,
            Owner::Namesake(_) => Remedy::Relink,
            Owner::Elsewhere(owner) if owner.can_own(child) => Remedy::CorrectByHand,
            Owner::Elsewhere(_) if child.resource.namespaced => Remedy::RemoveAcrossNamespaces,
            Owner::Elsewhere(_) | Owner::Namespaced => Remedy::RemoveNamespaced,
            Owner::Gone(_) | Owner::NoType if link.verdict == Verdict::NoType => {
                Remedy::RemoveBeforeInstall
            }
            Owner::Gone(_) if is_stalled => Remedy::CollectStalled,
            Owner::Gone(_) if has_leaked => Remedy::CollectAll,
            Owner::Gone(_) | Owner::NoType => Remedy::Remove,
            Owner::There(_) | Owner::Unasked | Owner::Unknown(_) => Remedy::None,
        };
        use Remedy::{
            CollectAll, CollectStalled, Fix, FixAndChangeApplier, Relink, RelinkTheOther,
        };
        match remedy {
            CollectStalled | CollectAll if child.meta.is_ignored() => Remedy::Remove,
            Fix | FixAndChangeApplier | Relink | RelinkTheOther if child.meta.is_ignored() => {
                Remedy::Ignored
            }
            remedy => remedy,
        }
    };
    links.iter().enumerate().map(remedy).collect()
}

/// As `--collect=stalled` sees a reference: `None` unless its owner is there or plainly gone.
fn as_it_stands(link: &Link) -> Option<ReferenceClass> {
    let is_plain =
        matches!(link.owner, Owner::Gone(_)) || link.found().is_some() && !link.has_wrong_group();
    ReferenceClass::of(link).filter(|_| is_plain)
}

/// As `--collect=all` sees it.
fn once_served(link: &Link) -> Option<ReferenceClass> {
    match (&link.owner, link.verdict) {
        (Owner::Gone(_), Verdict::Unserved) => Some(ReferenceClass::Dangling),
        _ => as_it_stands(link),
    }
}

/// What an upgrade leaves of the type that a reference names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Remains {
    /// The version that is current now.
    CurrentVersion,
    AnotherVersion,
    Nothing,
}

/// For a reference that resolves now, and will not after an upgrade.
pub fn before_upgrade(link: &Link, remains: Remains) -> Remedy {
    let is_applied = link.writer.as_ref().is_some_and(|writer| writer.applies);
    match (&link.owner, remains) {
        (_, Remains::Nothing) => Remedy::UpgradeInSteps,
        (Owner::Namesake(_) | Owner::Elsewhere(_), _) => Remedy::CorrectByHand,
        (Owner::Gone(_) | Owner::NoType, _) => Remedy::Remove,
        (Owner::Namespaced, _) => Remedy::RemoveNamespaced,
        _ if is_applied => Remedy::ChangeApplier,
        (_, Remains::CurrentVersion) if link.verdict == Verdict::Behind => Remedy::FixBeforeUpgrade,
        _ => Remedy::FixAfterUpgrade,
    }
}
