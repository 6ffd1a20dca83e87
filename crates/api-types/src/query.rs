//! What to list or watch.

use std::{fmt, sync::Arc};

use crate::{
    Resource,
    text::{field_value, url_part},
};

/// A list request. One object is read as a list too: that needs no `get` right, and an empty
/// answer, unlike a 404, can only be about the object.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Query {
    pub resource: Arc<Resource>,
    /// Empty for all namespaces. Ignored for a cluster-scoped type.
    pub namespace: String,
    pub name: Option<String>,
    pub labels: String,
    /// A field selector, for a list with no `name`. Only an API server evaluates it.
    pub fields: String,
    pub metadata_only: bool,
    pub page_size: u32,
}

impl Query {
    /// By how much to enlarge the pages of a list that has expired. The API server keeps a list's
    /// snapshot for as little as five minutes, so the same list would only expire again.
    pub const GROWTH: u32 = 4;

    pub fn all(resource: &Arc<Resource>, namespace: &str) -> Self {
        Self {
            resource: resource.clone(),
            namespace: if resource.namespaced { namespace.into() } else { String::new() },
            name: None,
            labels: String::new(),
            fields: String::new(),
            metadata_only: false,
            page_size: 100,
        }
    }

    pub fn one(resource: &Arc<Resource>, namespace: &str, name: &str) -> Self {
        Self { name: Some(name.into()), ..Self::all(resource, namespace) }
    }

    /// The namespaces to list one by one. None means all, which takes one list.
    pub fn spread(namespaces: &[String]) -> impl Iterator<Item = &str> {
        namespaces.iter().map(String::as_str).chain(namespaces.is_empty().then_some(""))
    }

    /// Adds a label selector. Check values from users with [`Selector::is_value`](crate::Selector::is_value).
    #[must_use]
    pub fn labels(self, selector: impl Into<String>) -> Self {
        Self { labels: selector.into(), ..self }
    }

    #[must_use]
    pub fn metadata(self) -> Self {
        Self { metadata_only: true, page_size: 500, ..self }
    }

    /// The URL, with `parameters` already encoded.
    pub fn url(&self, parameters: &str) -> String {
        let mut url = format!("{}?{parameters}", self.resource.path(&self.namespace));
        if let Some(name) = &self.name {
            url += &format!("&fieldSelector=metadata.name%3D{}", url_part(&field_value(name)));
        } else if !self.fields.is_empty() {
            url += &format!("&fieldSelector={}", url_part(&self.fields));
        }
        if !self.labels.is_empty() {
            url += &format!("&labelSelector={}", url_part(&self.labels));
        }
        url
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.resource)?;
        match (&*self.namespace, &self.name) {
            ("", None) => Ok(()),
            ("", Some(name)) => write!(f, " {name}"),
            (namespace, None) => write!(f, " in {namespace}"),
            (namespace, Some(name)) => write!(f, " {namespace}/{name}"),
        }
    }
}
