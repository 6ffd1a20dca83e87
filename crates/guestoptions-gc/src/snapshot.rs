//! What a plan is made from.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use api_types::{Name, OwnerRef, Resource};
use common::Fact;

use crate::{
    answer::Answers,
    api::{ConfigOptions, ConfigTarget, GuestOptions, is_to_target},
};

pub enum Snapshot {
    Guest(GuestView),
    Version(VersionView),
    /// A version is about to get our finalizer or its first answer. Guests wait that out, so that
    /// each is written once, with all of its owners and entries.
    Settling,
    /// A version that does not exist, and that targets may report.
    Unborn(Types, Name, Discovery),
    Discovery(Discovery),
    Nothing,
}

#[derive(Clone)]
pub struct Types {
    pub versions: Arc<Resource>,
    pub guests: Arc<Resource>,
}

pub struct GuestView {
    pub types: Types,
    pub uninstalling: bool,
    pub name: Name,
    pub guest: Option<Arc<GuestOptions>>,
    /// Every version, each with what is left of its grace period if it does not list the guest.
    pub versions: Vec<(Version, Duration)>,
    /// Versions that are there, but would not parse. The guest names none of them.
    pub unreadable: Vec<Name>,
    /// What is left of the grace period, if the guest has no entry and no reporter.
    pub bare_for: Duration,
    /// What is left of the grace period for each entry whose version does not exist.
    pub missing: BTreeMap<String, Duration>,
    /// The deletes that this process saw while the guest existed, by hardware version.
    pub deletions: BTreeMap<String, Deletion>,
    /// A target that may yet bring a version for such an entry, or for a guest without entries.
    pub awaited: Option<String>,
    /// Whether every answer that vCenter has given has been confirmed by a second one.
    pub is_confirmed: bool,
    /// The fields of the status and of its entries that the CRD lacks, by their own names.
    pub lacking: Vec<&'static str>,
    /// The API versions that a reference to a version resolves at.
    pub served: Vec<String>,
}

/// How a version was deleted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Deletion {
    Cascading,
    Orphaning,
}

pub struct VersionView {
    pub types: Types,
    pub uninstalling: bool,
    pub version: Version,
    /// Whether another ConfigOptions, which stays, has the same hardware version.
    pub has_twin: bool,
    pub guests: Vec<Arc<GuestOptions>>,
    /// That the guests' CRD is gone, if it is.
    pub no_guests: Option<Fact>,
    pub discovery: Option<Box<Discovery>>,
    /// The fields of the status that the CRD lacks.
    pub lacking: Vec<&'static str>,
    /// What is left of the grace period, if an owning target no longer has the version.
    pub dropped_for: Duration,
    /// The guests that VM Operator lists and that do not exist, and what is left of the wait for them.
    pub missing_guests: (Vec<String>, Duration),
}

/// With `--discover-versions`: every target, and what vCenter says of its cluster.
pub struct Discovery {
    pub resource: Arc<Resource>,
    pub targets: Vec<(Arc<ConfigTarget>, Report)>,
    /// Targets that are there, but would not parse.
    pub unreadable: Vec<Name>,
    /// The API versions that a reference to a target resolves at.
    pub served: Vec<String>,
}

#[derive(Clone)]
pub enum Report {
    /// It is confirmed once the cluster, asked again after `--grace`, has left out the same versions.
    Versions {
        versions: Arc<BTreeSet<String>>,
        is_confirmed: bool,
    },
    Failed(String),
    NotAskedYet,
    /// The target is on its way out, or out of scope.
    Never,
}

impl Report {
    /// Whether the cluster has a hardware version, if that is known.
    pub fn has(&self, version: &str) -> Option<bool> {
        match self {
            Self::Versions { versions, .. } => Some(versions.contains(version)),
            _ => None,
        }
    }

    pub fn is_unconfirmed(&self) -> bool {
        matches!(self, Self::Versions { is_confirmed: false, .. })
    }

    pub fn is_awaited(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::NotAskedYet)
    }
}

impl Discovery {
    /// Every hardware version that some cluster has.
    pub fn versions(&self) -> BTreeSet<&str> {
        let known = self.targets.iter().filter_map(|(_, report)| match report {
            Report::Versions { versions, .. } => Some(versions.iter().map(String::as_str)),
            _ => None,
        });
        known.flatten().collect()
    }

    /// The version's references to targets whose clusters do not have it.
    pub fn dropped_by<'a>(&self, options: &'a ConfigOptions) -> Vec<&'a OwnerRef> {
        let lacks_it = |report: &Report| report.has(&options.spec.hardware_version) == Some(false);
        let uids = BTreeSet::from_iter(self.whose(lacks_it).map(|target| &target.metadata.uid));
        let references = options.metadata.owner_references.iter();
        references.filter(|it| is_to_target(it) && uids.contains(&it.uid)).collect()
    }

    /// The targets whose report is so.
    pub fn whose(&self, is_so: impl Fn(&Report) -> bool) -> impl Iterator<Item = &ConfigTarget> {
        self.targets.iter().filter(move |(_, report)| is_so(report)).map(|(target, _)| &**target)
    }
}

/// A ConfigOptions, and where the truth about its guests comes from.
#[derive(Clone)]
pub struct Version {
    pub options: Arc<ConfigOptions>,
    pub source: Source,
    /// Whether VM Operator's finalizer, if it has that, is ours to remove.
    pub taken_over: bool,
}

#[derive(Clone)]
pub enum Source {
    /// Companion rules: its status.
    Status,
    /// Companion rules in standalone mode, because VM Operator holds it. With `again`, VM Operator
    /// has put its finalizer back after a take-over.
    Upstream {
        again: bool,
    },
    /// Standalone rules, as are the rest.
    Vcenter(Answers),
    /// With the reason and message for its `Ready` condition.
    Failed(&'static str, String),
    NotAskedYet,
    /// It is on its way out or out of scope, or the targets' CRD lacks the cluster's ID.
    Nowhere,
}

/// What a version says about one guest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Says {
    Listed,
    NotListed,
    Unknown,
    Deleted,
}

impl Version {
    pub fn says(&self, guest: &str) -> Says {
        let listed = match &self.source {
            _ if self.options.metadata.is_deleting() => return Says::Deleted,
            _ if self.hardware_version().is_empty() => return Says::Unknown,
            Source::Vcenter(answers) if answers.offer(guest, None).is_some() => true,
            Source::Vcenter(answers) if answers.failures.is_empty() => false,
            _ if self.follows_status() && self.options.is_answered() => {
                self.options.listed.contains(guest)
            }
            _ => return Says::Unknown,
        };
        if listed { Says::Listed } else { Says::NotListed }
    }

    pub fn follows_status(&self) -> bool {
        matches!(self.source, Source::Status | Source::Upstream { .. })
    }

    pub fn answers(&self) -> Option<&Answers> {
        match &self.source {
            Source::Vcenter(answers) => Some(answers),
            _ => None,
        }
    }

    /// Whether vCenter has yet to repeat its answer. A status cannot be asked a second time.
    pub fn is_unconfirmed(&self) -> bool {
        self.answers().is_some_and(|answers| !answers.is_confirmed)
    }

    pub fn hardware_version(&self) -> &str {
        &self.options.spec.hardware_version
    }

    pub fn name(&self) -> &str {
        &self.options.metadata.name
    }
}
