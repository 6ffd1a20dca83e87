//! The CRD of the LienSets, and the labels and bindings of a release.

use api_types::{Meta, Object};
use ownership::{guard::BindingSpec, protection::LienSet};
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::{Value, json};

/// These two labels say whose a LienSet, a policy or a binding is.
pub const RELEASE: &str = "kinship.dev/release";
pub const RELEASE_NAMESPACE: &str = "kinship.dev/release-namespace";

#[derive(Deserialize)]
pub(crate) struct Binding {
    pub metadata: Meta,
    pub spec: BindingSpec,
}

impl Object for Binding {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

/// The CustomResourceDefinition. `cargo xtask charts` writes it into the chart.
pub fn crd() -> Value {
    let settings =
        SchemaSettings::openapi3().with(|it| (it.inline_subschemas, it.meta_schema) = (true, None));
    let mut schema = settings.into_generator().into_root_schema_for::<LienSet>();
    // The API server allows no default for the metadata.
    schema
        .as_object_mut()
        .into_iter()
        .for_each(|it| it["properties"]["metadata"] = json!({"type": "object"}));
    let resource = LienSet::resource();
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": resource.to_string()},
        "spec": {
            "group": resource.group,
            "names": {"kind": resource.kind, "plural": resource.plural},
            "scope": "Cluster",
            "versions": [{
                "name": resource.version,
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}
