//! What would mend a reference. `check`, `why`, `preflight` and `fix` all give this advice, and a
//! command is named only if it would do something for this very object.

use crate::{
    catalog::Verdict,
    repair::{Hold, Options, Repair, Repairs, owners_have_let_go, works},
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
    LabelHost,
    // These let `clusterctl move` start.
    RemoveBlockMove,
    Unpause,
    /// Unpausing would let deletes go on that the pause has held back.
    SettleDeletes,
    // These prepare the target cluster of a move.
    InstallCrd,
    CopyCrdLabels,
    ChooseOneCopy,
    InstallGuard,
    InstallController,
    /// Install a controller of Kinship again, or run its `uninstall`.
    InstallOrUninstall,
    ReleaseHost,
}

/// The remedy for each of an object's references. `is_guarded` says that a policy protects its
/// resource, so that `--collect` leaves it.
pub fn of(child: &Seen, links: &[Link], is_guarded: bool) -> Vec<Remedy> {
    let fix = Repairs::of(child, links, Options::default());
    let relink = Repairs::of(child, links, Options { relink: true, ..Options::default() });
    let is_collected =
        |accepts_unserved| !is_guarded && owners_have_let_go(links, accepts_unserved);
    let (is_stalled, has_leaked) = (is_collected(false), is_collected(true));
    let endangered_by_relink = match relink.hold {
        Some(Hold::Endangers(other)) => Some(&other.owner),
        _ => None,
    };

    let remedy = |(index, link): (usize, &Link)| {
        let is_applied = link.writer.as_ref().is_some_and(|writer| writer.applies);
        let remedy = match &link.owner {
            Owner::There(_) if matches!(fix.each[index], Repair::Applied(_)) => {
                Remedy::ChangeApplier
            }
            _ if fix.rewrites(index) => match (fix.hold_of(index, link), endangered_by_relink) {
                (Some(Hold::Endangers(_)), Some(Owner::Unknown(_))) => Remedy::ReadTheOther,
                (Some(Hold::Endangers(_)), Some(_)) => Remedy::MendTheOther,
                (Some(Hold::Endangers(_)), None) => Remedy::RelinkTheOther,
                (Some(Hold::Empties), _) => Remedy::RemoveOrDelete,
                (None, _) if is_applied => Remedy::FixAndChangeApplier,
                (None, _) => Remedy::Fix,
            },
            Owner::Namesake(_) if !relink.rewrites(index) => Remedy::RemoveBesideNamesake,
            Owner::Namesake(_) if !works(link) && endangered_by_relink.is_some() => {
                Remedy::MendTheOther
            }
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
