//! One object, its owner references, and what a live look-up found behind each.

use std::{fmt, sync::Arc, time::Duration};

use api_types::{Error, Meta, OwnerRef, Query, Resource, Result, Target};

use crate::catalog::Verdict;

#[derive(Debug, Clone)]
pub struct Snapshot {
    pub object: Seen,
    /// One for each of the object's references, in their order.
    pub links: Vec<Link>,
    /// What `--collect` needs to know, where it applies.
    pub collecting: Option<Collecting>,
}

/// An object, and the type at which it was read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Seen {
    pub resource: Arc<Resource>,
    pub meta: Meta,
}

impl Seen {
    pub fn target(&self) -> Target {
        Target::new(&self.resource, &self.meta)
    }

    pub fn query(&self) -> Query {
        self.target().query().metadata()
    }

    /// Whether both have one type and name, in different namespaces.
    pub(crate) fn is_copy_of(&self, other: &Self) -> bool {
        self.resource.same_type(&other.resource)
            && self.meta.name == other.meta.name
            && self.meta.namespace != other.meta.namespace
    }

    /// Whether a reference from that object can lead to this one.
    pub(crate) fn can_own(&self, dependent: &Self) -> bool {
        ["", &dependent.meta.namespace].contains(&&*self.meta.namespace)
    }
}

impl fmt::Display for Seen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.resource, self.meta.key())
    }
}

#[derive(Debug, Clone)]
pub struct Link {
    pub reference: OwnerRef,
    pub verdict: Verdict,
    pub owner: Owner,
    pub writer: Option<FieldManager>,
    /// Somebody keeps putting this reference back, so it is left alone for this much longer.
    pub back_off: Option<Duration>,
    /// The field manager of an operator that still works at the reference's older version.
    pub old_operator: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Owner {
    /// Not looked up, because no rule depends on it.
    Unasked,
    /// It could not be looked up.
    Unknown(Box<Error>),
    /// Found by kind, name and UID, though perhaps in another group.
    There(Arc<Seen>),
    /// Its UID is on an object of another kind, name or namespace.
    Elsewhere(Arc<Seen>),
    /// Its name is on an object with another UID.
    Namesake(Arc<Seen>),
    /// A live read of this type found nothing of its name.
    Gone(Arc<Resource>),
    /// There is no such type to look in.
    NoType,
    /// Its type is namespaced and the child's is not, so there is no namespace to look in.
    Namespaced,
}

/// The field manager that last wrote a reference.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct FieldManager {
    pub name: String,
    pub applies: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Collecting {
    /// For how long this process has seen the object ready to be collected or released.
    pub waited: Duration,
    /// Whether a policy guards the object's resource.
    pub guarded: Option<Result<bool>>,
    pub has_dependents: bool,
    /// Once the grace is over, for an object whose going could reach others.
    pub search: Option<Result<Search>>,
}

/// The outcome of an unfiltered scan for what stands in the way of a write.
#[derive(Debug, Clone, Default)]
pub struct Search {
    pub scanned: Vec<Arc<Resource>>,
    /// A dependent that blocks a foreground deletion, or an object that the write would destroy.
    pub blocker: Option<String>,
}

impl Link {
    /// A reference of which only the verdict and the owner are known.
    pub fn new(reference: &OwnerRef, verdict: Verdict, owner: Owner) -> Self {
        Self {
            reference: reference.clone(),
            verdict,
            owner,
            writer: None,
            back_off: None,
            old_operator: None,
        }
    }

    /// The owner, if the reference leads to it now or would after a rewrite.
    pub fn found(&self) -> Option<&Arc<Seen>> {
        match &self.owner {
            Owner::There(owner) => Some(owner),
            _ => None,
        }
    }

    /// The owner that a rewrite would make the reference lead to: one that was [found](Link::found),
    /// or one with the reference's name and UID where its kind is no kind at all, such as a plural.
    pub fn owner_to_name(&self, dependent: &Seen) -> Option<&Arc<Seen>> {
        match &self.owner {
            Owner::Elsewhere(owner)
                if self.verdict == Verdict::NoType
                    && owner.meta.name == self.reference.name
                    && owner.can_own(dependent) =>
            {
                Some(owner)
            }
            _ => self.found(),
        }
    }

    /// The object with the owner's name that the reference could be pointed at. `links` are all of
    /// the dependent's.
    pub(crate) fn relinkable(&self, links: &[Self]) -> Option<&Arc<Seen>> {
        let Owner::Namesake(namesake) = &self.owner else { return None };
        let is_named = links.iter().any(|other| other.reference.uid == namesake.meta.uid);
        (!namesake.meta.is_deleting() && !is_named).then_some(namesake)
    }

    /// Whether the owner was found, but under another group than the reference names.
    pub fn has_wrong_group(&self) -> bool {
        self.found().is_some_and(|owner| owner.resource.group != self.reference.group())
    }

    /// The group of the owner where it was found, else the one that the reference names.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        let found = match &self.owner {
            Owner::There(owner) => Some(&*owner.resource.group),
            Owner::Elsewhere(owner) if self.verdict == Verdict::NoType => {
                Some(&*owner.resource.group)
            }
            _ => None,
        };
        found.into_iter().chain([self.reference.group()])
    }

    /// `Kind name`, for messages.
    pub fn label(&self) -> String {
        format!("{} {}", self.reference.kind, self.reference.name)
    }
}
