//! What an audit hands over about an object, beyond what a read of it and of its owners shows.

use std::{collections::HashMap, sync::Arc};

use audit::Audit;
use ownership::snapshot::{Owner, Seen, Snapshot};

use super::Key;

pub enum Audited {
    /// `fix` keeps the whole audit. While that is fresh, it serves in place of a look-up.
    InAudit { audit: Arc<Audit>, place: u32, is_fresh: bool },
    /// The controller lets the audit go.
    Noted(Arc<Searched>),
}

/// What the audit's scan has shown.
pub struct Searched {
    pub uid: Box<str>,
    pub has_dependents: bool,
    owners: Box<[Sought]>,
}

/// The UID in a reference, and the object that has it where that is not the owner which is named.
type Sought = (Box<str>, Option<Arc<Seen>>);

impl Searched {
    /// Objects share what is in `found`.
    fn new(
        snapshot: Snapshot,
        has_dependents: bool,
        found: &mut HashMap<String, Arc<Seen>>,
    ) -> Self {
        let owners = snapshot.links.into_iter().map(|link| {
            let elsewhere = match link.owner {
                Owner::Elsewhere(it) => {
                    Some(found.entry(it.meta.uid.clone()).or_insert(it).clone())
                }
                _ => None,
            };
            (link.reference.uid.into(), elsewhere)
        });
        let owners = Box::from(Vec::from_iter(owners).as_slice());
        Self { uid: snapshot.object.meta.uid.into(), has_dependents, owners }
    }

    /// Completes the answer of a look-up for the owner with this UID.
    pub fn complete(&self, uid: &str, owner: Owner) -> Owner {
        match (owner, self.owners.iter().find(|(sought, _)| **sought == *uid)) {
            (there @ Owner::There(_), _) => there,
            (owner, Some((_, elsewhere))) => {
                owner.or_found(elsewhere.clone().map(Owner::Elsewhere))
            }
            // A new reference has not been searched for, and waits for the next audit.
            (_, None) => Owner::Unasked,
        }
    }
}

impl Audited {
    /// Every case of the audit.
    pub fn all(audit: &Arc<Audit>) -> HashMap<Key, Self> {
        let entry = |place| {
            let audited =
                Self::InAudit { audit: audit.clone(), place: place as u32, is_fresh: true };
            (Key::from(audit.cases.node(place)), audited)
        };
        audit.cases.places().map(entry).collect()
    }

    /// The cases that are due.
    pub fn noted(audit: &Audit, is_due: impl Fn(&Snapshot) -> bool) -> HashMap<Key, Self> {
        let (cases, mut found) = (&audit.cases, HashMap::new());
        let entry = |place| {
            let snapshot = Some(cases.snapshot(place)).filter(&is_due)?;
            let searched = Searched::new(snapshot, cases.has_dependents(place), &mut found);
            Some((Key::from(cases.node(place)), Self::Noted(searched.into())))
        };
        cases.places().filter_map(entry).collect()
    }

    /// Also gives the audit's snapshot, the first time.
    pub fn take(&mut self) -> (Arc<Searched>, Option<Snapshot>) {
        match self {
            Self::Noted(searched) => (searched.clone(), None),
            Self::InAudit { audit, place, is_fresh } => {
                let (cases, place) = (&audit.cases, *place as usize);
                let (snapshot, has_dependents) =
                    (cases.snapshot(place), cases.has_dependents(place));
                let fresh = std::mem::take(is_fresh).then(|| snapshot.clone());
                (Searched::new(snapshot, has_dependents, &mut HashMap::new()).into(), fresh)
            }
        }
    }

    pub fn refresh(&mut self) {
        if let Self::InAudit { is_fresh, .. } = self {
            *is_fresh = true;
        }
    }
}
