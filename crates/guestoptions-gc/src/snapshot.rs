//! What a plan is made from.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use common::{Fact, Name, Resource, Target};

use crate::{
    answer::Answer,
    api::{ConfigOptions, ConfigTarget, GuestOptions},
};

pub enum Snapshot {
    Guest(GuestView),
    Version(VersionView),
    /// A version is about to get our finalizer or its first answer. Guests wait that out, so that
    /// each is written once, with all of its owners and entries.
    Settling,
    /// A guest that may belong to a version which this target has yet to bring.
    Awaiting {
        guest: Target,
        target: String,
    },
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
    /// The API versions that a reference to a version resolves at.
    pub served: Vec<String>,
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
    Versions(Arc<BTreeSet<String>>),
    Failed(String),
    NotAskedYet,
    /// The target is on its way out, or out of scope.
    Never,
}

impl Report {
    /// Whether the cluster has a hardware version, if that is known.
    pub fn has(&self, version: &str) -> Option<bool> {
        match self {
            Self::Versions(versions) => Some(versions.contains(version)),
            _ => None,
        }
    }

    pub fn is_awaited(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::NotAskedYet)
    }
}

impl Discovery {
    /// Every hardware version that some cluster has.
    pub fn versions(&self) -> BTreeSet<&str> {
        let known = self.targets.iter().filter_map(|(_, report)| match report {
            Report::Versions(versions) => Some(versions.iter().map(String::as_str)),
            _ => None,
        });
        known.flatten().collect()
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
    Vcenter(Arc<Answer>),
    /// With the reason and message for its `Ready` condition.
    Failed(&'static str, String),
    NotAskedYet,
    /// It is on its way out, or out of scope.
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
            Source::Vcenter(answer) => answer.offers.contains_key(guest),
            _ if self.follows_status() && self.options.is_answered() => {
                self.options.listed.contains(guest)
            }
            _ => return Says::Unknown,
        };
        if listed { Says::Listed } else { Says::NotListed }
    }

    /// A status lags behind the guests that VM Operator writes, which is what grace is for.
    pub fn follows_status(&self) -> bool {
        matches!(self.source, Source::Status | Source::Upstream { .. })
    }

    pub fn answer(&self) -> Option<&Answer> {
        match &self.source {
            Source::Vcenter(answer) => Some(answer),
            _ => None,
        }
    }

    pub fn hardware_version(&self) -> &str {
        &self.options.spec.hardware_version
    }

    pub fn name(&self) -> &str {
        &self.options.metadata.name
    }
}
