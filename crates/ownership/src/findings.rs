//! What is wrong with a reference or an object, and what follows from it.

mod commands;
pub mod controllers;
pub mod hosts;
pub mod target;

use std::{collections::HashSet, sync::Arc};

use api_types::OwnerRef;
use jiff::Timestamp;
use serde::Serialize;
use strum::{Display, VariantArray};

use crate::{
    catalog::Verdict,
    clusterctl::LeftBehind,
    crd_update::CrdChange,
    remedy::{self, Remedy},
    snapshot::{Link, Owner, Seen},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Level {
    Error,
    Warning,
}

/// The kind of a finding. It is displayed as `check` prints it, such as `stale-version`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Code {
    StaleVersion,
    UnservedVersion,
    WrongType,
    MissingOwner,
    UidMismatch,
    CrossNamespace,
    NamespacedOwner,
    Duplicate,
    Cycle,
    StuckOwner,
    StuckTerminating,
    DeletedOnInstall,
    LeftBehind,
    UpgradeRefused,
    MoveBlocked,
    TargetNotReady,
    MissingConsumer,
    UnguardedHost,
    NoController,
}

impl Code {
    pub fn level(self) -> Level {
        match self {
            Self::StaleVersion | Self::Duplicate | Self::Cycle | Self::StuckTerminating => {
                Level::Warning
            }
            _ => Level::Error,
        }
    }

    /// The codes that the migrator's audit can give. The others take more than objects' metadata.
    pub fn of_audits() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied().filter(|it| *it <= Self::StuckTerminating)
    }
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub fault: Fault,
    /// Where the finding is about the object as a whole, this names the object itself.
    pub reference: OwnerRef,
    pub consequence: Consequence,
    pub remedy: Remedy,
}

#[derive(Debug, Clone)]
pub enum Fault {
    /// The owner is of another API group than the reference names.
    WrongGroup(Arc<Seen>),
    /// The reference resolves, but not at this owner's current version.
    StaleVersion(Arc<Seen>),
    UnservedVersion(Arc<Seen>),
    NamespacedOwner,
    /// The owner is in this namespace. With `has_copy`, the dependent's has an object of that name.
    CrossNamespace {
        namespace: String,
        has_copy: bool,
    },
    /// The reference's UID is that of this object, which has another type or name.
    UidOfAnother(Arc<Seen>),
    /// This object has the owner's name, and another UID.
    UidMismatch(Arc<Seen>),
    OwnerGone,
    TypeGone,
    Duplicate,
    Cycle,
    /// A foreground deletion does not finish. It waits for this dependent, if for any.
    StuckOwner(Option<Arc<Seen>>),
    StuckTerminating {
        since: Timestamp,
        finalizers: Vec<String>,
    },
    /// An upgrade stops serving the reference's version.
    BreaksOnUpgrade,
    /// An install makes the reference resolve, and its owner is missing.
    DanglesOnInstall,
    /// An install gets an object deleted that takes this one along, for the reason that `impact` gives.
    GoesOnInstall(String),
    LeftBehind(LeftBehind),
    UpgradeRefused(CrdChange),
    /// A Cluster or a ClusterClass is paused, by `spec.paused` or else by the annotation alone.
    Paused {
        by_spec: bool,
    },
    /// A host that no machine uses has clusterctl's `block-move` annotation.
    StaleBlockMove,
    /// A cycle of owners among the objects that clusterctl walks through.
    CycleInMove,
    Target(target::Lack),
    /// The host's `consumerRef`, which is the finding's reference, names nothing in this namespace.
    ConsumerGone {
        namespace: String,
    },
    /// The host's `consumerRef` names a type that the cluster does not have.
    ConsumerTypeGone,
    /// No guard keeps the garbage collector from deleting the host with its machine.
    Unguarded,
    /// No running workload is the controller of this finalizer of Kinship.
    NoController(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Consequence {
    /// Nothing happens until the version is removed.
    NoneYet,
    /// The collector skips the object, whose owner is there.
    Skipped,
    /// The collector skips the object, whose owner is gone.
    Leaked,
    /// The object has leaked, and is deleted if its owner's type is installed again.
    Dormant,
    /// The collector takes the owner for gone.
    Doomed,
    NeverCollected,
    AppliesFail,
    KeepEachOther,
    StaysTerminating,
    SkippedAfterUpgrade,
    DeletedOnInstall,
    MissingOnTarget,
    UpgradeStops,
    MoveRefused,
    MoveTimesOut,
    MoveCrashes,
    MoveStops,
    StaysInNextMove,
    ManagedTwice,
    HostGoesWithMachine,
    HostStaysClaimed,
    DeleteHangs,
}

impl Finding {
    pub fn code(&self) -> Code {
        match &self.fault {
            Fault::StaleVersion(_) => Code::StaleVersion,
            Fault::UnservedVersion(_) | Fault::BreaksOnUpgrade => Code::UnservedVersion,
            Fault::WrongGroup(_) => Code::WrongType,
            Fault::UidOfAnother(owner) if owner.meta.name == self.reference.name => Code::WrongType,
            Fault::UidOfAnother(_) | Fault::OwnerGone | Fault::TypeGone => Code::MissingOwner,
            Fault::UidMismatch(_) => Code::UidMismatch,
            Fault::CrossNamespace { .. } => Code::CrossNamespace,
            Fault::NamespacedOwner => Code::NamespacedOwner,
            Fault::Duplicate => Code::Duplicate,
            Fault::Cycle => Code::Cycle,
            Fault::StuckOwner(_) => Code::StuckOwner,
            Fault::StuckTerminating { .. } => Code::StuckTerminating,
            Fault::DanglesOnInstall | Fault::GoesOnInstall(_) => Code::DeletedOnInstall,
            Fault::LeftBehind(_) => Code::LeftBehind,
            Fault::UpgradeRefused(_) => Code::UpgradeRefused,
            Fault::Paused { .. } | Fault::StaleBlockMove | Fault::CycleInMove => Code::MoveBlocked,
            Fault::Target(_) => Code::TargetNotReady,
            Fault::ConsumerGone { .. } | Fault::ConsumerTypeGone => Code::MissingConsumer,
            Fault::Unguarded => Code::UnguardedHost,
            Fault::NoController(_) => Code::NoController,
        }
    }

    /// The level of its code, or a warning where the state may be as its makers intended.
    pub fn level(&self) -> Level {
        match &self.fault {
            // People reserve a host with a `consumerRef` of a made-up kind.
            Fault::ConsumerTypeGone => Level::Warning,
            // CAPM3 up to 1.13 sets such a reference on every host, and removes it in time.
            Fault::Unguarded if self.reference.controller == Some(true) => Level::Warning,
            Fault::Target(target::Lack::Controller { is_sure: false, .. }) => Level::Warning,
            _ => self.code().level(),
        }
    }

    fn on_link(link: &Link, fault: Fault, consequence: Consequence, remedy: Remedy) -> Self {
        Self { fault, reference: link.reference.clone(), consequence, remedy }
    }

    pub(crate) fn on_object(
        object: &Seen,
        fault: Fault,
        consequence: Consequence,
        remedy: Remedy,
    ) -> Self {
        Self { fault, reference: OwnerRef::to(&object.resource, &object.meta), consequence, remedy }
    }
}

/// The findings on an object's references, each with the index of its reference. It leaves out
/// cycles, which no single object shows. `is_guarded` says that a policy protects the object's resource.
pub fn of_links(child: &Seen, links: &[Link], is_guarded: bool) -> Vec<(usize, Finding)> {
    let (mut findings, mut uids) = (Vec::new(), HashSet::new());
    for (index, (link, remedy)) in
        links.iter().zip(remedy::of(child, links, is_guarded)).enumerate()
    {
        let duplicate = || {
            Finding::on_link(
                link,
                Fault::Duplicate,
                Consequence::AppliesFail,
                Remedy::RemoveDuplicates,
            )
        };
        let repeat = (!uids.insert(&link.reference.uid)).then(duplicate);
        findings.extend(judge(child, link, remedy).into_iter().chain(repeat).map(|it| (index, it)));
    }
    findings
}

/// The finding on one reference. Its remedy is that for an object with no other reference.
pub fn of_link(child: &Seen, link: &Link) -> Option<Finding> {
    judge(child, link, remedy::of(child, std::slice::from_ref(link), false)[0])
}

fn judge(child: &Seen, link: &Link, remedy: Remedy) -> Option<Finding> {
    use Consequence::{Doomed, Dormant, Leaked, NeverCollected, NoneYet, Skipped};
    let (misled, lost) = if link.verdict.resolves() { (Doomed, Doomed) } else { (Skipped, Leaked) };
    let (fault, consequence) = match &link.owner {
        Owner::Unasked | Owner::Unknown(_) => return None,
        Owner::There(owner) => match link.verdict {
            _ if link.has_wrong_group() => (Fault::WrongGroup(owner.clone()), misled),
            Verdict::Current => return None,
            Verdict::Ahead | Verdict::Behind => (Fault::StaleVersion(owner.clone()), NoneYet),
            _ => (Fault::UnservedVersion(owner.clone()), Skipped),
        },
        Owner::Namespaced => (Fault::NamespacedOwner, NeverCollected),
        Owner::Elsewhere(owner) if owner.resource.namespaced && !child.resource.namespaced => {
            (Fault::NamespacedOwner, NeverCollected)
        }
        Owner::Elsewhere(owner) if !owner.can_own(child) => (
            Fault::CrossNamespace { namespace: owner.meta.namespace.clone(), has_copy: false },
            misled,
        ),
        Owner::Elsewhere(owner) => (Fault::UidOfAnother(owner.clone()), misled),
        // The collector has done its part; the rest is up to the object's finalizers.
        _ if child.meta.is_deleting() => return None,
        Owner::Namesake(namesake) => (Fault::UidMismatch(namesake.clone()), misled),
        Owner::Gone(_) if link.verdict != Verdict::NoType => (Fault::OwnerGone, lost),
        Owner::Gone(_) | Owner::NoType => (Fault::TypeGone, Dormant),
    };
    Some(Finding::on_link(link, fault, consequence, remedy))
}

/// Makes a `uid-mismatch` a `cross-namespace`, where the UID is that of an original in
/// `namespace`. The remedy stays, as the namesake is a restored copy.
pub fn with_original(finding: Finding, namespace: &str) -> Finding {
    Finding {
        fault: Fault::CrossNamespace { namespace: namespace.into(), has_copy: true },
        ..finding
    }
}

pub fn cycle(link: &Link) -> Finding {
    Finding::on_link(link, Fault::Cycle, Consequence::KeepEachOther, Remedy::BreakCycle)
}

pub fn stuck_owner(owner: &Seen, blocker: Option<Seen>) -> Finding {
    let fault = Fault::StuckOwner(blocker.map(Arc::new));
    Finding::on_object(owner, fault, Consequence::StaysTerminating, Remedy::AskWhy)
}

/// The finding on an object that has been terminating for too long, whatever holds it.
pub fn stuck_terminating(object: &Seen) -> Finding {
    let since = object.meta.deletion_timestamp.unwrap_or_default();
    let fault = Fault::StuckTerminating { since, finalizers: object.meta.finalizers.to_vec() };
    Finding::on_object(object, fault, Consequence::StaysTerminating, Remedy::AskWhy)
}

/// The finding on a reference that resolves now, and will not after an upgrade.
pub fn breaks_on_upgrade(link: &Link, remains: remedy::Remains) -> Finding {
    let remedy = remedy::before_upgrade(link, remains);
    Finding::on_link(link, Fault::BreaksOnUpgrade, Consequence::SkippedAfterUpgrade, remedy)
}

/// `reference` is the one that the install makes resolvable, if the object has one.
pub fn deleted_on_install(object: &Seen, reference: Option<&OwnerRef>, cause: String) -> Finding {
    let fault = reference.map_or(Fault::GoesOnInstall(cause), |_| Fault::DanglesOnInstall);
    let finding = Finding::on_object(
        object,
        fault,
        Consequence::DeletedOnInstall,
        Remedy::RemoveBeforeInstalling,
    );
    Finding { reference: reference.cloned().unwrap_or(finding.reference), ..finding }
}
