//! What a cluster serves, and what that means for a reference's `apiVersion` and `kind`.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use api_types::{
    Crd, Error, Name, OwnerRef, Resource, current_version, is_newer, split_api_version,
};

use crate::discovery::{DiscoveredGroup, DiscoveredResource};

/// One resource, with all of its served versions.
#[derive(Debug, Clone)]
pub struct Type {
    /// Most preferred first, and never empty.
    served: Vec<Arc<Resource>>,
    pub crd: Option<Arc<Crd>>,
    /// The Service of its conversion webhook.
    conversion: Option<Name>,
    verbs: Vec<String>,
    singular: String,
    short_names: Vec<String>,
    /// A dump may have objects of a type, and not say at which versions it is served.
    has_unknown_versions: bool,
}

impl Type {
    /// The version that references should name. Reading at it also needs no conversion webhook.
    pub fn current(&self) -> &Arc<Resource> {
        current_version(&self.served, self.crd.as_deref()).unwrap_or(&self.served[0])
    }

    pub fn versions(&self) -> impl Iterator<Item = &str> {
        self.served.iter().map(|resource| &*resource.version)
    }

    pub fn supports(&self, verbs: &[&str]) -> bool {
        verbs.iter().all(|verb| self.verbs.iter().any(|supported| supported == verb))
    }

    /// Whether the garbage collector works on its objects. It ignores Events.
    pub fn is_collected(&self) -> bool {
        self.supports(&["list", "watch", "delete"]) && !crate::builtin::is_event(self.current())
    }

    /// Whether it is neither built in nor known to have a CRD. An aggregated API server may list
    /// only the objects that the caller may `get`, so its lists do not show that one is gone.
    pub fn may_be_aggregated(&self) -> bool {
        self.crd.is_none() && !self.served[0].is_built_in()
    }

    /// Of several types that serve one object, the one that ranks lowest stands for it: one that the
    /// garbage collector works on, and if possible not another server's view of it.
    pub fn rank(&self) -> impl Ord + use<> {
        (!self.is_collected(), self.may_be_aggregated(), self.served[0].clone())
    }

    /// The Service that converts its objects between versions.
    pub fn conversion(&self) -> Option<&Name> {
        self.conversion.as_ref()
    }

    /// Whether nothing is known of it but that a reference in a dump names it.
    pub fn is_only_named(&self) -> bool {
        self.has_unknown_versions && self.verbs.is_empty()
    }

    /// Whether [`Type::versions`] are all that are served.
    pub fn has_known_versions(&self) -> bool {
        !self.has_unknown_versions
    }

    fn is_deprecated(&self, version: &str) -> bool {
        self.crd.as_ref().and_then(|crd| crd.version(version)).is_some_and(|v| v.deprecated)
    }
}

/// What the garbage collector makes of a reference's type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Current,
    /// It resolves, and the current version is newer or replaces a deprecated one.
    Behind,
    /// It resolves, and moving it to the current version would move it back.
    Ahead,
    /// The group serves the kind, but not at this version.
    Unserved,
    /// The group does not serve the kind at all.
    NoType,
    /// It does not resolve now, but the group's discovery is failing.
    Unsure,
}

impl Verdict {
    pub fn resolves(self) -> bool {
        matches!(self, Self::Current | Self::Behind | Self::Ahead)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Catalog {
    /// In discovery's order, which is kubectl's order of preference.
    types: Vec<Type>,
    /// By kind in lower case.
    kinds: HashMap<String, Vec<usize>>,
    /// The versions that do not answer, by group.
    unsure: BTreeMap<String, Vec<String>>,
    /// Why the CRDs could not be read. Storage versions are then unknown.
    crd_failure: Option<Error>,
    /// Every CRD, served or not, if they were listed along with this answer from discovery.
    listed_crds: Option<Vec<Arc<Crd>>>,
}

impl Catalog {
    pub fn new(groups: Vec<DiscoveredGroup>, crds: &[Arc<Crd>]) -> Self {
        let mut catalog = Self::default();
        for DiscoveredGroup { metadata, versions } in groups {
            let mut places = BTreeMap::new();
            for version in versions {
                if version.freshness == "Stale" {
                    catalog.unsure.entry(metadata.name.clone()).or_default().push(version.version);
                    continue;
                }
                for found in version.resources {
                    catalog.add(&mut places, &metadata.name, &version.version, found);
                }
            }
        }
        catalog.with_crds(crds)
    }

    fn add(
        &mut self,
        places: &mut BTreeMap<String, usize>,
        group: &str,
        version: &str,
        found: DiscoveredResource,
    ) {
        // An entry without a kind only carries subresources.
        let kind = found.response_kind.and_then(|mut kind| kind.remove("kind"));
        let Some(kind) = kind.filter(|kind| !kind.is_empty()) else { return };
        let place = *places.entry(found.resource.clone()).or_insert_with(|| {
            self.kinds.entry(kind.to_lowercase()).or_default().push(self.types.len());
            self.types.push(Type {
                served: Vec::new(),
                crd: None,
                conversion: None,
                verbs: found.verbs.unwrap_or_default(),
                singular: found.singular_resource,
                short_names: found.short_names.unwrap_or_default(),
                has_unknown_versions: false,
            });
            self.types.len() - 1
        });
        let (group, version, namespaced) =
            (group.into(), version.into(), found.scope == "Namespaced");
        self.types[place].served.push(Arc::new(Resource {
            group,
            plural: found.resource,
            version,
            kind,
            namespaced,
        }));
    }

    fn with_crds(mut self, crds: &[Arc<Crd>]) -> Self {
        let crds: HashMap<_, _> =
            crds.iter().map(|crd| ((&crd.spec.group, &crd.spec.names.plural), crd)).collect();
        for ty in &mut self.types {
            ty.crd =
                crds.get(&(&ty.served[0].group, &ty.served[0].plural)).map(|crd| Arc::clone(crd));
        }
        self
    }

    /// Records why the CRDs could not be read.
    #[must_use]
    pub fn without_crds(self, failure: Option<Error>) -> Self {
        Self { crd_failure: failure, ..self }
    }

    /// Records that these were all of the cluster's CRDs.
    #[must_use]
    pub fn with_listed_crds(self, crds: Vec<Arc<Crd>>) -> Self {
        Self { listed_crds: Some(crds), ..self }
    }

    pub fn listed_crds(&self) -> Option<&[Arc<Crd>]> {
        self.listed_crds.as_deref()
    }

    /// Records the Service of each conversion webhook, by the name of its CRD.
    #[must_use]
    pub fn with_conversions(mut self, mut services: HashMap<String, Name>) -> Self {
        for ty in &mut self.types {
            ty.conversion = services.remove(&ty.current().to_string());
        }
        self
    }

    /// Records the types whose served versions are not known. Any version of those counts as current.
    #[must_use]
    pub fn with_unknown_versions(mut self, is_unknown: impl Fn(&Resource) -> bool) -> Self {
        for ty in &mut self.types {
            ty.has_unknown_versions = is_unknown(&ty.served[0]);
        }
        self
    }

    /// This catalog with a newer answer from discovery. `None` if the types have changed, so that
    /// what is known of the CRDs is out of date.
    pub fn rediscovered(&self, groups: Vec<DiscoveredGroup>) -> Option<Self> {
        let fresh = Self::new(groups, &[]);
        let is_same = fresh.types().map(|ty| &ty.served).eq(self.types().map(|ty| &ty.served));
        is_same.then(|| Self { unsure: fresh.unsure, listed_crds: None, ..self.clone() })
    }

    /// What the cluster would serve with this CRD applied.
    #[must_use]
    pub fn with_applied(mut self, crd: &Crd, namespaced: bool) -> Self {
        let (group, names) = (&crd.spec.group, &crd.spec.names);
        let at = |version: &str| {
            Resource::new(&format!("{group}/{version}"), &names.kind, &names.plural, namespaced)
        };
        let served = crd.spec.versions.iter().filter(|version| version.served);
        let served: Vec<_> = served.map(|version| at(&version.name)).collect();
        self.types.retain(|ty| !ty.current().same_type(&at("")));
        self.types.extend((!served.is_empty()).then(|| Type {
            served,
            crd: Some(Arc::new(crd.clone())),
            conversion: None,
            verbs: ["list", "watch", "delete"].map(String::from).into(),
            singular: String::new(),
            short_names: Vec::new(),
            has_unknown_versions: false,
        }));
        self.kinds.clear();
        for (place, ty) in self.types.iter().enumerate() {
            self.kinds.entry(ty.served[0].kind.to_lowercase()).or_default().push(place);
        }
        self
    }

    /// The type that this resource is a version of.
    pub fn type_of(&self, resource: &Resource) -> Option<&Type> {
        self.of_kind(&resource.kind).find(|ty| ty.current().same_type(resource))
    }

    /// The API groups of which some version does not answer.
    pub fn unavailable(&self) -> impl Iterator<Item = &str> {
        self.unsure.keys().map(String::as_str)
    }

    pub(crate) fn unavailable_versions(&self, group: &str) -> impl Iterator<Item = &String> {
        self.unsure.get(group).into_iter().flatten()
    }

    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.types.iter()
    }

    /// The types of this kind, in any group. The collector also maps a kind in lower case.
    pub fn of_kind<'a>(&'a self, kind: &str) -> impl Iterator<Item = &'a Type> {
        let lower = kind.to_lowercase();
        let places = self.kinds.get(&lower).into_iter().flatten();
        places
            .map(|place| &self.types[*place])
            .filter(move |ty| kind == lower || ty.served[0].kind == kind)
    }

    pub fn find(&self, group: &str, kind: &str) -> Option<&Type> {
        let in_group = self.of_kind(kind).filter(|ty| ty.served[0].group == group);
        in_group.min_by_key(|ty| !ty.supports(&["list"]))
    }

    pub fn verdict(&self, reference: &OwnerRef) -> Verdict {
        self.judge(&reference.api_version, &reference.kind)
    }

    pub fn judge(&self, api_version: &str, kind: &str) -> Verdict {
        let (group, version) = split_api_version(api_version);
        let is_unsure = self.unsure.contains_key(group);
        let ty = match self.find(group, kind) {
            Some(ty) if ty.has_unknown_versions => return Verdict::Current,
            Some(ty) if ty.versions().any(|served| served == version) => ty,
            _ if is_unsure => return Verdict::Unsure,
            Some(_) => return Verdict::Unserved,
            None => return Verdict::NoType,
        };
        let current = &ty.current().version;
        // Without the whole picture, a reference that resolves is as good as any.
        if version == current || is_unsure || self.crd_failure.is_some() {
            Verdict::Current
        } else if is_newer(current, version)
            || ty.is_deprecated(version) && !ty.is_deprecated(current)
        {
            Verdict::Behind
        } else {
            Verdict::Ahead
        }
    }

    /// What is missing from the picture, as far as `matters` cares for the group.
    pub fn gaps(&self, matters: impl Fn(&str) -> bool) -> Vec<Error> {
        let unsure = self.unsure.keys().filter(|group| matters(group));
        unsure.map(|group| dead_group(group)).chain(self.crd_failure.clone()).collect()
    }

    /// Finds a type as kubectl does: by plural, singular, kind or short name, in any case, and
    /// optionally with `.group` or `.version.group`.
    pub fn named(&self, text: &str) -> Option<&Type> {
        let text = text.to_lowercase();
        let (name, rest) = text.split_once('.').unwrap_or((&text, ""));
        let is_long = |ty: &Type| {
            let resource = ty.current();
            [&resource.plural, &ty.singular, &resource.kind.to_lowercase()]
                .iter()
                .any(|n| *n == name)
        };
        let is_short = |ty: &Type| ty.short_names.iter().any(|short| short == name);
        let rank = |ty: &Type| {
            let group = &ty.current().group;
            let with_version = |version| {
                rest.trim_end_matches('.') == format!("{version}.{group}").trim_end_matches('.')
            };
            let is_exact = rest.is_empty() || rest == group || ty.versions().any(with_version);
            let fits = (is_long(ty) || is_short(ty)) && (is_exact || group.starts_with(rest));
            fits.then(|| (!is_exact, !is_long(ty)))
        };
        self.types()
            .filter_map(|ty| Some((rank(ty)?, ty)))
            .min_by_key(|(rank, _)| *rank)
            .map(|(_, ty)| ty)
    }
}

pub fn dead_group(group: &str) -> Error {
    Error::new("Unavailable", format!("the API group {group} does not answer discovery"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Verdict::*, *};

    /// `x.io` prefers v2, which serves no Gadget. Widgets are stored at `storage`.
    fn catalog(storage: &str, deprecated: &str) -> Catalog {
        let resource = |kind: &str| {
            let plural = format!("{}s", kind.to_lowercase());
            json!({"resource": plural, "responseKind": {"kind": kind}, "shortNames": [&plural[..2]]})
        };
        let both = [resource("Widget"), resource("Gadget")];
        let groups = json!([
            {"metadata": {"name": "x.io"}, "versions": [
                {"version": "v2", "resources": [resource("Widget")]},
                {"version": "v1", "resources": both},
                {"version": "v1beta1", "resources": both},
            ]},
            {"metadata": {"name": "y.io"}, "versions": [{"version": "v1", "resources": both}]},
            {"metadata": {"name": "dead.io"}, "versions": [{"version": "v1", "freshness": "Stale"}]},
        ]);
        let version = |name| json!({"name": name, "storage": name == storage, "deprecated": name == deprecated});
        let versions = ["v2", "v1", "v1beta1", "v0"].map(version);
        let crd = json!({"spec": {"group": "x.io", "names": {"kind": "Widget", "plural": "widgets"}, "versions": versions}});
        Catalog::new(
            serde_json::from_value(groups).unwrap(),
            &[serde_json::from_value(crd).unwrap()],
        )
    }

    #[test]
    fn verdicts() {
        for (storage, deprecated, api_version, kind, expected) in [
            ("v1", "", "x.io/v1", "Widget", Current),
            ("v1", "", "x.io/v1", "widget", Current),
            ("v1", "", "x.io/v1", "WIDGET", NoType),
            ("v1", "", "x.io/v1beta1", "Widget", Behind),
            ("v1", "", "x.io/v2", "Widget", Ahead),
            ("v1", "v2", "x.io/v2", "Widget", Behind),
            ("v0", "", "x.io/v2", "Widget", Current),
            ("v1", "", "x.io/v1", "Gadget", Current),
            ("v1", "", "x.io/v2", "Gadget", Unserved),
            ("v1", "", "z.io/v1", "Widget", NoType),
            ("v1", "", "dead.io/v1", "Widget", Unsure),
        ] {
            let verdict = catalog(storage, deprecated).judge(api_version, kind);
            assert_eq!(verdict, expected, "{api_version} {kind} stored at {storage}");
        }
    }

    /// The API server sends `"verbs": null` for a resource that only has subresources, as KubeVirt's do.
    #[test]
    fn discovery_may_have_null_verbs_which_kube_does_not_read() {
        let entry = json!({"resource": "virtualmachines", "responseKind": {}, "verbs": null});
        let document = json!({"items": [{"versions": [{"version": "v1", "resources": [entry]}]}]});
        serde_json::from_value::<crate::discovery::Discovery>(document.clone()).unwrap();
        let kubes =
            serde_json::from_value::<kube_core::discovery::v2::APIGroupDiscoveryList>(document);
        assert!(kubes.is_err(), "kube reads it now, so its types can replace ours");
    }

    #[test]
    fn kinds_are_named_as_kubectl_names_them() {
        let catalog = catalog("v1", "");
        let named = |text| catalog.named(text).map(|ty| ty.current().to_string());
        for text in ["widgets", "Widget", "wi", "widgets.x.io", "Widget.v2.x.io"] {
            assert_eq!(named(text).as_deref(), Some("widgets.x.io"), "{text}");
        }
        assert_eq!(named("wi.y").as_deref(), Some("widgets.y.io"));
        assert_eq!(named("widgets.z.io"), None);
    }
}
