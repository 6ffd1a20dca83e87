//! ownerref-migrator, and through it the runtime that all controllers share.

mod aggregated;
mod check;
mod collect;
mod delete;
mod discovery;
mod dumps;
mod fix;
mod gates;
mod helm;
mod impact;
mod lists;
mod manners;
mod moves;
mod old_operator;
mod operator_reads;
mod plugin;
mod preflight;
mod progress;
mod restore;
mod rewrite;
mod role;
mod runtime;
mod side_effects;
mod tree;
mod why;

use harness::migrator::{NAME, PLUGIN, WIDGET, at, child, cluster_api, gadgets, widgets};
use harness::{Binary, Kind, Object, Output, Plane, Shared, Value, json, workloads};

/// With a garbage collector.
static PLANE: Shared<Plane> = Shared::new(|| {
    let plane = Plane::start();
    plane.install(&[cluster_api(), vec![widgets(), gadgets()]].concat());
    plane.start_collector();
    plane
});

/// With none, so that a fault stays as it was made.
static STILL: Shared<Plane> = Shared::new(|| {
    let plane = Plane::start();
    plane.install(&[widgets(), gadgets()]);
    plane
});

const CURRENT: &str = "example.com/v2";
const OLD: &str = "example.com/v1";
const UNSERVED: &str = "example.com/v1alpha1";

/// The plugin, as the administrator.
fn admin(plane: &Plane) -> Binary {
    Binary::new(PLUGIN).kubeconfig(plane.kubeconfig())
}

/// The program that has this line's command, as the administrator. The plugin is preferred.
fn program_for(plane: &Plane, line: &str) -> Binary {
    let is_controllers = matches!(line.split(' ').next(), Some("run" | "plan"));
    Binary::new(if is_controllers { NAME } else { PLUGIN }).kubeconfig(plane.kubeconfig())
}

/// The plugin, as a ServiceAccount.
fn account_binary(plane: &Plane, namespace: &str, account: &str) -> Binary {
    let file = plane.folder().join(format!("kubeconfig-{namespace}-{account}"));
    let kubeconfig = plane.kubeconfig_for(&plane.token(namespace, account), namespace);
    std::fs::write(&file, kubeconfig.to_string()).unwrap();
    Binary::new(PLUGIN).kubeconfig(file)
}

/// Runs a command line, given as one string, in a namespace.
fn exec(plane: &Plane, namespace: &str, line: &str) -> Output {
    program_for(plane, line).exec(&line.split(' ').chain(["-n", namespace]).collect::<Vec<_>>())
}

/// A Widget that was never created.
fn ghost(name: &str) -> Value {
    WIDGET.named("", name).with(json!({"metadata": {"uid": harness::unique("gone")}}))
}

fn wait_for(plane: &Plane, object: &Value, expected: &[&str]) -> Value {
    let what = format!("its references are at {expected:?}");
    plane.wait(object, &what, |object| harness::migrator::versions(object) == expected)
}

/// Makes a new fault and waits until it is mended: a sign that a running migrator has looked at
/// the ConfigMaps made before.
fn wait_until_looked(plane: &Plane, namespace: &str) {
    let owner = plane.create(&WIDGET.named(namespace, &harness::unique("sign")));
    let sign = child(namespace, owner.name(), &[at(&owner, UNSERVED)]);
    wait_for(
        plane,
        &plane.create(&sign.with(json!({"metadata": {"labels": {"tier": "in"}}}))),
        &[CURRENT],
    );
}

#[track_caller]
fn assert_untouched(plane: &Plane, objects: &[&Value]) {
    for object in objects {
        assert_eq!(plane.get(object)["metadata"], object["metadata"]);
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Installs a policy that refuses these operations on ConfigMaps in a namespace.
fn refuse(plane: &Plane, namespace: &str, operation: &str) -> Value {
    let rule = json!({"apiGroups": [""], "apiVersions": ["*"], "resources": ["configmaps"], "operations": [operation]});
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
    let policy = plane.create(&Kind::POLICY.named("", namespace).with(json!({"spec": {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
        "validations": [{"expression": "false", "message": "frozen for the holidays"}],
    }})));
    let binding = json!({"spec": {"policyName": namespace, "validationActions": ["Deny"]}});
    plane.create(&Kind::POLICY_BINDING.named("", namespace).with(binding));
    plane.settle_policies();
    policy
}

/// Registers an aggregated API that nothing answers for, and waits until discovery says so.
fn add_dead_api(plane: &Plane) -> Value {
    let nothing = workloads::SERVICE.named("default", "nothing");
    let service = plane.create(&workloads::api_service("dead.example.com", &nothing));
    harness::eventually("discovery calls the group stale", || {
        admin(plane).exec(&["check", "--include=*.dead.example.com"]).code == 1
    });
    service
}
