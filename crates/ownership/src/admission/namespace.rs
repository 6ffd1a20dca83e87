//! Whether a policy or a binding applies to all of one namespace, of which only the name is known.

use api_types::{Pairs, Resource};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::{Matching, selects};

/// The API server keeps this label on every Namespace, with the Namespace's name as its value.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

impl Matching {
    /// As [`Matching::matches_every_delete`], within a namespace if one is given. A selector that
    /// reads any other label than the name does not count, because that label can be changed.
    pub(crate) fn matches_every_delete_in(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
    ) -> bool {
        let Some(namespace) = namespace else { return self.matches_every_delete(resource) };
        let selector = &self.namespace_selector;
        let terms = selector.match_expressions.iter().flatten().map(|term| &term.key);
        let mut keys = terms.chain(selector.match_labels.iter().flat_map(|it| it.keys()));
        let labels = Pairs::from_iter([(NAME_LABEL, namespace)]);
        let rest = Self { namespace_selector: LabelSelector::default(), ..self.clone() };
        keys.all(|key| key == NAME_LABEL)
            && selects(selector, Some(&labels)) == Some(true)
            && rest.matches_every_delete(resource)
    }
}
