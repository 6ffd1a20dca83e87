//! Checks an answer against its question, as an API server may ignore a selector.

use api_types::{Query, Selector};

use super::Item;

pub(super) struct Question<'a> {
    query: &'a Query,
    labels: Selector,
}

impl<'a> Question<'a> {
    pub(super) fn new(query: &'a Query) -> Self {
        Self { query, labels: query.labels.parse().unwrap_or_default() }
    }

    /// Whether the query asks for this object. One that will not parse may be it, so it counts.
    pub(super) fn is_about(&self, item: &Item) -> bool {
        let Query { name, namespace, .. } = self.query;
        let meta = match (name, self.labels.is_empty()) {
            (None, true) => return true,
            (Some(_), true) => item.outline(),
            (_, false) => item.meta(),
        };
        meta.ok().is_none_or(|meta| {
            name.as_ref().is_none_or(|name| *name == meta.name)
                && (namespace.is_empty() || *namespace == meta.namespace)
                && self.labels.matches(&meta.labels)
        })
    }
}

#[cfg(test)]
mod tests {
    use api_types::Resource;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_stranger_is_no_answer() {
        let query =
            Query::one(&Resource::namespaced("v1", "Pod", "pods"), "a", "web").labels("tier=1");
        let is_about =
            |metadata| Question::new(&query).is_about(&Item::from(&json!({"metadata": metadata})));
        assert!(is_about(json!({"namespace": "a", "name": "web", "labels": {"tier": "1"}})));
        assert!(!is_about(json!({"namespace": "a", "name": "db", "labels": {"tier": "1"}})));
        assert!(!is_about(json!({"namespace": "b", "name": "web", "labels": {"tier": "1"}})));
        assert!(!is_about(json!({"namespace": "a", "name": "web", "labels": {"tier": "2"}})));
        assert!(
            is_about(json!({"name": 7})),
            "an unreadable object must not pass for an absent one"
        );
    }
}
