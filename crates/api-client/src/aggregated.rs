//! What an aggregated API's list does not prove.
//!
//! kube-apiserver lists every object, or refuses. Another server may list only those that the caller
//! may `get`, as OpenShift does with Projects, or answer every list by name with nothing.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use api_types::{Category, Crd, Error, Query, Resource, Result};
use http::Method;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use parking_lot::Mutex;
use serde_json::json;

use super::{Cluster, Item, JSON, METADATA, Request};

/// For how long a CRD that has been seen is taken to serve its type.
const REMEMBERED_FOR: Duration = Duration::from_secs(600);

const CAUSE: &str = "an aggregated API may list only what the caller may get";

#[derive(Default)]
pub(super) struct KnownCrds {
    groups: Mutex<Vec<&'static str>>,
    seen: Mutex<HashMap<String, Instant>>,
}

impl Cluster {
    /// Says that these API groups are made of CRDs, so that no right is needed to find that out.
    pub fn expect_crds(&self, groups: &[&'static str]) {
        self.crds.groups.lock().extend(groups);
    }

    /// Whether the CRD of this name is there now.
    pub(super) async fn has_crd(&self, name: &str) -> Result<bool> {
        let query = Query::one(&Crd::resource(), "", name).metadata();
        let mut pages = self.pages(&query);
        while let Some(page) = pages.next_unconfirmed().await? {
            if !page.items.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the type is neither built in nor known to have a CRD.
    pub(super) async fn may_be_aggregated(&self, resource: &Resource) -> Result<bool> {
        if resource.is_built_in() || self.crds.groups.lock().contains(&&*resource.group) {
            return Ok(false);
        }
        let name = resource.to_string();
        if self.crds.seen.lock().get(&name).is_some_and(|at| at.elapsed() < REMEMBERED_FOR) {
            return Ok(false);
        }
        match self.has_crd(&name).await {
            Ok(true) => self.crds.seen.lock().insert(name, Instant::now()),
            Err(error) if !error.is(Category::Forbidden) => {
                return Err(error.context("reading its CRD"));
            }
            _ => return Ok(true),
        };
        Ok(false)
    }

    /// For a list by name that was empty: the object, if it is there all the same.
    pub(super) async fn confirm_absence(&self, query: &Query, name: &str) -> Result<Option<Item>> {
        if !self.may_be_aggregated(&query.resource).await? {
            return Ok(None);
        }
        let url = query.resource.object_path(&query.namespace, name);
        match self.call(Request::get(&url, if query.metadata_only { METADATA } else { JSON })).await
        {
            Ok(object) => Ok(Some(Item::Json(object))),
            Err(error) if error.is(Category::NotFound) => Ok(None),
            Err(error) => Err(error.context(format!("cannot tell whether it is gone, as {CAUSE}"))),
        }
    }

    /// Fails if this list of many objects could leave some out.
    pub async fn ensure_exhaustive(&self, query: &Query) -> Result<()> {
        let Query { resource, namespace, .. } = query;
        if query.name.is_some() || !self.may_be_aggregated(resource).await? {
            return Ok(());
        }
        let resource_attributes = Some(ResourceAttributes {
            verb: Some("get".into()),
            group: Some(resource.group.clone()),
            resource: Some(resource.plural.clone()),
            namespace: Some(namespace.clone()),
            ..Default::default()
        });
        let spec = SelfSubjectAccessReviewSpec { resource_attributes, ..Default::default() };
        let body = json!(SelfSubjectAccessReview { spec, ..Default::default() }).to_string().into();
        let url = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        let review = self.call(Request { method: Method::POST, url, accept: JSON, body }).await?;
        let review: SelfSubjectAccessReview = Item::Json(review).parse()?;
        if review.status.is_some_and(|status| status.allowed) {
            return Ok(());
        }
        let message = format!(
            "the list of {query} may be incomplete, as {CAUSE}; let this account get {resource}"
        );
        Err(Error::from_status(403, message))
    }
}
