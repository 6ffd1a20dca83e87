//! Installs CRDs: stand-ins made from our own types, or upstream's from `KINSHIP_CRDS`.

mod prune;

use std::fs;
use std::path::Path;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::wait::limit;
use crate::{Client, Kind, Object, Verb, eventually_within, not_tested, setting, yaml};

/// A custom resource to install.
#[derive(Clone, Debug)]
pub struct Crd {
    manifest: Value,
    versions: Vec<String>,
    schema: Value,
    has_status: bool,
    always_stand_in: bool,
}

impl Crd {
    /// A namespaced resource at `v1` that accepts any fields.
    pub fn new(group: &str, kind: &str, plural: &str) -> Self {
        let names = json!({"kind": kind, "plural": plural});
        let spec = json!({"group": group, "names": names, "scope": "Namespaced"});
        Self {
            manifest: Kind::CRD.named("", &format!("{plural}.{group}")).with(json!({"spec": spec})),
            versions: vec!["v1".to_owned()],
            schema: structural(&json!({"type": "object"})),
            has_status: false,
            always_stand_in: false,
        }
    }

    /// Serves these versions, and stores the last.
    pub fn versions(mut self, versions: &[&str]) -> Self {
        self.versions = versions.iter().map(ToString::to_string).collect();
        self
    }

    /// Makes it cluster-scoped.
    pub fn cluster_scoped(self) -> Self {
        self.with(json!({"spec": {"scope": "Cluster"}}))
    }

    /// Types its `spec` as `T`. Fields that `T` lacks are kept.
    pub fn spec<T: JsonSchema>(mut self) -> Self {
        self.schema["properties"]["spec"] = schema::<T>();
        self
    }

    /// Types its `status` as `T`, and makes that a subresource. `Value` accepts anything.
    pub fn status<T: JsonSchema>(mut self) -> Self {
        self.schema["properties"]["status"] = schema::<T>();
        self.has_status = true;
        self
    }

    /// Merges `patch` into the stand-in's manifest, for labels or short names.
    pub fn with(mut self, patch: Value) -> Self {
        self.manifest = self.manifest.with(patch);
        self
    }

    /// Uses the stand-in even where `KINSHIP_CRDS` holds upstream's CRD.
    pub fn stand_in(mut self) -> Self {
        self.always_stand_in = true;
        self
    }

    /// `plural.group`.
    pub fn name(&self) -> &str {
        self.manifest.name()
    }

    /// The CustomResourceDefinition that [`Client::install`] creates.
    pub fn manifest(&self) -> Value {
        let folder = setting("KINSHIP_CRDS").filter(|_| !self.always_stand_in);
        if let Some(manifest) = folder.and_then(|folder| upstream(folder.as_ref(), self.name())) {
            return manifest;
        }
        let version = |name: &String| {
            json!({
                "name": name,
                "served": true,
                "storage": Some(name) == self.versions.last(),
                "schema": {"openAPIV3Schema": self.schema},
                "subresources": if self.has_status { json!({"status": {}}) } else { json!({}) },
            })
        };
        let versions: Vec<_> = self.versions.iter().map(version).collect();
        self.manifest.clone().with(json!({"spec": {"versions": versions}}))
    }
}

fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    structural(settings.into_generator().into_root_schema_for::<T>().as_value())
}

/// Keeps the types of a schema, in the form that a CRD needs. Our types name only the fields that
/// we use, so every object stays open and no field is required.
fn structural(schema: &Value) -> Value {
    let mut result = match schema["type"].as_str() {
        Some("object") if schema["additionalProperties"].is_object() => {
            let values = structural(&schema["additionalProperties"]);
            json!({"type": "object", "additionalProperties": values})
        }
        Some("object") => {
            let fields = schema["properties"].as_object().into_iter().flatten();
            let fields: Map<_, _> = fields.map(|(k, v)| (k.clone(), structural(v))).collect();
            json!({
                "type": "object",
                "properties": fields,
                "x-kubernetes-preserve-unknown-fields": true,
            })
        }
        Some("array") => json!({"type": "array", "items": structural(&schema["items"])}),
        Some(scalar) => json!({"type": scalar}),
        None => json!({"x-kubernetes-preserve-unknown-fields": true}),
    };
    if let Some(values) = schema.get("enum") {
        result["enum"] = values.clone();
    }
    result
}

fn upstream(folder: &Path, name: &str) -> Option<Value> {
    let entries = fs::read_dir(folder)
        .unwrap_or_else(|error| panic!("cannot read {} (KINSHIP_CRDS): {error}", folder.display()));
    entries.flatten().map(|entry| entry.path()).find_map(|path| {
        if path.is_dir() {
            return upstream(&path, name);
        }
        path.extension().filter(|ext| ["yaml", "yml", "json"].iter().any(|known| ext == known))?;
        let text = fs::read_to_string(&path).ok().filter(|text| text.contains(name))?;
        let documents = yaml::documents(&text)
            .unwrap_or_else(|error| panic!("cannot parse {}: {error}", path.display()));
        documents.into_iter().find(|crd| crd["kind"] == Kind::CRD.1 && crd.name() == name)
    })
}

/// Takes the validation rules that `refusal` quotes out of a schema, at any depth.
fn drop_rules(schema: &mut Value, refusal: &str) {
    if let Some(Value::Array(rules)) = schema.get_mut("x-kubernetes-validations") {
        rules.retain(|rule| !refusal.contains(&format!("Rule:{}", rule["rule"])));
    }
    match schema {
        Value::Object(fields) => fields.values_mut().for_each(|it| drop_rules(it, refusal)),
        Value::Array(items) => items.iter_mut().for_each(|it| drop_rules(it, refusal)),
        _ => {}
    }
}

impl Client {
    /// Creates these CRDs, and waits until they are served.
    #[track_caller]
    pub fn install(&self, crds: &[Crd]) {
        let created: Vec<_> = crds.iter().map(|crd| self.create_crd(crd.manifest())).collect();
        for crd in &created {
            self.wait_served(crd);
        }
    }

    /// Creates a CRD. An upstream one can have validation rules that call functions which an older
    /// API server lacks; those rules are left out.
    #[track_caller]
    fn create_crd(&self, mut manifest: Value) -> Value {
        match self.attempt(Verb::Create, &manifest) {
            Ok(created) => created,
            Err(refusal) if refusal.message.contains("undeclared reference") => {
                let name = manifest.name();
                not_tested(&format!("the rules of {name} that this API server cannot compile"));
                drop_rules(&mut manifest, &refusal.message);
                self.create(&manifest)
            }
            Err(refusal) => panic!("cannot create {}: {refusal}", manifest.title()),
        }
    }

    /// Makes the CRD `name` (`plural.group`) serve just these versions and store `storage`, as an
    /// operator's upgrade does. A version that it lacks is added as a copy of the stored one.
    #[track_caller]
    pub fn serve(&self, name: &str, served: &[&str], storage: &str) {
        let crd = self.get(&Kind::CRD.named("", name));
        let mut versions = crd.items("/spec/versions").to_vec();
        let stored = versions.iter().find(|version| version["storage"] == true).cloned();
        for name in served.iter().chain([&storage]) {
            if !versions.iter().any(|version| version["name"] == *name) {
                versions.extend(stored.clone().map(|stored| stored.with(json!({"name": name}))));
            }
        }
        for version in &mut versions {
            version["served"] = served.contains(&version.text("/name")).into();
            version["storage"] = (version["name"] == storage).into();
        }
        self.wait_served(&self.merge(&crd, json!({"spec": {"versions": versions}})));
    }

    /// Waits until discovery lists the served versions of `crd`, and no others.
    #[track_caller]
    pub fn wait_served(&self, crd: &Value) {
        let (group, plural) = (crd.text("/spec/group"), &crd["spec"]["names"]["plural"]);
        for version in crd.items("/spec/versions") {
            let path = format!("/apis/{group}/{}", version.text("/name"));
            eventually_within(limit(), &format!("{path} agrees with {}", crd.name()), || {
                let list = self.raw("GET", &path, None).unwrap_or_default();
                let listed = list.items("/resources").iter().any(|r| r["name"] == *plural);
                (version["served"] == listed).then_some(()).ok_or_else(|| list.to_string())
            });
        }
    }
}
