//! ownerref-migrator, on types whose `v1alpha1` an upgrade has just removed.

use harness::campaign::{Objects, Run, Scenario};
use harness::{COLLECTOR, Crd, Kind, Object, Plane, Value, json};

pub const CONTROLLER: &str = "ownerref-migrator";
const GROUP: &str = "faults.test";
const PARENT: Kind = Kind("faults.test/v1", "Parent");
const CHILD: Kind = Kind("faults.test/v1", "Child");
/// A child that the garbage collector fails to delete.
const STRAY: Kind = Kind("faults.test/v1", "Stray");

pub const UPGRADE: Scenario = Scenario {
    name: "upgrade",
    controller: CONTROLLER,
    values: || json!({"include": ["children.faults.test"]}),
    cluster_scoped: false,
    play: upgrade,
};

pub const COLLECT: Scenario = Scenario {
    name: "collect",
    controller: CONTROLLER,
    values: || {
        let strays = json!(["strays.faults.test"]);
        let collect = json!({"mode": "stalled", "resources": strays, "grace": "500ms"});
        json!({"include": strays, "auditInterval": "2s", "collect": collect})
    },
    cluster_scoped: false,
    play: collect,
};

pub fn prepare(plane: &Plane) {
    let kinds = [(PARENT, "parents"), (CHILD, "children"), (STRAY, "strays")];
    plane.install(&kinds.map(|(kind, plural)| Crd::new(GROUP, kind.1, plural)));
    // A real stall cannot be had for one namespace, or twice; a refusal looks the same from outside.
    plane.create(&Kind::POLICY.named("", "stall").with(json!({"spec": {
        "matchConstraints": {"resourceRules": [{
            "apiGroups": [GROUP], "apiVersions": ["*"], "resources": ["strays"], "operations": ["DELETE"],
        }]},
        "validations": [{"expression": format!("request.userInfo.username != '{COLLECTOR}'")}],
    }})));
    let binding = json!({"spec": {"policyName": "stall", "validationActions": ["Deny"]}});
    plane.create(&Kind::POLICY_BINDING.named("", "stall").with(binding));
    plane.settle_policies();
}

fn outdated(owner: &Value) -> Value {
    owner.reference().with(json!({"apiVersion": "faults.test/v1alpha1"}))
}

fn owned(kind: Kind, namespace: &str, name: &str, owners: &[Value]) -> Value {
    let metadata = json!({"ownerReferences": owners, "labels": {"theirs": "kept"}});
    kind.named(namespace, name).with(json!({"metadata": metadata, "spec": {"theirs": "kept"}}))
}

fn is_mended(plane: &Plane, child: &Value) -> bool {
    plane.get(child).owners().iter().all(|owner| owner["apiVersion"] == PARENT.0)
}

/// Safety rule 4, for what this scenario's objects carry.
fn theirs_is_kept(objects: &Objects) -> bool {
    let mut children = objects.values().filter(|object| object["kind"] == CHILD.1);
    children.all(|child| match child.name() {
        "shared" => child.owners().len() == 2 && child.owners()[1]["controller"] == true,
        _ => child["spec"]["theirs"] == "kept",
    })
}

fn upgrade(run: &mut Run) {
    let (plane, namespace) = (run.plane, &run.namespace.clone());
    run.observe(PARENT, namespace);
    run.observe_leaves(CHILD, namespace);
    run.always("what is not ours survives", theirs_is_kept);
    let parent = |name| plane.create(&PARENT.named(namespace, name));
    let child = |name, owners: &[Value]| plane.create(&owned(CHILD, namespace, name, owners));

    let (first, shared, kept) = run.start(&[], || {
        let [first, second, lost] = ["first", "second", "lost"].map(parent);
        // Mending this one would hand it to the collector.
        child("orphan", &[outdated(&lost)]);
        // This one has another owner to keep it.
        let kept = child("kept", &[outdated(&lost), first.reference()]);
        plane.delete(&lost);
        let controller = outdated(&second).with(json!({"controller": true}));
        let shared = child("shared", &[first.reference(), controller]);
        (first, shared, kept)
    });
    run.until("the old references are mended", || {
        // The collector takes the lost owner's reference off only if something makes it look.
        let is_done = is_mended(plane, &shared) && is_mended(plane, &kept);
        if is_done {
            plane.merge(&kept, json!({"metadata": {"ownerReferences": [first.reference()]}}));
        }
        is_done
    });

    let doomed = parent("doomed");
    let late = child("late", &[outdated(&doomed)]);
    run.until("a new child's is too", || is_mended(plane, &late));

    // The owner goes after the plan has found it, and before the live read of that fact. Retries
    // are held too, or one could get through while the script is busy with a fault.
    let (fleeting, mut reads) = (parent("fleeting"), 0);
    let fact = run.proxy().hold(move |call| {
        reads += usize::from(call.verb == "list" && call.name == "fleeting");
        call.name == "fleeting" && reads >= 2
    });
    let shielded = child("shielded", &[outdated(&fleeting)]);
    let mut fact = Some(fact);
    run.until("a child whose owner was made again is left alone", || {
        if fact.as_ref().is_some_and(|fact| fact.caught().is_some() || is_mended(plane, &shielded))
        {
            plane.delete(&fleeting);
            parent("fleeting");
            fact = None;
        }
        fact.is_none()
    });

    plane.delete(&doomed);
    run.until("the collector takes the mended child", || !plane.exists(&late));
    assert!(plane.exists(&first) && plane.exists(&shielded));
    run.finish();
}

fn collect(run: &mut Run) {
    let (plane, namespace) = (run.plane, &run.namespace.clone());
    run.observe(PARENT, namespace);
    run.observe_leaves(STRAY, namespace);
    // Each audit looks for a lost owner in every type that the cluster has.
    run.fold(|call| {
        let bears = ["", "customresourcedefinitions", "validatingadmissionpolicies"];
        call.verb == "list" && call.group != GROUP && !bears.contains(&&*call.resource)
    });
    let parent = |name| plane.create(&PARENT.named(namespace, name));
    let stray =
        |name, owner: &Value| plane.create(&owned(STRAY, namespace, name, &[owner.reference()]));

    let leaked = run.start(&[], || {
        let [alive, gone, restored] = ["alive", "gone", "restored"].map(parent);
        stray("of-alive", &alive);
        stray("of-restored", &restored);
        let leaked = stray("leaked", &gone);
        plane.delete(&gone);
        plane.delete(&restored);
        parent("restored");
        leaked
    });
    run.until("only the leaked child is collected", || !plane.exists(&leaked));

    let again = run.at_once(|| stray("leaked", &parent("gone")));
    run.until("a new child has its name", || plane.exists(&again));
    run.finish();
}
