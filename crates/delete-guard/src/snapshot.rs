//! What a plan is made from.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use api_types::{Error, Resource, Target};
use ownership::{
    operators::Doubt,
    protection::{Deletes, Exemption, LienSet, ProtectedName},
};

#[derive(Default)]
pub struct Snapshot {
    /// This release's, as they are stored.
    pub sets: Vec<Arc<LienSet>>,
    /// The liens that the model asks for, by their objects' UIDs.
    pub liens: BTreeMap<Box<str>, Lien>,
    pub protected: HashSet<ProtectedName>,
    /// The objects that are or were protected, and of which too little could be read to say which
    /// liens they need.
    pub unread: HashSet<ProtectedName>,
    /// The types that are read.
    pub types: Vec<Arc<Resource>>,
    /// The objects of which a user is to be told.
    pub reports: Vec<(Target, Report)>,
    pub policies: Policies,
    /// Whether a read is to be tried again, although no watch may say so.
    pub is_waiting: bool,
}

#[derive(Debug, Clone)]
pub struct Lien {
    /// The object, for the log. It is `None` where only the stored lien is known.
    pub object: Option<ProtectedName>,
    pub deletes: Deletes,
    pub protected: Box<[ProtectedName]>,
}

pub enum Report {
    Protected,
    /// Its liens have yet to be written.
    Pending,
    /// See [`Policies::Missing`].
    NoPolicy,
    Exempt(Exemption),
    /// An object of this type could take it along, and the release does not read that type.
    OutOfScope(Arc<Resource>),
    /// An object of this type could take it along, and that type cannot be read.
    Unreadable(Arc<Resource>, Error),
    /// It is an operator's object that may take a protected one along.
    Unforeseen(Doubt),
}

/// The state of the chart's two policies and their bindings.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Policies {
    #[default]
    Deny,
    Warn,
    /// One of the four objects is not there.
    Missing,
    Unread,
}
