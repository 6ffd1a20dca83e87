//! What is wrong with a reference, what follows from it, and what to do about it.

use std::{collections::HashSet, fmt};

use serde::{Serialize, Serializer};
use vocabulary::OwnerRef;

use crate::{
    catalog::Verdict,
    remedy::{self, Remedy},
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

    /// Its name as one CamelCase word.
    pub fn reason(self) -> &'static str {
        match self {
            Self::StaleVersion => "StaleVersion",
            Self::UnservedVersion => "UnservedVersion",
            Self::WrongType => "WrongType",
            Self::MissingOwner => "MissingOwner",
            Self::UidMismatch => "UidMismatch",
            Self::CrossNamespace => "CrossNamespace",
            Self::NamespacedOwner => "NamespacedOwner",
            Self::Duplicate => "Duplicate",
            Self::Cycle => "Cycle",
            Self::StuckOwner => "StuckOwner",
        }
    }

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
    /// The object has been terminating for too long.
    StuckTerminating,
    /// `clusterctl move` would not take the object along with its Cluster.
    LeftBehind,
    /// The API server would refuse the new CRD.
    UpgradeRefused,
}

impl Code {
    pub fn level(self) -> Level {
        match self {
            Self::Class(class) => class.level(),
            Self::DeletedOnInstall | Self::LeftBehind | Self::UpgradeRefused => Level::Error,
            Self::StuckTerminating => Level::Warning,
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Class(class) => class.fmt(f),
            Self::DeletedOnInstall => f.write_str("deleted-on-install"),
            Self::StuckTerminating => f.write_str("stuck-terminating"),
            Self::LeftBehind => f.write_str("left-behind"),
            Self::UpgradeRefused => f.write_str("upgrade-refused"),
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

const STAYS: &str = "the object stays terminating, and its name and namespace stay taken";
const ASK_WHY: &str = "`why -A` names the causes, and gives the commands that end them";
const SKIPPED: &str = "the garbage collector skips the object: it leaks when its owner goes, and a foreground delete of the owner hangs";
const LEAKED: &str =
    "the garbage collector skips the object, so it has leaked unless another owner keeps it";
const DOOMED: &str = "the garbage collector takes the owner for gone, and may delete the object at any time unless another owner keeps it";
const DORMANT: &str = "the garbage collector skips the object, so it has leaked unless another owner keeps it; if that type is installed again, the collector deletes it, with its dependents and all that it contains";

/// The findings on an object's references, but for cycles, which no single object shows.
pub fn of(snapshot: &Snapshot) -> Vec<Finding> {
    of_links(&snapshot.object, &snapshot.links, false).into_iter().map(|(_, it)| it).collect()
}

/// The same, each with the index of its reference. `is_guarded` says that a policy protects the
/// object's resource.
pub fn of_links(child: &Seen, links: &[Link], is_guarded: bool) -> Vec<(usize, Finding)> {
    let (mut findings, mut uids) = (Vec::new(), HashSet::new());
    for (index, (link, remedy)) in
        links.iter().zip(remedy::of(child, links, is_guarded)).enumerate()
    {
        let repeat = (!uids.insert(&link.reference.uid)).then(|| duplicate(link));
        findings.extend(judge(child, link, remedy).into_iter().chain(repeat).map(|it| (index, it)));
    }
    findings
}

/// Its remedy is that for an object with no other reference.
pub fn of_link(child: &Seen, link: &Link) -> Option<Finding> {
    judge(child, link, remedy::of(child, std::slice::from_ref(link), false)[0])
}

fn judge(child: &Seen, link: &Link, remedy: Remedy) -> Option<Finding> {
    let (label, api_version) = (link.label(), &link.reference.api_version);
    let (misled, lost) = if link.verdict.resolves() { (DOOMED, DOOMED) } else { (SKIPPED, LEAKED) };
    let namespaced = || {
        let message = format!("{label} is namespaced, and this object is cluster-scoped");
        (Class::NamespacedOwner, message, "the garbage collector never collects the object")
    };
    let (class, message, consequence) = match &link.owner {
        Owner::Unasked | Owner::Unknown(_) => return None,
        Owner::There(owner) => {
            let current = owner.resource.api_version();
            match link.verdict {
                _ if link.has_wrong_group() => (
                    Class::WrongType,
                    format!("{label} is named at {api_version}, but is in {current}"),
                    misled,
                ),
                Verdict::Current => return None,
                Verdict::Ahead | Verdict::Behind => (
                    Class::StaleVersion,
                    format!("{label} is named at {api_version}; the current version is {current}"),
                    "none today; it breaks when that version is no longer served",
                ),
                _ => (
                    Class::UnservedVersion,
                    format!(
                        "{label} is named at {api_version}, which is not served; the current version is {current}"
                    ),
                    SKIPPED,
                ),
            }
        }
        Owner::Namespaced => namespaced(),
        Owner::Elsewhere(owner) if owner.resource.namespaced && !child.resource.namespaced => {
            namespaced()
        }
        Owner::Elsewhere(owner) if !owner.can_own(child) => (
            Class::CrossNamespace,
            format!("{label} is in the namespace {}", owner.meta.namespace),
            misled,
        ),
        Owner::Elsewhere(owner) => (
            if owner.meta.name == link.reference.name {
                Class::WrongType
            } else {
                Class::MissingOwner
            },
            format!("there is no {label} at {api_version} with that UID; it is that of {owner}"),
            misled,
        ),
        // The collector has done its part; the rest is up to the object's finalizers.
        _ if child.meta.is_deleting() => return None,
        Owner::Namesake(namesake) => (
            Class::UidMismatch,
            format!("{label} is there with another UID, {}", namesake.meta.uid),
            misled,
        ),
        Owner::Gone(_) if link.verdict != Verdict::NoType => {
            (Class::MissingOwner, format!("there is no {label}"), lost)
        }
        Owner::Gone(_) | Owner::NoType => (
            Class::MissingOwner,
            format!("there is no {label}, and no such type in {api_version}"),
            DORMANT,
        ),
    };
    Some(Finding {
        class,
        reference: link.reference.clone(),
        message,
        consequence,
        remedy: remedy.text(),
    })
}

/// Makes a `uid-mismatch` a `cross-namespace`, where the UID is that of an original in
/// `namespace`. The remedy stays, as the namesake is a restored copy.
pub fn with_original(finding: Finding, namespace: &str) -> Finding {
    let OwnerRef { kind, name, .. } = &finding.reference;
    let message = format!(
        "{kind} {name} is in the namespace {namespace}; the one of that name here has another UID"
    );
    Finding { class: Class::CrossNamespace, message, ..finding }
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
        consequence: STAYS,
        remedy: ASK_WHY,
    }
}

/// For an object that has been terminating for too long, whatever holds it.
pub fn stuck_terminating(Seen { resource, meta }: &Seen) -> Diagnostic {
    let finalizers = match &*meta.finalizers {
        [] => String::new(),
        names => format!(", and has the finalizers {}", names.join(", ")),
    };
    Diagnostic {
        code: Code::StuckTerminating,
        reference: OwnerRef::to(resource, meta),
        message: format!(
            "it has been terminating since {}{finalizers}",
            meta.deletion_timestamp.unwrap_or_default()
        ),
        consequence: STAYS,
        remedy: ASK_WHY,
    }
}

/// For a reference that resolves now, and will not after an upgrade.
pub fn breaks_on_upgrade(link: &Link, remains: remedy::Remains) -> Diagnostic {
    Diagnostic {
        code: Code::Class(Class::UnservedVersion),
        reference: link.reference.clone(),
        message: format!(
            "{} is named at {}, which the upgrade stops serving",
            link.label(),
            link.reference.api_version
        ),
        consequence: "after the upgrade the object leaks when its owner goes, and a foreground delete of the owner hangs",
        remedy: remedy::before_upgrade(link, remains).text(),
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
