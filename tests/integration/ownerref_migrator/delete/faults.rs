//! `delete` is killed after each write, and the cluster changes under it.

use std::sync::mpsc;

use harness::migrator::{controlling, owned};
use rustix::process::Signal;

use super::*;

#[test]
fn an_object_that_is_made_again_stops_it() {
    let shop = shop();
    let settings = child(&shop.name, "settings", &[]);
    let objects =
        [shop.operator.parts[0].clone(), shop.database.clone(), shop.plane.create(&settings)];
    shop.operator.meanwhile(move |plane| {
        plane.delete(&settings);
        plane.create(&settings);
    });
    let stopped = shop.plugin().exec(&["delete", "-f", &shop.manifest(&objects), "--yes"]);
    assert_says(stopped, 3, &["Stopped at stage 2 of 2", "/settings has been made again"]);
    assert_eq!(shop.writes(), ["databases"]);
}

#[test]
fn a_new_claim_stops_it_even_if_a_planned_object_owns_that() {
    let shop = shop();
    let owners = json!({"metadata": {"ownerReferences": [shop.operator.parts[0].reference()]}});
    let claim = claim(&shop.name, "late").with(owners);
    shop.operator.meanwhile(move |plane| drop(plane.create(&claim)));
    let cause = format!("would now also take PersistentVolumeClaim {}/late", shop.name);
    assert_says(shop.delete(&["--yes", "--accept=VolumeDeleted"]), 3, &[&cause]);
    assert_eq!(shop.writes(), ["databases"]);
}

#[test]
fn a_volume_that_is_no_longer_retained_stops_it() {
    let shop = shop();
    let [_, volume] = shop.plane.bound_claim(&shop.name, "data", &shop.name, "Retain");
    let change = json!({"spec": {"persistentVolumeReclaimPolicy": "Delete"}});
    shop.operator.meanwhile(move |plane| drop(plane.merge(&volume, change)));
    assert_says(shop.delete(&["--yes", "--accept=VolumeDeleted"]), 3, &["did not show this loss"]);
    assert_eq!(shop.writes(), ["databases"]);
}

#[test]
fn an_operator_that_dies_between_two_stages_stops_it() {
    let shop = shop();
    let meter = Kind("example.org/v1", "Meter").named(&shop.name, "visits");
    let (other, meter) = Operator::start(&shop.plane, &shop.name, meter);
    let (workload, scaled) = (other.parts[0].clone(), json!({"spec": {"replicas": 0}}));
    shop.operator.meanwhile(move |plane| drop(plane.merge(&workload, scaled)));
    let objects = [shop.operator.parts[0].clone(), shop.database.clone(), meter];
    let stopped = shop.plugin().exec(&["delete", "-f", &shop.manifest(&objects), "--yes"]);
    let parts = ["meter-operator, is scaled to zero", "Stopped at stage 2 of 2, after 1 delete."];
    assert_says(stopped, 3, &parts);
    assert_eq!(shop.writes(), ["databases"]);
}

#[test]
fn an_object_that_is_made_again_after_the_last_check_is_not_deleted() {
    let shop = shop();
    let settings = child(&shop.name, "settings", &[]);
    shop.plane.create(&settings);
    let trap = shop.proxy.trap(is_stored);
    let run = shop.plugin().spawn(&["delete", "cm/settings", "--yes"]);
    trap.wait();
    shop.plane.delete(&settings);
    let new = shop.plane.create(&settings);
    trap.release(Fate::Pass);
    assert_eq!(run.wait().code(), Some(3));
    assert_has(&run.stdout(), &["/settings has been made again under its name."]);
    assert_eq!(shop.plane.get(&settings).uid(), new.uid());
}

#[test]
fn a_claim_that_appears_before_the_first_stage_stops_it() {
    let shop = shop();
    let trap = shop.proxy.trap(|call| call.is_write());
    let run = shop.plugin().spawn(&["delete", "ns", &shop.name, "--yes"]);
    trap.wait();
    shop.plane.create(&claim(&shop.name, "late"));
    trap.release(Fate::Pass);
    assert_eq!(run.wait().code(), Some(3));
    assert_has(&run.stdout(), &["/late, which the plan did not show. Nothing was deleted."]);
    assert_eq!(shop.writes(), [""; 0]);
}

#[test]
fn an_object_that_goes_against_the_plan_is_reported() {
    let shop = shop();
    let keeper = shop.plane.create(&child(&shop.name, "keeper", &[]));
    let owners = [shop.database.reference(), keeper.reference()];
    let shared = shop.plane.create(&child(&shop.name, "shared", &owners));
    shop.operator.meanwhile(move |plane| plane.delete(&shared));
    let output = shop.plugin().exec(&["delete", "databases/orders", "--yes"]);
    assert_says(output, 1, &["/shared should have stayed, and went."]);
}

#[test]
fn a_timeout_says_why_and_sends_no_further_stage() {
    let shop = shop();
    let (workload, scaled) = (&shop.operator.parts[0], json!({"spec": {"replicas": 0}}));
    let trap = shop.proxy.trap(is_stored);
    let run = shop.plugin().spawn(&["delete", "ns", &shop.name, "--yes", "--timeout=1s"]);
    trap.wait();
    shop.plane.merge(workload, scaled);
    drop(trap);
    assert_eq!(run.wait().code(), Some(1));
    assert_has(&run.stdout(), &["Cause: ", "scaled to zero", "The --timeout of 1s ran out"]);
    assert_eq!(shop.writes(), ["databases"]);
}

/// Runs `delete` with these arguments, and kills it as this many of its writes have landed.
fn kill_after(shop: &Shop, writes: usize, arguments: &[&str]) {
    let mut seen = 0;
    let trap = shop.proxy.trap(move |call| {
        seen += usize::from(is_stored(call));
        seen == writes
    });
    let run = shop.plugin().spawn(arguments);
    trap.wait();
    run.kill();
    trap.release(Fate::Pass);
    harness::eventually("the write lands", || {
        shop.proxy.calls().iter().filter(|it| is_stored(it) && it.succeeded()).count() == writes
    });
}

#[test]
fn a_second_run_finishes_one_that_was_killed_after_any_write() {
    for writes in 1..=4 {
        with_own_crd(|shop, crd| {
            let [workload, _, _, binding] = shop.operator.parts.clone();
            let objects = [crd.clone(), binding, workload, shop.database.clone()];
            let mut names = objects.each_ref().map(|it| format!("{}/{}", it.kind().1, it.name()));
            names[3] = format!("{}/orders", crd.name());
            let mut arguments = Vec::from_iter(names.iter().map(String::as_str));
            arguments.splice(..0, ["delete", "--yes"]);
            kill_after(shop, writes, &arguments);
            // The third write deletes the CRD, and the command then names a kind that is not served.
            if writes >= 3 {
                let group = shop.database.kind().0;
                harness::eventually("the type is gone", || {
                    let served = shop.plane.raw("GET", "/apis", None).unwrap().to_string();
                    !shop.plane.exists(&crd) && !served.contains(group)
                });
            }
            arguments.extend((writes == objects.len()).then_some("--ignore-not-found"));
            shop.plugin().exec(&arguments).expect(0);
            assert_eq!(shop.operator.cleaned_up(), ["orders"]);
            assert!(!objects[..3].iter().any(|it| shop.plane.exists(it)));
        });
    }
}

#[test]
fn a_second_run_finishes_a_namespace() {
    let finish = |writes| {
        let shop = shop();
        kill_after(&shop, writes, &["delete", "ns", &shop.name, "--yes"]);
        shop.delete(&["--yes", "--ignore-not-found"]).expect(0);
        assert_eq!(shop.operator.cleaned_up(), ["orders"]);
        assert!(!shop.plane.exists(&namespace(&shop)));
    };
    std::thread::scope(|threads| _ = [1, 2].map(|writes| threads.spawn(move || finish(writes))));
}

#[test]
fn a_second_run_waits_for_a_clean_up_that_an_interrupted_one_has_begun() {
    let shop = shop();
    let owner = shop.plane.create(&child(&shop.name, "set", &[]));
    shop.plane.merge(&shop.database, owned(json!({}), &[controlling(owner.reference())]));
    let (go_on, held) = mpsc::channel::<()>();
    shop.operator.meanwhile(move |_| _ = held.recv());
    let arguments = ["delete", "deploy/database-operator", "cm/set", "--yes"];
    let first = shop.plugin().spawn(&arguments);
    shop.plane.wait(&shop.database, "it is terminating", Object::terminating);
    first.signal(Signal::INT);
    assert_eq!(first.wait().code(), Some(1));
    assert_has(&first.stdout(), &["Stopped at stage 1 of 2", "It was interrupted."]);

    let second = shop.plugin().spawn(&arguments);
    harness::eventually("it sends a stage, or ends", || {
        second.stdout().contains("Stage 1 of 2: Database") || second.exited().is_some()
    });
    drop(go_on);
    assert_eq!(second.wait().code(), Some(0), "{}", second.stdout());
    assert_eq!(shop.operator.cleaned_up(), ["orders"]);
    assert!(!shop.plane.exists(&shop.operator.parts[0]));
}

#[test]
fn a_namespace_waits_for_a_clean_up_that_is_under_way_in_it() {
    let shop = shop();
    let (go_on, held) = mpsc::channel::<()>();
    shop.operator.meanwhile(move |_| _ = held.recv());
    shop.plane.delete(&shop.database);
    let run = shop.plugin().spawn(&["delete", "ns", &shop.name, "--yes"]);
    harness::eventually("it sends a stage, or ends", || {
        run.stdout().contains("Stage 1 of 2: Database") || run.exited().is_some()
    });
    drop(go_on);
    assert_eq!(run.wait().code(), Some(0), "{}", run.stdout());
    assert_eq!(shop.operator.cleaned_up(), ["orders"]);
}
