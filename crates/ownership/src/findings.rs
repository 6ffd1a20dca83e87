//! What is wrong with a reference, what follows from it, and what to do about it.

use std::fmt;

use serde::{Serialize, Serializer};
use vocabulary::OwnerRef;

use crate::{
    catalog::Verdict,
    side_effects,
    snapshot::{Link, Owner, Seen, Snapshot},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Level {
    Error,
    Warning,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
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
}

impl Class {
    pub const ALL: [(Self, &str); 10] = [
        (Self::StaleVersion, "stale-version"),
        (Self::UnservedVersion, "unserved-version"),
        (Self::WrongType, "wrong-type"),
        (Self::MissingOwner, "missing-owner"),
        (Self::UidMismatch, "uid-mismatch"),
        (Self::CrossNamespace, "cross-namespace"),
        (Self::NamespacedOwner, "namespaced-owner"),
        (Self::Duplicate, "duplicate"),
        (Self::Cycle, "cycle"),
        (Self::StuckOwner, "stuck-owner"),
    ];

    pub fn level(self) -> Level {
        match self {
            Self::StaleVersion | Self::Duplicate | Self::Cycle => Level::Warning,
            _ => Level::Error,
        }
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::ALL[*self as usize].1)
    }
}

impl Serialize for Class {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub class: Class,
    pub reference: OwnerRef,
    pub message: String,
    /// The same for all findings of one cause, as is the remedy.
    pub consequence: &'static str,
    pub remedy: &'static str,
}

/// What a line of `check` or `preflight` is about. [`Class`] is closed, so new kinds come here.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Code {
    Class(Class),
    /// Installing a CRD would make the garbage collector delete the object.
    DeletedOnInstall,
}

impl Code {
    pub fn level(self) -> Level {
        match self {
            Self::Class(class) => class.level(),
            Self::DeletedOnInstall => Level::Error,
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Class(class) => class.fmt(f),
            Self::DeletedOnInstall => f.write_str("deleted-on-install"),
        }
    }
}

/// A [`Finding`] of any [`Code`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Diagnostic {
    pub code: Code,
    /// Where it is about the object as a whole, this names the object itself.
    pub reference: OwnerRef,
    pub message: String,
    pub consequence: &'static str,
    pub remedy: &'static str,
}

impl From<Finding> for Diagnostic {
    fn from(Finding { class, reference, message, consequence, remedy }: Finding) -> Self {
        Self { code: Code::Class(class), reference, message, consequence, remedy }
    }
}

const SKIPPED: &str = "the garbage collector skips the object: it leaks when its owner goes, and a foreground delete of the owner hangs";
const LEAKED: &str =
    "the garbage collector skips the object, so it has leaked unless another owner keeps it";
const DOOMED: &str = "the garbage collector takes the owner for gone, and may delete the object at any time unless another owner keeps it";
const DORMANT: &str = "the garbage collector skips the object, so it has leaked unless another owner keeps it; if that type is installed again, the collector deletes it, with its dependents and all that it contains";
const FIX: &str = "run `fix`, or install the controller";
const RELINK_TOO: &str = "run `fix --relink`: a plain `fix` waits, as the garbage collector would then drop the object's reference to a restored owner, or delete the object";
const MEND_THE_OTHER: &str = "first correct or remove the object's other faulty reference: `fix` waits, as the garbage collector would then drop that one, or delete the object";

/// The findings on an object's references, but for cycles, which no single object shows.
pub fn of(snapshot: &Snapshot) -> Vec<Finding> {
    let links = snapshot.links.iter().enumerate();
    let is_mendable = |index: usize| snapshot.links[index].found().is_some();
    let endangered = side_effects::of_rewrite(&snapshot.links, is_mendable);
    let endangered = endangered.filter(|_| !snapshot.object.meta.is_deleting());
    let of_each = links.flat_map(|(index, link)| {
        let is_repeat = snapshot.links[..index]
            .iter()
            .any(|earlier| earlier.reference.uid == link.reference.uid);
        let finding = of_link(&snapshot.object, link).map(|finding| match endangered {
            Some(other) if finding.remedy == FIX && !link.verdict.resolves() => {
                let is_namesake = matches!(other.owner, Owner::Namesake(_));
                Finding { remedy: if is_namesake { RELINK_TOO } else { MEND_THE_OTHER }, ..finding }
            }
            _ => finding,
        });
        finding.into_iter().chain(is_repeat.then(|| duplicate(link)))
    });
    of_each.collect()
}

pub fn of_link(child: &Seen, link: &Link) -> Option<Finding> {
    let (label, api_version) = (link.label(), &link.reference.api_version);
    let resolves = link.verdict.resolves();
    let (misled, lost) = if resolves { (DOOMED, DOOMED) } else { (SKIPPED, LEAKED) };
    let (class, message, consequence, remedy) = match &link.owner {
        Owner::Unasked | Owner::Unknown(_) => return None,
        Owner::There(owner) => {
            let current = owner.resource.api_version();
            let stale = |remedy| {
                let message =
                    format!("{label} is named at {api_version}; the current version is {current}");
                (
                    Class::StaleVersion,
                    message,
                    "none today; it breaks when that version is no longer served",
                    remedy,
                )
            };
            match link.verdict {
                _ if link.has_wrong_group() => (
                    Class::WrongType,
                    format!("{label} is named at {api_version}, but is in {current}"),
                    misled,
                    FIX,
                ),
                Verdict::Current => return None,
                Verdict::Ahead => {
                    stale("none needed unless that version is to go: references only move forward")
                }
                Verdict::Behind if link.writer.as_ref().is_some_and(|writer| writer.applies) => {
                    stale("change the version in what its server-side-apply manager applies")
                }
                Verdict::Behind => stale(FIX),
                _ => {
                    let message = format!(
                        "{label} is named at {api_version}, which is not served; the current version is {current}"
                    );
                    (Class::UnservedVersion, message, SKIPPED, FIX)
                }
            }
        }
        Owner::Namespaced => namespaced(&label),
        Owner::Elsewhere(owner) if owner.resource.namespaced && !child.resource.namespaced => {
            namespaced(&label)
        }
        Owner::Elsewhere(owner)
            if owner.resource.namespaced && owner.meta.namespace != child.meta.namespace =>
        {
            (
                Class::CrossNamespace,
                format!("{label} is in the namespace {}", owner.meta.namespace),
                misled,
                "remove the reference: an owner must be in its child's namespace, or cluster-scoped",
            )
        }
        Owner::Elsewhere(owner) => (
            if owner.meta.name == link.reference.name {
                Class::WrongType
            } else {
                Class::MissingOwner
            },
            format!("there is no {label} at {api_version} with that UID; it is that of {owner}"),
            misled,
            "correct the reference; `why` gives the command",
        ),
        // The collector has done its part; the rest is up to the object's finalizers.
        _ if child.meta.is_deleting() => return None,
        Owner::Namesake(namesake) => (
            Class::UidMismatch,
            format!("{label} is there with another UID, {}", namesake.meta.uid),
            misled,
            "run `fix --relink` if that object is the rightful owner",
        ),
        Owner::Gone(_) if link.verdict != Verdict::NoType => (
            Class::MissingOwner,
            format!("there is no {label}"),
            lost,
            match resolves {
                true => {
                    "if it lingers, restart kube-controller-manager or run `fix --collect=stalled`; to keep the object, remove the reference"
                }
                false => {
                    "run `fix` if another owner should keep the object, else `fix --collect=all` to delete it; or remove the reference"
                }
            },
        ),
        Owner::Gone(_) | Owner::NoType => (
            Class::MissingOwner,
            format!("there is no {label}, and no such type in {api_version}"),
            DORMANT,
            "remove the reference before that type is installed again, or delete the object; `preflight -f` lists what the install would delete",
        ),
    };
    Some(Finding { class, reference: link.reference.clone(), message, consequence, remedy })
}

fn namespaced(label: &str) -> (Class, String, &'static str, &'static str) {
    (
        Class::NamespacedOwner,
        format!("{label} is namespaced, and this object is cluster-scoped"),
        "the garbage collector never collects the object",
        "remove the reference, and let the owner's controller delete the object under a finalizer",
    )
}

fn duplicate(link: &Link) -> Finding {
    Finding {
        class: Class::Duplicate,
        reference: link.reference.clone(),
        message: format!("{} is named more than once", link.label()),
        consequence: "server-side applies to the object can fail, and one copy can go stale unnoticed",
        remedy: "remove all but one of the references",
    }
}

pub fn cycle(link: &Link) -> Finding {
    Finding {
        class: Class::Cycle,
        reference: link.reference.clone(),
        message: format!(
            "its owner {} is in turn owned by it, directly or through others",
            link.label()
        ),
        consequence: "the objects keep each other alive when their other owners go",
        remedy: "remove one reference of the cycle",
    }
}

/// The finding is on the owner, so its reference names that object itself.
pub fn stuck(owner: &Seen, blocker: Option<&str>) -> Finding {
    Finding {
        class: Class::StuckOwner,
        reference: OwnerRef::to(&owner.resource, &owner.meta),
        message: match blocker {
            Some(blocker) => {
                format!("its foreground deletion waits for {blocker}, which nothing is deleting")
            }
            None => "nothing blocks its foreground deletion, yet it is not finishing".into(),
        },
        consequence: "the object stays terminating, and its name and namespace stay taken",
        remedy: "`why` names the cause; mostly `fix`, then a restart of kube-controller-manager or `fix --collect=stalled`",
    }
}

/// `reference` is the one that the install makes resolvable, if the object has one.
pub fn deleted_on_install(object: &Seen, reference: Option<&OwnerRef>, cause: &str) -> Diagnostic {
    let message = match reference {
        Some(OwnerRef { api_version, kind, name, .. }) => format!(
            "once {api_version} {kind} is served, the garbage collector finds no {kind} {name} with this UID"
        ),
        None => cause.into(),
    };
    Diagnostic {
        code: Code::DeletedOnInstall,
        reference: reference
            .cloned()
            .unwrap_or_else(|| OwnerRef::to(&object.resource, &object.meta)),
        message,
        consequence: "installing these CRDs gets the object deleted: only a reference that cannot be resolved has kept it so far",
        remedy: "before the install, remove the references to the missing owners from the objects that should stay",
    }
}
