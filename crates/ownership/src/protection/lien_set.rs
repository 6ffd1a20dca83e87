//! The custom resource in which `delete-guard` keeps its liens, and its policy reads them.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, LazyLock},
};

use api_types::{Meta, Name, Object, Propagation, Query, Resource};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;

/// Some of the liens of one release of delete-guard. Only that controller should write it.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct LienSet {
    #[serde(default)]
    pub metadata: Meta,
    pub spec: LienSetSpec,
}

/// By the UID of an object, the protected objects that its delete would take, one of each kind.
pub type Liens = BTreeMap<Box<str>, Box<[ProtectedName]>>;

/// Each field maps the UID of an object to the protected objects that its delete would take. It names one of each kind.
// The API server would otherwise repeat every UID in `managedFields`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct LienSetSpec {
    /// Every delete of these objects is refused.
    pub any_delete: Liens,
    /// A delete of these objects is refused unless it orphans their dependents.
    pub cascading_delete: Liens,
    /// Only a foreground delete of these objects is refused.
    pub foreground_delete: Liens,
}

/// Which deletes a lien refuses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Deletes {
    Any,
    Cascading,
    Foreground,
}

impl Deletes {
    /// Each with the policy that it is the last to refuse, the widest first.
    pub(super) const ALL: [(Self, Propagation); 3] = [
        (Self::Any, Propagation::Orphan),
        (Self::Cascading, Propagation::Background),
        (Self::Foreground, Propagation::Foreground),
    ];

    pub fn include(self, policy: Propagation) -> bool {
        Self::ALL.iter().any(|(deletes, last)| *last == policy && self <= *deletes)
    }
}

impl LienSet {
    pub fn resource() -> &'static Arc<Resource> {
        static RESOURCE: LazyLock<Arc<Resource>> = LazyLock::new(|| {
            Resource::cluster_scoped("kinship.dev/v1alpha1", "LienSet", "liensets")
        });
        &RESOURCE
    }

    pub fn is(resource: &Resource) -> bool {
        Self::resource().same_type(resource)
    }
}

impl Object for LienSet {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

impl LienSetSpec {
    fn maps(&self) -> [(Deletes, &Liens); 3] {
        [
            (Deletes::Any, &self.any_delete),
            (Deletes::Cascading, &self.cascading_delete),
            (Deletes::Foreground, &self.foreground_delete),
        ]
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Deletes, &[ProtectedName])> {
        let maps = self.maps().into_iter();
        maps.flat_map(|(deletes, map)| map.iter().map(move |(uid, all)| (&**uid, deletes, &**all)))
    }

    /// The widest lien on the object with this UID.
    pub fn get(&self, uid: &str) -> Option<(Deletes, &[ProtectedName])> {
        self.maps().into_iter().find_map(|(deletes, map)| Some((deletes, &**map.get(uid)?)))
    }

    pub fn insert(&mut self, uid: &str, deletes: Deletes, protected: &[ProtectedName]) {
        let map = match deletes {
            Deletes::Any => &mut self.any_delete,
            Deletes::Cascading => &mut self.cascading_delete,
            Deletes::Foreground => &mut self.foreground_delete,
        };
        map.insert(uid.into(), protected.into());
    }
}

/// `Kind.group namespace/name`, without the group or the namespace where there is none.
#[derive(
    Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct ProtectedName(Arc<str>);

impl ProtectedName {
    pub fn new(Resource { kind, group, .. }: &Resource, name: &Name) -> Self {
        Self(format!("{kind}{}{group} {name}", if group.is_empty() { "" } else { "." }).into())
    }

    pub fn group_and_kind(&self) -> (&str, &str) {
        let ty = self.0.split(' ').next().unwrap_or_default();
        ty.split_once('.').map_or(("", ty), |(kind, group)| (group, kind))
    }

    pub fn name(&self) -> Name {
        let name = self.0.split_once(' ').map_or("", |(_, name)| name);
        let (namespace, name) = name.split_once('/').unwrap_or(("", name));
        Name::new(namespace, name)
    }

    /// Reads the object's metadata, if its type is served.
    pub fn query(&self, catalog: &Catalog) -> Option<Query> {
        let ((group, kind), name) = (self.group_and_kind(), self.name());
        Some(
            Query::one(catalog.find(group, kind)?.current(), name.namespace(), name.name())
                .metadata(),
        )
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ProtectedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
