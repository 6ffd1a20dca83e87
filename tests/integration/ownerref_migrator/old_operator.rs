//! An operator that was built on the older version, and still runs after its CRD's upgrade.

use harness::migrator::{controlling, versions};

use super::*;

/// Does what the operator of Kubebuilder's tutorial does: it finds a Widget's dependents by the whole
/// `apiVersion` in their references, and creates one if there is none. Gives the Widget.
fn ensure_job(plane: &Plane, widget: &Value, built_on: &str) -> Value {
    let widget = plane.get(&widget.clone().with(json!({"apiVersion": built_on})));
    let send = |method, path: String, body: &Value| {
        plane.raw(method, &format!("{path}?fieldManager=manager"), Some(body)).unwrap()
    };
    let is_mine =
        |it: &Value| versions(it) == [built_on] && it.owners()[0]["name"] == widget.name();
    if !plane.list(Kind::CONFIG_MAP, widget.namespace()).iter().any(is_mine) {
        let references = [controlling(widget.reference())];
        let dependent = child(widget.namespace(), &harness::unique("job"), &references);
        send("POST", plane.collection(Kind::CONFIG_MAP, widget.namespace()), &dependent);
    }
    widget
}

fn reconcile(plane: &Plane, widget: &Value, built_on: &str) {
    write_status(plane, &ensure_job(plane, widget, built_on));
}

fn write_status(plane: &Plane, widget: &Value) {
    let status = json!({"status": {"lastRun": harness::unique("run")}});
    let path = format!("{}?fieldManager=manager", plane.path(widget));
    plane.raw("PUT", &path, Some(&plane.get(widget).with(status))).unwrap();
}

/// The API server keeps no `managedFields` for an object that was created without any field.
fn create_widget(plane: &Plane, namespace: &str) -> Value {
    plane.create(&WIDGET.named(namespace, "nightly").with(json!({"spec": {"schedule": "@daily"}})))
}

fn jobs(plane: &Plane, namespace: &str) -> Vec<Value> {
    let mut jobs = plane.list(Kind::CONFIG_MAP, namespace);
    jobs.retain(|job| job.name().starts_with("job-"));
    jobs
}

#[test]
fn a_rewrite_waits_until_the_operator_is_upgraded() {
    let plane = STILL.get();
    let namespace = plane.namespace("old-operator");
    let widget = create_widget(&plane, &namespace);
    reconcile(&plane, &widget, OLD);
    let migrator = plane.release(NAME).watching(&namespace).install().run(&[]);
    for _ in 0..3 {
        wait_until_looked(&plane, &namespace);
        reconcile(&plane, &widget, OLD);
    }
    let jobs = jobs(&plane, &namespace);
    assert_eq!(jobs.len(), 1, "the operator lost sight of its dependent, and made more");
    let line = migrator.wait_log(&[("reason", "OldOperator")]);
    assert_has(line.text("/message"), &["manager still works at that version", "--rewrite=force"]);

    write_status(&plane, &widget);
    wait_for(&plane, &jobs[0], &[CURRENT]);
}

#[test]
fn an_operator_that_never_writes_the_owner_is_known_by_its_replacements() {
    let plane = STILL.get();
    let namespace = plane.namespace("old-operator");
    let widget = create_widget(&plane, &namespace);
    let migrator = plane.release(NAME).watching(&namespace).install().run(&[]);
    let is_waiting = || !migrator.logged(&[("reason", "OldOperator")]).is_empty();
    for _ in 0..6 {
        ensure_job(&plane, &widget, OLD);
        harness::eventually("the migrator has decided", || {
            is_waiting() || jobs(&plane, &namespace).iter().all(|job| versions(job) == [CURRENT])
        });
    }
    assert_eq!(jobs(&plane, &namespace).len(), 4);
}

#[test]
fn fix_waits_too_unless_it_is_forced() {
    let plane = STILL.get();
    let namespace = plane.namespace("old-operator");
    let widget = create_widget(&plane, &namespace);
    reconcile(&plane, &widget, OLD);
    let job = &jobs(&plane, &namespace)[0];

    assert_has(&exec(&plane, &namespace, "fix --yes").expect(0).stdout, &["OldOperator"]);
    assert_untouched(&plane, &[job]);
    exec(&plane, &namespace, "fix --yes --rewrite=force").expect(0);
    assert_eq!(versions(&plane.get(job)), [CURRENT]);
}
