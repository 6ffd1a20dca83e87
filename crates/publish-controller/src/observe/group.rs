//! The snapshot of one group request.

use std::{collections::BTreeMap, sync::Arc};

use api_client::{Cache, discovery};
use api_types::{Error, Name, Object, Result};

use super::Observer;
use crate::{
    Key,
    api::{By, GROUP_KIND, Group, MANAGED_BY, Phase, Request, VM_OPERATOR, origin},
    settings::Role,
    snapshot::{Child, GroupView, Snapshot},
};

impl Observer {
    pub(super) async fn group(&self, name: &Name) -> Result<Snapshot> {
        let Some(group) = self.caches.groups.get(name)? else { return Ok(Snapshot::Nothing) };
        let (resource, phase) = (self.caches.groups.resource()?, group.phase());
        let vanished = self.vanished(&group)?;
        let subject =
            self.subject(Key::Group(name.clone()), &resource, &group.metadata, phase, &vanished)?;
        let (role, requests) = (subject.role, self.caches.requests.resource()?);
        let (children, taken_names, dead_versions, vm_groups, libraries) = Default::default();
        let mut view = GroupView {
            subject,
            group,
            requests,
            children,
            taken_names,
            vanished,
            dead_versions,
            vm_groups,
            libraries,
        };
        if role == Role::Publisher || role == Role::Companion && phase == Phase::Torn {
            self.find_children(&mut view)?;
        }
        if role == Role::Publisher {
            view.dead_versions = self.dead_versions(&view).await?;
            if !view.group.is_fixed() && !matches!(phase, Phase::Complete | Phase::Torn) {
                let vm_groups = &self.caches.vm_groups;
                if !vm_groups.is_listed() && vm_groups.failure().is_none() {
                    return Ok(Snapshot::Outdated);
                }
                view.vm_groups = every(vm_groups, name.namespace())?;
                view.libraries = every(&self.caches.libraries, name.namespace())?;
            }
        }
        Ok(Snapshot::Group(Box::new(view)))
    }

    /// The children that the status shows at work, and that are gone with no delete seen.
    fn vanished(&self, group: &Group) -> Result<Vec<String>> {
        let (meta, mut names) = (&group.metadata, Vec::new());
        for image in group.status().images.iter().filter(|image| !image.conditions.is_empty()) {
            let name = &image.publish_request_name;
            if self.caches.requests.get(&Name::new(&meta.namespace, name))?.is_none()
                && !self.deleted.contains(&meta.key(), name)
            {
                names.push(name.clone());
            }
        }
        Ok(names)
    }

    /// A child refers to the group, or has lost its reference and is known by the group's status.
    /// A restored group also has the children that were restored with it.
    fn find_children(&self, view: &mut GroupView) -> Result<()> {
        let (meta, requests) = (&view.group.metadata, &self.caches.requests);
        let owned = requests.indexed(&By::Controller(&meta.uid).within(&meta.namespace))?;
        let mut children: BTreeMap<_, _> =
            owned.into_iter().map(|child| (child.metadata.name.clone(), child)).collect();
        if origin::is_restored(meta) {
            let made = requests.indexed(&By::Maker(&meta.name).within(&meta.namespace))?;
            let inherited = made.into_iter().filter(|request| is_inherited(&view.group, request));
            children.extend(inherited.map(|child| (child.metadata.name.clone(), child)));
        }
        for name in view.group.status().images.iter().map(|image| &image.publish_request_name) {
            match requests.get(&Name::new(&meta.namespace, name))? {
                _ if children.contains_key(name) => {}
                Some(request) if is_stray(&view.group, &request) => {
                    children.insert(name.clone(), request);
                }
                Some(_) => view.taken_names.push(name.clone()),
                None => {}
            }
        }
        for request in children.into_values() {
            let is_torn = request.phase() == Phase::Torn;
            let namesakes = if is_torn { self.caches.namesakes(&request)? } else { Vec::new() };
            view.children.push(Child { request, namesakes });
        }
        Ok(())
    }

    /// Discovery is asked only about a version other than the one that is being watched.
    async fn dead_versions(&self, view: &GroupView) -> Result<Vec<String>> {
        let references = view.children.iter().flat_map(|child| child.request.groups());
        let mut versions: Vec<_> =
            references.map(|(_, group)| group.version().to_owned()).collect();
        versions.retain(|version| *version != view.subject.target.resource.version);
        versions.dedup();
        if !versions.is_empty() {
            let served = discovery::served(&self.context.cluster, VM_OPERATOR, GROUP_KIND).await?;
            versions.retain(|version| served.iter().all(|served| served.version != *version));
        }
        Ok(versions)
    }
}

fn is_stray(group: &Group, request: &Request) -> bool {
    request.metadata.labels.get(MANAGED_BY) == Some(&group.metadata.uid)
        || request.metadata.name == group.child_name(&request.source().name)
}

/// Whether a request that an earlier group of this name made fits this group.
fn is_inherited(group: &Group, request: &Request) -> bool {
    let library = &request.spec.target.location.name;
    [&group.spec.target, &group.status().target].iter().all(|it| it.is_empty() || *it == library)
        && request.groups().all(|(_, owner)| owner.name == group.metadata.name)
}

/// A default is picked from all of a namespace's objects, so one that will not parse is an error.
fn every<T: Object>(cache: &Cache<T>, namespace: &str) -> Result<Vec<Arc<T>>> {
    match cache.unreadable(namespace).first() {
        Some(name) => {
            Err(Error::new("Unreadable", format!("cannot parse {} {name}", cache.resource()?)))
        }
        None => cache.list(namespace),
    }
}
