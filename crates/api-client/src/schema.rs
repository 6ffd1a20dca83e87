//! Reads the schema with which the API server prunes a custom resource.

use std::collections::HashMap;

use api_types::{Category, Crd, Query, Resource, Result, Schema, group_path, text::url_part};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Cluster, JSON, Request, item::parse_json};

impl Cluster {
    /// Returns `None` if no CRD defines this version of the type. An account that may not list the
    /// CRD gets the schema from the OpenAPI document, which is larger and a moment behind.
    pub(super) async fn schema(&self, resource: &Resource) -> Result<Option<Schema>> {
        match self.schema_in_crd(resource).await {
            Err(error) if error.is(Category::Forbidden) => self.published_schema(resource).await,
            result => result,
        }
        .map_err(|error| error.context(format!("reading the schema of {resource}")))
    }

    async fn schema_in_crd(&self, resource: &Resource) -> Result<Option<Schema>> {
        #[derive(Deserialize)]
        struct Definition {
            spec: Spec,
        }
        #[derive(Deserialize)]
        struct Spec {
            versions: Vec<Version>,
        }
        #[derive(Deserialize)]
        struct Version {
            name: String,
            schema: Option<Validation>,
        }
        #[derive(Deserialize)]
        struct Validation {
            #[serde(rename = "openAPIV3Schema")]
            root: Schema,
        }
        let query = Query::one(&Crd::resource(), "", &resource.to_string());
        let mut versions =
            self.find::<Definition>(&query).await?.into_iter().flat_map(|crd| crd.spec.versions);
        Ok(versions.find(|it| it.name == resource.version).and_then(|it| Some(it.schema?.root)))
    }

    async fn published_schema(&self, resource: &Resource) -> Result<Option<Schema>> {
        #[derive(Deserialize)]
        struct Document<'a> {
            #[serde(borrow)]
            components: Components<'a>,
        }
        #[derive(Deserialize)]
        struct Components<'a> {
            #[serde(borrow)]
            schemas: HashMap<String, &'a RawValue>,
        }
        let Resource { group, version, kind, .. } = resource;
        let path = format!("/openapi/v3{}/{}", group_path(group), url_part(version));
        let body = self.call(Request::get(&path, JSON)).await;
        // A document that is not there yet says nothing about the type, so it is not `NotServed`.
        let body = body.map_err(|error| match error.is(Category::NotServed) {
            true => api_types::Error::new("NoSchema", format!("{path} is not published")),
            false => error,
        })?;
        let name = Vec::from_iter(group.rsplit('.').chain([&**version, kind])).join(".");
        let schemas = parse_json::<Document>(&body)?.components.schemas;
        let unlisted = || api_types::Error::new("NoSchema", format!("{path} does not describe it"));
        parse_json(schemas.get(&name).ok_or_else(unlisted)?.get().as_bytes())
    }
}
