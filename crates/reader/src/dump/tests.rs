use std::fs;

use api_types::OwnerRef;
use ownership::{catalog::Verdict, snapshot::Owner};
use serde_json::{Value, json};

use super::*;

fn object(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    let metadata =
        json!({"namespace": namespace, "name": name, "uid": format!("{namespace}-{name}")});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

fn lost() -> OwnerRef {
    let [api_version, kind, name, uid] = ["x.io/v1", "Widget", "lost", "lost"].map(String::from);
    OwnerRef { api_version, kind, name, uid, ..OwnerRef::default() }
}

fn child(namespace: &str) -> String {
    let mut child = object("v1", "ConfigMap", namespace, "child");
    child["metadata"]["ownerReferences"] = json!([lost()]);
    child.to_string()
}

fn widget(namespace: &str) -> String {
    object("x.io/v1", "Widget", namespace, "other").to_string()
}

fn read(files: &[(&str, &str)]) -> Result<Dump> {
    read_with(files, Absence::FromAnyObject)
}

fn read_with(files: &[(&str, &str)], absence: Absence) -> Result<Dump> {
    let folder = tempfile::tempdir().unwrap();
    for (path, content) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    Dump::read(&[folder.path().into()], Keep::Details, absence, &Progress::default())
}

/// The namespaces, of `a` and `b`, in which the lost Widget is known to be gone.
fn judged(files: &[(&str, &str)]) -> String {
    judged_with(files, Absence::FromAnyObject)
}

fn judged_with(files: &[(&str, &str)], absence: Absence) -> String {
    let children = [("children/a.json", &*child("a")), ("children/b.json", &*child("b"))];
    let dump = read_with(&[&children, files].concat(), absence).unwrap();
    let is_gone = |namespace: &&str| match dump.graph.link(&dump.catalog, namespace, &lost()).owner
    {
        Owner::Gone(_) => true,
        Owner::Unknown(_) => false,
        other => panic!("{other:?}"),
    };
    ["a", "b"].into_iter().filter(is_gone).collect()
}

#[test]
fn a_type_is_gathered_where_it_has_an_object_or_an_empty_list() {
    let empty = r#"{"apiVersion": "x.io/v1", "kind": "WidgetList", "items": null}"#;
    assert_eq!(judged(&[]), "");
    assert_eq!(judged(&[("w.json", &widget("b"))]), "b");
    assert_eq!(judged(&[("namespaces/a/x.io/widgets.yaml", empty)]), "a");
    assert_eq!(judged(&[("cluster-resources/widgets/b.json", empty)]), "b");
    assert_eq!(judged(&[("a/widgets.json", empty)]), "a");
    assert_eq!(judged(&[("children/widgets.json", empty)]), "ab");
    assert_eq!(judged(&[("namespaces/c/x.io/widgets.yaml", empty)]), "");
    assert_eq!(
        judged(&[("a/all.json", r#"{"apiVersion": "v1", "kind": "List", "items": []}"#)]),
        ""
    );
}

#[test]
fn only_a_typed_list_or_a_support_bundle_is_known_to_be_whole() {
    let judged = |path, content: &str| judged_with(&[(path, content)], Absence::FromWholeLists);
    let list = |kind: &str, namespace| {
        format!(
            r#"{{"apiVersion": "x.io/v1", "kind": "{kind}", "items": [{}]}}"#,
            widget(namespace)
        )
    };
    assert_eq!(judged("w.json", &widget("a")), "");
    assert_eq!(judged("w.json", &list("List", "a")), "");
    assert_eq!(judged("w.json", &format!("[{}]", widget("a"))), "");
    assert_eq!(judged("resources/widgets.x.io/namespaces/a/other.json", &widget("a")), "");
    assert_eq!(judged("w.json", &list("WidgetList", "a")), "a");
    assert_eq!(judged("w.json", &(list("List", "a") + &list("WidgetList", "b"))), "b");
    assert_eq!(
        judged("cluster-resources/custom-resources/w/a.json", &format!("[{}]", widget("a"))),
        "a"
    );
}

#[test]
fn yaml_that_was_appended_with_no_marker_is_read_whole_or_refused() {
    let item =
        |name| format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: {name}, uid: {name}}}\n");
    let list = |name| {
        let item = item(name).trim_end().replace('\n', "\n  ");
        format!("apiVersion: v1\nitems:\n- {item}\nkind: List\nmetadata: {{}}\n")
    };
    let objects = |text: String| read(&[("all.yaml", &text)]).map(|dump| dump.graph.len());
    assert_eq!(objects(list("a") + &list("b") + &list("c")), Ok(3));
    assert_eq!(objects(item("a") + &list("b") + &item("c")), Ok(3));
    assert_eq!(objects((list("a") + "\u{feff}" + &list("b")).replace('\n', "\r\n")), Ok(2));
    assert_eq!(objects(item("a") + "metadata: {name: b, uid: b}\n"), Ok(1));
    for second in ["kind: Pod\napiVersion: v1\n", "metadata: {name: b, uid: b}\napiVersion: v1\n"] {
        let error = objects(item("a") + second).unwrap_err().message;
        assert!(error.contains("is given twice; put a line with ---"), "{error}");
    }
}

#[test]
fn what_may_hide_the_owner_leaves_its_type_ungathered() {
    let (a, b) = (widget("a"), widget("b"));
    let cut = format!("{a}\n{{\"kind\": ");
    let page = format!(r#"{{"kind": "List", "metadata": {{"continue": "x"}}, "items": [{a}]}}"#);
    let no_uid = r#"{"apiVersion": "x.io/v1", "kind": "Widget", "metadata": {"name": "lost"}}"#;
    assert_eq!(judged(&[("1.json", &cut), ("2.json", &a), ("3.json", &b)]), "b");
    assert_eq!(judged(&[("1.json", &page), ("3.json", &b)]), "b");
    assert_eq!(judged(&[("w/other.json", &a), ("w/lost.json", "{")]), "");
    assert_eq!(judged(&[("w/other.json", &a), ("Widget_a_lost.yaml", "{")]), "");
    assert_eq!(judged(&[("w/other.json", &a), ("w/x.json", no_uid)]), "");
    assert_eq!(judged(&[("w/other.json", &a), ("w/unrelated.json", "{")]), "a");
}

#[test]
fn versions_are_judged_by_discovery_or_the_crd_and_not_by_objects() {
    let mut crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "widgets.x.io");
    crd["spec"] = json!({
        "group": "x.io", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": true}, {"name": "v2", "served": true, "storage": true}],
    });
    let version = json!({"groupVersion": "x.io/v2", "version": "v2"});
    let groups = json!([{"name": "x.io", "versions": [version], "preferredVersion": version}]);
    let resources = json!([{"groupVersion": "x.io/v2", "resources": [{"name": "widgets", "kind": "Widget", "namespaced": true}]}]);
    let verdicts = |more: &[(&str, &Value)]| {
        let more: Vec<_> = more.iter().map(|(path, it)| (*path, it.to_string())).collect();
        let widget = widget("a");
        let files = more.iter().map(|(path, it)| (*path, &**it)).chain([("a.json", &*widget)]);
        let dump = read(&Vec::from_iter(files)).unwrap();
        ["x.io/v0", "x.io/v1"].map(|version| dump.catalog.judge(version, "Widget"))
    };
    assert_eq!(verdicts(&[]), [Verdict::Current; 2]);
    assert_eq!(verdicts(&[("z.json", &crd)]), [Verdict::Unserved, Verdict::Behind]);
    assert_eq!(
        verdicts(&[("groups.json", &groups), ("resources.json", &resources)]),
        [Verdict::Unserved; 2]
    );
    assert_eq!(verdicts(&[("resources.json", &resources)]), [Verdict::Current; 2]);
}

#[test]
fn the_version_is_the_server_s() {
    let minor = |version: Value| {
        read(&[("a.json", &widget("a")), ("b.json", &version.to_string())]).unwrap().minor
    };
    let of = |minor| json!({"major": "1", "minor": minor, "gitVersion": "v1"});
    assert_eq!(minor(json!({"info": of("31"), "string": "v1"})), Some(31));
    assert_eq!(minor(json!({"clientVersion": of("34"), "serverVersion": of("30+")})), Some(30));
    assert_eq!(minor(json!({"clientVersion": of("30")})), None);
    assert_eq!(minor(json!({"info": {"minor": "2"}})), None);
}

#[test]
fn an_object_is_kept_once_under_each_type_and_a_secret_s_data_never() {
    let mut secret = object("v1", "Secret", "a", "s");
    secret["data"] = json!({"password": "hunter2"});
    secret["metadata"]["annotations"] =
        json!({"kubectl.kubernetes.io/last-applied-configuration": "hunter2"});
    let twin = object("y.io/v1", "Widget", "a", "other").to_string();
    let (secret, widget) = (secret.to_string(), widget("a"));
    let dump =
        read(&[("1.json", &secret), ("2.yaml", &secret), ("3.json", &widget), ("4.json", &twin)])
            .unwrap();
    assert_eq!((dump.graph.len(), dump.graph.originals(&dump.catalog).count()), (3, 2));
    let kept = dump.extras.item(dump.graph.node(0)).parse::<Value>().unwrap().to_string();
    assert!(kept.contains("\"a-s\"") && !kept.contains("hunter2"), "{kept}");
}

#[test]
fn input_with_no_object_says_what_it_had() {
    let error = |content| read(&[("a.yaml", content)]).err().unwrap().message;
    assert!(error("a: b").ends_with("found no Kubernetes object"));
    assert!(
        error("{apiVersion: v1, kind: Pod, metadata: {name: a}}").contains("these are manifests")
    );
    assert!(
        error("metadata: {name: a, uid: b}")
            .ends_with("a.yaml:1: an object has a UID, but no `kind`")
    );
    assert!(
        error("metadata: {uid: b, finalizers: hunter2}")
            .ends_with("metadata.finalizers is not valid")
    );
}

#[test]
fn a_velero_backup_has_only_some_cluster_scoped_objects() {
    let is_gone = |path| {
        let dump = read(&[(path, &widget("")), ("child.json", &child("a"))]).unwrap();
        matches!(dump.graph.link(&dump.catalog, "a", &lost()).owner, Owner::Gone(_))
    };
    assert!(is_gone("widgets/other.json"));
    assert!(!is_gone("resources/widgets.x.io/cluster/other.json"));
    assert!(!is_gone("resources/widgets.x.io/v1-preferredversion/cluster/other.json"));
    assert_eq!(judged(&[("resources/widgets.x.io/namespaces/cluster/w.json", &widget("a"))]), "a");
}

#[test]
fn an_old_support_bundle_s_objects_get_their_kind_from_its_paths() {
    let untyped = |name| json!({"metadata": {"name": name, "uid": name}});
    let crds = json!({"metadata": {"resourceVersion": "1"}, "items": [untyped("widgets.x.io")]});
    let dump = read(&[
        ("cluster-resources/custom-resource-definitions.json", &crds.to_string()),
        ("cluster-resources/nodes.json", &json!([untyped("node")]).to_string()),
    ]);
    let dump = dump.unwrap();
    let kinds = Vec::from_iter(dump.graph.nodes().map(|node| &*node.resource().kind));
    assert_eq!((kinds, &dump.problems[..]), (vec!["CustomResourceDefinition", "Node"], &[][..]));
}

#[test]
fn the_lists_of_support_bundle_kit_are_whole_even_when_empty() {
    let list = |items: &str| {
        format!("apiVersion: v1\nitems: [{items}]\nkind: List\nmetadata:\n  continue: \"null\"\n")
    };
    let judged = |path, items| judged_with(&[(path, &list(items))], Absence::FromWholeLists);
    let in_b = widget("b");
    assert_eq!(judged("yamls/namespaced/a/x.io/v1/widgets.yaml", ""), "a");
    assert_eq!(judged("yamls/namespaced/b/x.io/v1/widgets.yaml", &in_b), "b");
    assert_eq!(judged("yamls/cluster/x.io/v1/widgets.yaml", ""), "ab");
    assert_eq!(judged("yamls/namespaced/a/x.io/v1/gadgets.yaml", ""), "");

    let mut role = object("rbac.authorization.k8s.io/v1", "Role", "a", "r");
    role["rules"] = "null".into();
    role["metadata"]["creationTimestamp"] = "null".into();
    role["metadata"]["labels"] = json!({"empty": "null"});
    let secret = object("v1", "Secret", "a", "s").to_string();
    let dump = read(&[
        ("yamls/namespaced/a/rbac.authorization.k8s.io/v1/roles.yaml", &list(&role.to_string())),
        ("yamls/namespaced/a/v1/secrets.yaml", &list(&secret)),
    ]);
    let dump = dump.unwrap();
    assert_eq!(dump.problems, []);
    assert!(dump.matches(dump.graph.node(0), &"empty=".parse().unwrap()));
    assert!(!dump.graph.covers(&Query::all(dump.graph.node(1).resource(), "a")));
}

#[test]
fn progress_is_reported_while_the_files_are_read() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, String::from_iter((0..600).map(|number| widget(&number.to_string()))))
        .unwrap();
    let (sender, updates) = std::sync::mpsc::channel();
    let progress = Progress::new(move |update| sender.send(update).unwrap());
    Dump::read(&[file.path().into()], Keep::Details, Absence::FromAnyObject, &progress).unwrap();
    use crate::Update::*;
    let expected = [Start("reading files", 0), Read(256), Read(512), Finish];
    assert_eq!(Vec::from_iter(updates.try_iter()), expected);
}
