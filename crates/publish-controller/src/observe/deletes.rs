//! Remembers which children of groups this process has seen being deleted.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use api_client::Change;
use api_types::Name;
use parking_lot::Mutex;

use super::Caches;
use crate::{
    Key,
    api::{By, Group, Request},
};

/// For each group, the names of its children that were deleted and have not come back.
#[derive(Clone, Default)]
pub struct DeletedChildren(Arc<Mutex<HashMap<Name, BTreeSet<String>>>>);

impl DeletedChildren {
    pub fn follow_request(&self, caches: &Caches, change: &Change<'_, Request>) {
        let Some(child) = change.name() else { return };
        for key in caches.groups_by(By::Child(child.name()), child.namespace()) {
            let (Key::Group(group), mut groups) = (key, self.0.lock()) else { continue };
            if change.deleted().is_some() {
                groups.entry(group).or_default().insert(child.name().into());
            } else if let Some(deleted) = groups.get_mut(&group) {
                deleted.remove(child.name());
            }
        }
    }

    pub fn follow_group(&self, change: &Change<'_, Group>) {
        if let Change::Object { name, new: None, .. } = change {
            self.0.lock().remove(name);
        }
    }

    pub fn contains(&self, group: &Name, child: &str) -> bool {
        self.0.lock().get(group).is_some_and(|deleted| deleted.contains(child))
    }
}
