//! A CRD that changes under a running cache.

use api_types::{Category, Fields, Meta};
use harness::{Crd, Kind, Object, Plane, eventually, json};

use super::*;

#[derive(serde::Deserialize)]
struct Pet {
    metadata: Meta,
    spec: Value,
}

impl api_types::Object for Pet {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

#[test]
fn a_cache_knows_nothing_while_its_crd_lacks_a_field_whoever_may_read_the_crd() {
    let plane = Plane::start();
    let crd = Crd::new("example.com", "Pet", "pets");
    plane.install(std::slice::from_ref(&crd));
    let define = |fields: &[&str]| {
        let fields = Value::from_iter(fields.iter().map(|name| (*name, json!({"type": "string"}))));
        let spec = json!({"type": "object", "properties": fields});
        let path = "/spec/versions/0/schema/openAPIV3Schema";
        let schema = json!({"type": "object", "properties": {"spec": spec}});
        plane.patch(&crd.manifest(), json!([{"op": "replace", "path": path, "value": schema}]));
    };
    define(&["keeper", "colour"]);
    let rex = Kind("example.com/v1", "Pet").named("default", "rex");
    let rex = rex.with(json!({"spec": {"keeper": "kim"}}));
    plane.create(&rex);
    define(&["owner", "colour"]);
    plane.wait(&rex, "its keeper is pruned", |rex| rex["spec"]["keeper"].is_null());

    let rbac = "rbac.authorization.k8s.io/v1";
    for (account, resources) in
        [("chart", ["pets", "customresourcedefinitions"]), ("tenant", ["pets"; 2])]
    {
        plane.create(&Kind("v1", "ServiceAccount").named("default", account));
        let names = json!(["pets.example.com"]);
        let rules = json!([
            {"apiGroups": ["*"], "resources": [resources[0]], "verbs": ["list", "watch"]},
            {"apiGroups": ["*"], "resources": [resources[1]], "verbs": ["list", "watch"], "resourceNames": names},
        ]);
        plane.create(&Kind(rbac, "ClusterRole").named("", account).with(json!({"rules": rules})));
        plane.create(&Kind(rbac, "ClusterRoleBinding").named("", account).with(json!({
            "roleRef": {"kind": "ClusterRole", "name": account},
            "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": account}],
        })));
    }
    let caches = ["chart", "tenant"].map(|account| {
        let fields = Fields::new().and("spec.keeper").separable("spec.colour").optional("spec.age");
        let cache = Cache::new(api_types::Kind::new("example.com", "Pet", &["v1"])).reads(fields);
        let cluster = connect(plane.kubeconfig_for(&plane.token("default", account), "default"));
        let running = fill(&cache, &cluster);
        (cache, running)
    });
    let all = |what, holds: &dyn Fn(&Cache<Pet>, Vec<Need>) -> bool| {
        for (cache, (sources, _)) in &caches {
            let failing = || sources.failures().into_iter().map(|(need, _)| need).collect();
            eventually(what, || holds(cache, failing()));
        }
    };
    let is_held = |cache: &Cache<Pet>, failing| {
        let error = cache.list("").err().filter(|error| error.is(Category::FieldMissing));
        error.is_some_and(|it| it.message.contains("lacks spec.keeper,"))
            && failing == [Need::Required]
    };
    all("no read answers, and the error names the field", &is_held);

    define(&["keeper"]);
    all("reads answer again, and only the separable field is a fault", &|cache, failing| {
        let Ok(pets) = cache.list("") else { return false };
        assert_eq!(pets[0].spec["keeper"], "kim", "it answers with what was pruned");
        assert!(cache.lacks("spec.age") && !cache.lacks("spec.keeper"));
        cache.lacks("spec.colour") && failing == [Need::Expected]
    });

    define(&["owner", "colour"]);
    all("the field is missed again", &is_held);
}
