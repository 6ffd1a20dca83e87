//! The objects that need attention. Each one's findings are worked out when they are asked for, so
//! that a damaged cluster takes little more memory than a healthy one.

use std::collections::{HashMap, HashSet};

use api_types::Error;
use ownership::{
    findings::{self, Code, Finding},
    graph::{Id, Node},
    guard,
    snapshot::{Link, Owner, Snapshot},
    stall::StuckAfter,
};

use crate::owners::Owners;
use reader::{filter::Filter, reread::Children};

/// An object that needs attention.
#[derive(Debug, Clone)]
pub struct Case {
    pub snapshot: Snapshot,
    pub findings: Vec<Finding>,
    pub has_dependents: bool,
}

/// By type, namespace and name.
pub struct Cases {
    pub(crate) children: Children,
    pub(crate) owners: Owners,
    pub(crate) filter: Filter,
    /// `None` where an object that is only terminating is no finding.
    pub(crate) threshold: Option<StuckAfter>,
    /// The finding on each stuck owner, by its place.
    pub(crate) stuck: HashMap<usize, Box<Finding>>,
    /// The UID of each object that is on a cycle, with a number that its ring shares.
    pub(crate) rings: HashMap<String, u32>,
    /// The resources that guards name.
    pub(crate) guarded: Vec<String>,
    pub(crate) have_dependents: HashSet<Id>,
}

impl Cases {
    pub fn places(&self) -> std::ops::Range<usize> {
        0..self.children.len()
    }

    /// The object in this place, as the scan saw it. This costs nothing.
    pub fn node(&self, place: usize) -> Node<'_> {
        self.children.node(place)
    }

    pub fn snapshot(&self, place: usize) -> Snapshot {
        self.owners.snapshot(self.node(place), &self.children.get(place))
    }

    pub fn has_dependents(&self, place: usize) -> bool {
        self.have_dependents.contains(&self.node(place).id)
    }

    pub fn get(&self, place: usize) -> Case {
        let snapshot = self.snapshot(place);
        let (Snapshot { object, links, .. }, rings) = (&snapshot, &self.rings);
        let is_guarded = !self.guarded.is_empty()
            && guard::label_values(&object.resource).iter().any(|it| self.guarded.contains(it));
        let of_links = findings::of_links(object, links, is_guarded).into_iter();
        let of_links = of_links.filter(|(index, _)| self.is_in_scope(&links[*index]));
        let of_links = of_links.map(|(_, finding)| self.with_original(finding));

        let ring = rings.get(&object.meta.uid);
        let is_in_ring = |link: &&Link| ring.is_some() && ring == rings.get(&link.reference.uid);
        let cycles = links.iter().filter(is_in_ring).filter(|link| self.is_in_scope(link));
        let stuck = self.stuck.get(&place).map(|finding| Finding::clone(finding));
        let findings = of_links.chain(cycles.map(findings::cycle)).chain(stuck);
        let mut findings = Vec::from_iter(findings);
        if self.threshold.is_some_and(|it| it.is_over(object.meta.deletion_timestamp))
            && self.filter.covers_owner_group(&object.resource.group)
        {
            findings.push(findings::stuck_terminating(object));
        }
        Case { snapshot, findings, has_dependents: self.has_dependents(place) }
    }

    pub fn iter(&self) -> impl Iterator<Item = Case> {
        self.places().map(|place| self.get(place))
    }

    fn is_in_scope(&self, link: &Link) -> bool {
        link.groups().any(|group| self.filter.covers_owner_group(group))
    }

    /// After a restore into another namespace, the reference still leads to the original.
    fn with_original(&self, finding: Finding) -> Finding {
        let original =
            || self.owners.everything().original(&self.owners.catalog, &finding.reference.uid);
        match (finding.code() == Code::UidMismatch).then(original).flatten() {
            Some(original) => findings::with_original(finding, original.namespace()),
            None => finding,
        }
    }

    /// Why owners that are in scope could not be looked up.
    pub(crate) fn failures(&self) -> impl Iterator<Item = Error> {
        let has_failed = self.owners.has_answer(|owner| matches!(owner, Owner::Unknown(_)));
        let places = self.places().take_while(move |_| has_failed);
        let links = places.flat_map(|place| self.snapshot(place).links);
        links.filter(|link| self.is_in_scope(link)).filter_map(|link| match link.owner {
            Owner::Unknown(error) => Some(*error),
            _ => None,
        })
    }
}
