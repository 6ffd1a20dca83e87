use api_types::{Meta, Resource};
use ownership::protection::Deletes;

use super::*;

fn config_maps() -> Arc<Resource> {
    Resource::namespaced("v1", "ConfigMap", "configmaps")
}

fn name(name: &str) -> ProtectedName {
    ProtectedName::new(&config_maps(), &Name::new("shop", name))
}

/// Each lien is its object's UID, the deletes that it refuses, and the protected object.
fn asking(liens: impl IntoIterator<Item = (String, Deletes, String)>) -> Snapshot {
    let mut snapshot = Snapshot { types: vec![config_maps()], ..Snapshot::default() };
    for (uid, deletes, protected) in liens {
        let lien = Lien { object: Some(name(&uid)), deletes, protected: [name(&protected)].into() };
        snapshot.liens.insert(uid.into(), lien);
        snapshot.protected.insert(name(&protected));
    }
    snapshot
}

fn one(deletes: Deletes, protected: &str) -> Snapshot {
    asking([("owner".into(), deletes, protected.into())])
}

fn steps(snapshot: &Snapshot) -> Vec<Step> {
    plan(snapshot, &Arc::default()).steps
}

/// The LienSets once the plan has been carried out. A second plan must then be empty.
fn stored(mut snapshot: Snapshot) -> Vec<Arc<LienSet>> {
    for step in steps(&snapshot) {
        let metadata = Meta { name: step.target.name.name().into(), ..Meta::default() };
        snapshot.sets.retain(|it| it.metadata.name != metadata.name);
        let mut object = json!({"spec": {}});
        match step.action {
            Action::Create(created) => object = created,
            Action::Patch(patch) => patch.apply(&mut object).unwrap(),
            _ => continue,
        }
        let spec = serde_json::from_value(object["spec"].take()).unwrap();
        snapshot.sets.push(LienSet { metadata, spec }.into());
    }
    assert!(steps(&snapshot).is_empty());
    snapshot.sets
}

#[test]
fn a_lien_goes_or_narrows_only_after_a_live_read_of_its_protected_object() {
    let sets = stored(one(Deletes::Any, "data"));
    for mut snapshot in [asking([]), one(Deletes::Cascading, "other")] {
        snapshot.sets.clone_from(&sets);
        let [step] = &steps(&snapshot)[..] else { panic!("there is one LienSet") };
        let [fact] = &step.facts[..] else { panic!("one object was protected") };
        let found = |labels| {
            (&json!({"metadata": {"namespace": "shop", "name": "data", "labels": labels}})).into()
        };
        assert_eq!(fact.holds(&[found(json!({PROTECT: "true"}))]), Ok(false));
        assert_eq!(fact.holds(&[found(json!({PROTECT: "false"}))]), Ok(true));
        assert_eq!(fact.holds(&[]), Ok(true));
    }
    assert!(stored(Snapshot { sets, ..asking([]) }).is_empty());
}

#[test]
fn a_lien_whose_object_is_unread_neither_goes_nor_narrows_nor_forgets_it() {
    let sets = stored(one(Deletes::Any, "data"));
    for snapshot in [asking([]), one(Deletes::Foreground, "other")] {
        assert!(
            steps(&Snapshot { sets: sets.clone(), unread: [name("data")].into(), ..snapshot })
                .is_empty()
        );
    }
    let sets = stored(one(Deletes::Foreground, "data"));
    let widened =
        stored(Snapshot { sets, unread: [name("data")].into(), ..one(Deletes::Any, "other") });
    assert_eq!(widened[0].spec.get("owner"), Some((Deletes::Any, &[name("data")][..])));
}

#[test]
fn a_lien_stays_for_an_unread_object_that_it_does_not_name() {
    let sets = stored(one(Deletes::Any, "first"));
    let beside = |unread| Snapshot { sets: sets.clone(), unread: [unread].into(), ..asking([]) };
    assert!(steps(&beside(name("second"))).is_empty());
    assert!(stored(beside(name("earlier"))).is_empty());
    let secrets = Resource::namespaced("v1", "Secret", "secrets");
    assert!(stored(beside(ProtectedName::new(&secrets, &Name::new("shop", "second")))).is_empty());
}

#[test]
fn many_liens_fill_few_sets_and_new_ones_are_cheap_to_write_and_never_absent() {
    let liens = |uids: std::ops::Range<usize>| {
        asking(uids.map(|it| (format!("{it:036}"), Deletes::Cascading, format!("data-{it}"))))
    };
    let sizes =
        |sets: &[Arc<LienSet>]| Vec::from_iter(sets.iter().map(|it| it.spec.iter().count()));
    let sets = stored(liens(0..10_000));
    assert!(sets.len() == 2 && sets.iter().all(|it| json!(it.spec).to_string().len() < ROOM + 200));
    let sets = stored(Snapshot { sets, ..liens(0..10_001) });
    assert_eq!(sizes(&sets)[2], 1);

    let overflow = || Snapshot { sets: sets.clone(), ..liens(0..11_000) };
    assert_eq!(
        Vec::from_iter(steps(&overflow()).iter().map(|it| it.reason)),
        ["LiensAdded", "LiensRemoved"]
    );
    let moved = stored(overflow());
    assert_eq!((sizes(&moved).iter().sum::<usize>(), sizes(&moved)[2]), (11_000, 0));
    // The cache has seen the first of those two writes.
    let halfway = vec![sets[2].clone(), moved[0].clone(), moved[1].clone()];
    let [step] = &steps(&Snapshot { sets: halfway, ..liens(0..11_000) })[..] else {
        panic!("one write is left")
    };
    assert_eq!(step.target.name.name(), sets[2].metadata.name);

    assert!(stored(Snapshot { sets: moved, ..liens(0..0) }).is_empty());
}

#[test]
fn a_lien_that_two_sets_have_stays_in_one() {
    let set = stored(one(Deletes::Any, "data")).remove(0);
    let twin = LienSet {
        metadata: Meta { name: "twin".into(), ..Meta::default() },
        spec: set.spec.clone(),
    };
    let sets = stored(Snapshot { sets: vec![set, twin.into()], ..one(Deletes::Any, "data") });
    assert_eq!(sets.iter().flat_map(|it| it.spec.iter()).count(), 1);
}
