//! delete-guard. Each stage also asks the API server about a delete that has nothing to do with it.

use harness::Propagation::Background;
use harness::campaign::{Run, Scenario};
use harness::protection::{CONTROLLER, LIEN_SET, protected};
use harness::{Kind, Object, Value, json};

pub const LIENS: Scenario = Scenario {
    name: "liens",
    controller: CONTROLLER,
    values: || json!({}),
    cluster_scoped: true,
    play: liens,
};

fn liens(run: &mut Run) {
    let (plane, namespace) = (run.plane, &run.namespace.clone());
    run.observe(LIEN_SET, "");
    run.observe(Kind::CONFIG_MAP, namespace);
    run.protects_in_doubt();
    run.fold(|call| !["configmaps", "liensets", "namespaces"].contains(&&*call.resource));
    let object = |name, owners: &[&Value]| {
        let references = Vec::from_iter(owners.iter().map(|it| it.reference()));
        plane.create(
            &Kind::CONFIG_MAP
                .named(namespace, name)
                .with(json!({"metadata": {"ownerReferences": references}})),
        )
    };
    let flags = ["--api-group=core", &format!("--namespace={namespace}")];
    let (owner, data, unrelated) = run.start(&flags, || {
        let owner = object("owner", &[]);
        let data = plane.protect(&object("data", &[&owner]));
        (owner, data, object("unrelated", &[]))
    });
    let home = Kind::NAMESPACE.named("", namespace);
    let refused = |objects: &[&Value]| {
        let refusal = plane.refusal(&unrelated, Background);
        assert!(
            refusal.as_ref().is_none_or(|it| !it.contains("ValidatingAdmissionPolicy")),
            "{refusal:?}"
        );
        Vec::from_iter(objects.iter().map(|it| plane.refusal(it, Background).is_some()))
    };
    run.until("its owner and its namespace have liens", || {
        refused(&[&owner, &home]) == [true, true]
    });

    let top = run.at_once(|| {
        let top = object("top", &[]);
        plane.merge(&owner, json!({"metadata": {"ownerReferences": [top.reference()]}}));
        plane.create(&protected(Kind::CONFIG_MAP.named(namespace, "second")));
        top
    });
    run.until("a new owner above has one too", || refused(&[&top, &owner]) == [true, true]);

    plane.unprotect(&data);
    run.until("only the namespace keeps its lien", || {
        refused(&[&top, &owner, &home]) == [false, false, true]
    });

    plane.unprotect(&Kind::CONFIG_MAP.named(namespace, "second"));
    run.until("no lien is left", || refused(&[&home]) == [false]);
    run.finish();
}
