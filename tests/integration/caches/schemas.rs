//! A CRD that changes under a running cache.

use common::{Category, Fields};
use harness::{Crd, Kind, Object, Plane, eventually, json};

use super::*;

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
    plane.create(&Kind("example.com/v1", "Pet").named("default", "rex"));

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
        let cache = Cache::new(common::Kind::new("example.com", "Pet", &["v1"])).reads(fields);
        let cluster = connect(plane.kubeconfig_for(&plane.token("default", account), "default"));
        let running = fill(&cache, &cluster);
        (cache, running)
    });
    let all = |what, holds: &dyn Fn(&Cache<Partial>, Vec<Need>) -> bool| {
        for (cache, (sources, _)) in &caches {
            let failing = || sources.failures().into_iter().map(|(need, _)| need).collect();
            eventually(what, || holds(cache, failing()));
        }
    };
    all("only the optional field is lacking, which is no fault", &|cache, failing| {
        failing.is_empty() && cache.lacks("spec.age") && !cache.lacks("spec.colour")
    });

    define(&["owner", "colour"]);
    all("no read answers, and the error names the field", &|cache, failing| {
        let error = cache.list("").err().filter(|error| error.is(Category::FieldMissing));
        error.is_some_and(|it| it.message.contains("lacks spec.keeper,"))
            && failing == [Need::Required]
    });

    define(&["keeper"]);
    all("reads answer again, and only the separable field is a fault", &|cache, failing| {
        let has_rex = cache.list("").is_ok_and(|pets| pets.len() == 1);
        has_rex && cache.lacks("spec.colour") && failing == [Need::Expected]
    });
    let requests = plane.requests("system:serviceaccount:default:chart");
    let lists = requests.iter().filter(|it| it.verb == "list" && it.resource == "pets");
    assert!(lists.count() >= 3, "objects that an earlier schema pruned stay in the cache");
}
