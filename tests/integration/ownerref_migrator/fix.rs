//! `fix`, without `--collect`.

use harness::eventually;

use super::*;

#[test]
fn it_shows_the_plan_writes_only_when_told_and_relinks_only_when_asked() {
    let plane = STILL.get();
    let namespace = plane.namespace("fix");
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    let dying = WIDGET
        .named(&namespace, "dying")
        .with(json!({"metadata": {"finalizers": ["example.com/slow"]}}));
    plane.delete(&plane.create(&dying));
    let create = |name, reference| plane.create(&child(&namespace, name, &[reference]));
    let broken = create("broken", at(&owner, UNSERVED));
    let restored =
        create("restored", at(&ghost("owner"), UNSERVED).with(json!({"controller": true})));
    let doomed = create("doomed", ghost("dying").reference());
    let orphan = create("orphan", at(&ghost("gone"), UNSERVED));

    let plan = exec(&plane, &namespace, "fix --dry-run --relink").expect(0).stdout;
    assert_has(&plan, &["2 writes planned", "Relinked", "OwnerMissing"]);
    assert_untouched(&plane, &[&broken, &restored]);

    assert_has(&exec(&plane, &namespace, "fix --yes").expect(0).stderr, &["1 write sent"]);
    assert_eq!(plane.get(&broken).owners(), [owner.reference()]);
    assert_untouched(&plane, &[&restored]);

    exec(&plane, &namespace, "fix --yes --relink").expect(0);
    assert_eq!(
        plane.get(&restored).owners(),
        [owner.reference().with(json!({"controller": true}))]
    );
    assert_untouched(&plane, &[&doomed, &orphan]);
    assert_has(
        &exec(&plane, &namespace, "fix --yes --relink").expect(0).stdout,
        &["0 writes planned"],
    );
}

#[test]
fn it_can_be_interrupted_or_refused_and_run_again() {
    let plane = STILL.get();
    let namespace = plane.namespace("again");
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    plane.create_all(
        (0..4).map(|n| child(&namespace, &format!("map-{n}"), &[at(&owner, UNSERVED)])),
    );
    let mended = || {
        plane
            .list(Kind::CONFIG_MAP, &namespace)
            .iter()
            .filter(|map| map.owners() == [owner.reference()])
            .count()
    };

    let slow = admin(&plane).spawn(&["fix", "--yes", "-n", &namespace, "--qps=0.001", "--burst=1"]);
    eventually("one is mended", || mended() == 1);
    assert_eq!((slow.terminate().code(), mended()), (Some(1), 1));

    let policy = refuse(&plane, &namespace, "UPDATE");
    assert_has(
        &exec(&plane, &namespace, "fix --yes").expect(1).stderr,
        &["3 objects could not be mended", "holidays"],
    );
    plane.delete(&policy);
    plane.settle_policies();
    exec(&plane, &namespace, "fix --yes").expect(0);
    assert_eq!(mended(), 4);
}
