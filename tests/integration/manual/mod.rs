//! The README's examples and the guides. Each test builds the cluster that its page describes,
//! runs the page's commands in order, and compares the outputs. `KINSHIP_REWRITE=1` writes the
//! outputs into the pages instead.

mod page;

use harness::dumps::{Everything, pack, restored};
use harness::metal3::{self, HOST, Node};
use harness::migrator::{cluster_api, cluster_tree, controlling, owned};
use harness::workloads::*;
use harness::{Crd, Kind, Object, Plane, Value, json, protection, root};

use self::page::Page;

const DATABASE: Kind = Kind("example.com/v1", "Database");
const OPERATOR: &str = "database-operator";

fn guide(name: &str, plane: &Plane) -> Page {
    Page::open(&format!("docs/guides/{name}.md"), plane)
}

fn cluster(namespaces: &[&str]) -> Plane {
    let plane = Plane::start();
    plane.install(&[Crd::new("example.com", DATABASE.1, "databases")]);
    plane.create_all(namespaces.iter().map(|name| Kind::NAMESPACE.named("", name)));
    plane.start_manager(&[DELETING_CONTROLLERS]);
    plane
}

/// A Database that has its operator's finalizer, and owns a Secret and, on this volume, a claim.
fn database(plane: &Plane, namespace: &str, name: &str, volume: Option<&str>) -> Value {
    let database = with_finalizers(DATABASE.named(namespace, name), &["example.com/backup"]);
    let database = plane.apply(&database, OPERATOR);
    let owner = [controlling(database.reference())];
    plane.create(&owned(Kind::SECRET.named(namespace, &format!("{name}-password")), &owner));
    if let Some(volume) = volume {
        let [claim, _] = plane.bound_claim(namespace, &format!("{name}-data"), volume, "Delete");
        plane.merge(&claim, owned(json!({}), &owner));
    }
    database
}

/// Does the operator's part in the deletion of a Database.
fn let_go(plane: &Plane, database: &Value) {
    plane.wait(database, "it is terminating", Object::terminating);
    plane.merge(database, with_finalizers(json!({}), &[]));
}

/// Runs a command that deletes the Database and waits for it, while the operator does its part.
fn beside_operator(plane: &Plane, database: &Value, command: impl FnOnce() -> i32) {
    std::thread::scope(|scope| {
        scope.spawn(|| let_go(plane, database));
        assert_eq!(command(), 0);
    });
}

/// Deletes `shop`, and waits until the namespace controller has done what it can.
fn delete_shop(plane: &Plane) {
    let shop = Kind::NAMESPACE.named("", "shop");
    plane.delete(&shop);
    plane.wait(&shop, "finalizers hold it", |now| {
        now.condition("NamespaceFinalizersRemaining").is_some_and(|it| it["status"] == "True")
    });
}

#[test]
fn every_guide_has_a_test() {
    for file in std::fs::read_dir(root().join("docs/guides")).unwrap() {
        let path = file.unwrap().path();
        let call = format!("guide({:?}, ", path.file_stem().unwrap());
        assert!(include_str!("mod.rs").contains(&call), "no test runs {}", path.display());
    }
}

#[test]
fn the_readme() {
    let plane = cluster(&["shop"]);
    plane.operator("shop", OPERATOR, "example.com");
    database(&plane, "shop", "orders", None);
    let mut page = Page::open("README.md", &plane);
    assert_eq!(page.run_through("impact"), 3);
    page.finish();
}

#[test]
fn before_a_delete() {
    let plane = cluster(&["shop", "operators", "blog"]);
    plane.operator("shop", OPERATOR, "example.com");
    let orders = database(&plane, "shop", "orders", Some("pv-1"));
    let mut page = guide("before-a-delete", &plane);
    assert_eq!(page.run_through("impact ns/shop"), 3);
    beside_operator(&plane, &orders, || page.run_through("delete ns/shop"));
    plane.wait_gone(&Kind::NAMESPACE.named("", "shop"));
    assert!(!plane.get(&Kind("v1", "PersistentVolume").named("", "pv-1")).terminating());

    plane.operator("operators", OPERATOR, "example.com");
    database(&plane, "blog", "posts", Some("pv-2"));
    page.run_through("tree");
    page.finish();
}

#[test]
fn removing_an_operator() {
    let plane = cluster(&["operators", "blog", "gitops"]);
    let rules = json!([{"apiGroups": ["example.com"], "resources": ["*"], "verbs": ["*"]}]);
    plane.account("operators", OPERATOR, rules);
    let chart = plane.folder().join(OPERATOR);
    let service = service("operators", OPERATOR);
    let files = [
        ("Chart.yaml", json!({"apiVersion": "v2", "name": OPERATOR, "version": "1.0.0"})),
        ("templates/deployment.yaml", deployment("operators", OPERATOR)),
        ("templates/service.yaml", service.clone()),
    ];
    harness::dumps::write(&files.map(|(path, it)| (path.into(), it.to_string())).into(), &chart);
    let install = ["install", OPERATOR, chart.to_str().unwrap(), "-n", "operators"];
    plane.tool("helm").exec(&install).expect(0);
    plane.create(&webhook("databases", &service, "blog", &["CREATE"], &["pods"]));
    let posts = database(&plane, "blog", "posts", None);
    let mut page = guide("removing-an-operator", &plane);
    assert_eq!(page.run_through("impact --helm"), 3);
    beside_operator(&plane, &posts, || page.run_through("delete database"));
    assert_eq!(page.run_through("delete --helm"), 0);
    plane.wait_gone(&service);

    const FLUX: &str = "kustomize.toolkit.fluxcd.io";
    plane.install(&[Crd::new(FLUX, "Kustomization", "kustomizations")]);
    plane.operator("gitops", "kustomize-controller", FLUX);
    let labels = json!({format!("{FLUX}/name"): "apps", format!("{FLUX}/namespace"): "gitops"});
    plane.create(&Kind::NAMESPACE.named("", "shop").with(json!({"metadata": {"labels": labels}})));
    plane.bound_claim("shop", "data", "pv-1", "Delete");
    let apps = Kind("kustomize.toolkit.fluxcd.io/v1", "Kustomization").named("gitops", "apps");
    plane.create(&with_finalizers(apps, &["finalizers.fluxcd.io"]).with(json!({
        "spec": {"prune": true},
        "status": {"inventory": {"entries": [{"id": "_shop__Namespace", "v": "v1"}]}},
    })));
    assert_eq!(["impact", "-o name"].map(|it| page.run_through(it)), [0, 0]);
    page.finish();
}

#[test]
fn protecting_data() {
    let plane = cluster(&["shop", "operators"]);
    plane.operator("operators", OPERATOR, "example.com");
    let orders = database(&plane, "shop", "orders", Some("pv-1"));
    let release = plane.release(protection::CONTROLLER).name(protection::CONTROLLER);
    let _controller = release.values(json!({"apiGroups": ["example.com"]})).install().run(&[]);
    let mut page = guide("protecting-data", &plane);
    assert_eq!(page.run_through("--protect"), 3);
    page.run_through("protect=true");
    plane.wait_refused(&Kind::NAMESPACE.named("", "shop"));
    plane.wait_refused(&orders);
    assert_eq!(["--dry-run"; 3].map(|it| page.run_through(it)), [1, 1, 0]);
    page.run_through("protect-");
    plane.wait_admitted(&orders);
    assert_eq!(page.run_through("impact"), 0);
    page.finish();
}

#[test]
fn a_gate_in_a_pipeline() {
    let plane = cluster(&["preview", "operators", "blog"]);
    let rules = json!([
        {"apiGroups": ["example.com"], "resources": ["*"], "verbs": ["update"]},
        {"apiGroups": [""], "resources": ["persistentvolumeclaims"], "verbs": ["delete"]},
    ]);
    plane.account("operators", OPERATOR, rules);
    plane.create(&deployment("operators", OPERATOR));
    database(&plane, "preview", "orders", None);
    database(&plane, "blog", "posts", Some("pv-1"));
    std::os::unix::fs::symlink(root().join("deploy"), plane.folder().join("deploy")).unwrap();
    let mut page = guide("a-gate-in-a-pipeline", &plane);
    page.run_through("--accept");
    page.finish();
}

#[test]
fn stuck_terminating() {
    let plane = cluster(&["shop", "operators", "blog"]);
    let operator = plane.operator("operators", OPERATOR, "example.com");
    plane.merge(&operator, json!({"spec": {"replicas": 0}}));
    let orders = database(&plane, "shop", "orders", None);
    delete_shop(&plane);
    let mut page = guide("stuck-terminating", &plane);
    page.run_through("kubectl scale");
    assert_eq!(plane.get(&operator)["spec"]["replicas"], 1);
    let_go(&plane, &orders);
    plane.wait_gone(&Kind::NAMESPACE.named("", "shop"));
    assert_eq!(page.run_through("get namespace"), 1);

    plane.node("worker-2", false);
    let [claim, _] = plane.bound_claim("blog", "uploads", "pv-1", "Retain");
    plane.delete(&plane.create(&using(pod("blog", "web-0"), "worker-2", "uploads")));
    plane.delete(&claim);
    page.run_through("why pvc");
    page.paste_last_line();
    plane.wait_gone(&claim);
    assert_eq!(page.run_through("why -A"), 0);
    page.finish();
}

#[test]
fn dropping_an_api_version() {
    let plane = Plane::start();
    plane.install(&cluster_api());
    plane.create(&Kind::NAMESPACE.named("", "fleet"));
    cluster_tree(&plane, "fleet", "v1beta1");
    let mut page = guide("dropping-an-api-version", &plane);
    assert_eq!(["preflight", "fix", "preflight"].map(|it| page.run_through(it)), [3, 0, 0]);
    cluster_api().iter().for_each(|crd| plane.serve(crd.name(), &["v1beta2"], "v1beta2"));
    assert_eq!(page.run_through("check"), 0);
    page.finish();
}

#[test]
fn after_a_restore() {
    let plane = cluster(&["shop"]);
    let orders = plane.create(&DATABASE.named("shop", "orders"));
    let dependents = [(Kind::SECRET, "orders-password"), (Kind::CONFIG_MAP, "orders-settings")];
    let dependents =
        plane.create_all(dependents.map(|(kind, name)| {
            owned(kind.named("shop", name), &[controlling(orders.reference())])
        }));
    let backup = pack(&Everything::of(&plane).velero_backup());
    std::fs::write(plane.folder().join("nightly-1-data.tar.gz"), backup).unwrap();
    plane.delete(&orders);
    dependents.iter().for_each(|it| plane.wait_gone(it));
    plane.create_all(dependents.iter().chain([&orders]).map(|it| restored(it, "nightly-1")));

    let mut page = guide("after-a-restore", &plane);
    assert_eq!(page.run_through("fix"), 0);
    page.run_through("tree");
    page.finish();
}

#[test]
fn moving_a_management_cluster() {
    let [plane, target] = [(); 2].map(|()| {
        let plane = Plane::start();
        metal3::install(&plane);
        metal3::install_host_objects(&plane);
        plane.merge(&metal3::host_crd(), json!({"metadata": {"labels": null}}));
        plane
    });
    std::fs::copy(target.kubeconfig(), plane.folder().join("target.yaml")).unwrap();
    plane.create(&Kind::NAMESPACE.named("", "fleet"));
    let edge = plane.create_with_status(&metal3::cluster("fleet", "edge"));
    let node = Node::join(&plane, &edge, "node-1");
    let reserved = json!({
        "metadata": {"annotations": {"clusterctl.cluster.x-k8s.io/block-move": ""}},
        "spec": {"consumerRef": metal3::consumer_ref(&edge)},
    });
    let reserved = plane.create(&metal3::host(&HOST.named("fleet", "node-2")).with(reserved));
    for host in [&node.host, &reserved] {
        let (secret, owner) = (format!("{}-bmc", host.name()), [host.reference()]);
        plane.merge(host, json!({"spec": {"bmc": {"credentialsName": secret}}}));
        plane.create(&owned(Kind::SECRET.named("fleet", &secret), &owner));
        plane.create(&owned(metal3::HARDWARE_DATA.named("fleet", host.name()), &owner));
    }
    let mut page = guide("moving-a-management-cluster", &plane);
    assert_eq!(page.run_through("kubectl label crd"), 0);
    let _controller = plane.release(metal3::CONTROLLER).name(metal3::CONTROLLER).install().run(&[]);
    node.wait_linked(&plane);
    assert_eq!(["preflight"; 3].map(|it| page.run_through(it)), [3, 3, 3]);
    let release = target.release(metal3::CONTROLLER).install();
    target.create(release.object("Deployment"));
    assert_eq!(page.run_through("preflight"), 0);
    page.finish();
}
