use std::sync::Arc;

use api_client::Item;
use api_types::{Category, Error, Name, Resource};
use common::{Action, Fact, ScopeArgs};
use proptest::{option, prelude::*, sample::select, test_runner::RngSeed};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::api::{HostedCluster, MIRRORED, POOL};

const NOW: &str = "2030-01-01T00:00:00Z";
const MINUTE: Duration = Duration::from_secs(60);
const GRACE: Duration = Duration::from_secs(120);

/// Both clusters and the flags, as far as they bear on the copy `kubelet` in the guest of `demo`.
#[derive(Debug, Clone)]
struct World {
    cluster: Life,
    uid: &'static str,
    tier: &'static str,
    paused: Option<&'static str>,
    namespace: Life,
    /// The name and pool label of each.
    sources: Vec<(&'static str, &'static str)>,
    pool: Life,
    pool_of: &'static str,
    copy: Life,
    mirrored: Option<&'static str>,
    label: Option<&'static str>,
    away: Duration,
    /// Whether the deletes of the source and of the pool were seen.
    seen: [bool; 2],
    delete_unmirrored: bool,
    grace: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Life {
    There,
    Ignored,
    Terminating,
    Gone,
}
use Life::*;

impl Life {
    fn object(self, namespace: &str, name: &str, mut object: Value) -> Option<Value> {
        let meta = &mut object["metadata"];
        (meta["namespace"], meta["name"]) = (namespace.into(), name.into());
        meta["resourceVersion"] = "7".into();
        match self {
            There => {}
            Ignored => meta["annotations"] = json!({IGNORE: "true"}),
            Terminating => meta["deletionTimestamp"] = NOW.into(),
            Gone => return None,
        }
        Some(object)
    }
}

/// A mirror whose source and pool are gone.
fn orphan() -> World {
    World {
        cluster: There,
        uid: "first",
        tier: "ours",
        paused: None,
        namespace: There,
        sources: vec![("other", "green")],
        pool: Gone,
        pool_of: "demo",
        copy: There,
        mirrored: Some("true"),
        label: Some("blue"),
        away: Duration::ZERO,
        seen: [true; 2],
        delete_unmirrored: false,
        grace: None,
    }
}

fn parse<T: DeserializeOwned>(object: Value) -> Arc<T> {
    Arc::new(serde_json::from_value(object).unwrap())
}

impl World {
    fn objects(&self, plural: &str) -> Vec<Value> {
        let source = |(name, pool): &(&str, &str)| {
            There.object("clusters-demo", name, json!({"metadata": {"labels": {POOL: pool}}}))
        };
        let cluster = json!({
            "metadata": {"uid": self.uid, "labels": {"tier": self.tier}},
            "spec": {"pausedUntil": self.paused},
        });
        let pool = json!({"spec": {"clusterName": self.pool_of}});
        Vec::from_iter(match plural {
            "hostedclusters" => self.cluster.object("clusters", "demo", cluster),
            "nodepools" => self.pool.object("clusters", "blue", pool),
            "namespaces" => self.namespace.object("", "clusters-demo", json!({})),
            _ => return self.sources.iter().filter_map(source).collect(),
        })
    }

    fn site(&self) -> Option<Site> {
        let cluster: Arc<HostedCluster> = parse(self.objects("hostedclusters").pop()?);
        let resource = Resource::namespaced("h/v1beta1", "HostedCluster", "hostedclusters");
        let control_plane = self.objects("namespaces").pop().map(parse);
        let target = Target::new(&resource, &cluster.metadata);
        Some(Site { target, cluster, control_plane, rival: None, twin: None })
    }

    fn snapshot(&self, reach: Reach) -> Option<Snapshot> {
        let labels = [(MIRRORED, self.mirrored), (POOL, self.label)];
        let labels = Value::from_iter(labels.into_iter().filter(|(_, value)| value.is_some()));
        let object = json!({"metadata": {"uid": "copy", "labels": labels}});
        let copy = Copy {
            object: parse(self.copy.object("openshift-config-managed", "kubelet", object)?),
            reach,
            sources: self.objects("configmaps").into_iter().map(parse).collect(),
            source_absence: Absence { was_seen_deleted: self.seen[0], lasted: self.away },
            pool_absence: Absence { was_seen_deleted: self.seen[1], lasted: self.away },
            pool: self.objects("nodepools").pop().map(parse),
            pools: Resource::namespaced("h/v1beta1", "NodePool", "nodepools"),
        };
        Some(Snapshot::Copy(self.site()?, copy))
    }

    fn plan_of(&self, snapshot: Option<Snapshot>) -> Plan {
        let args = ScopeArgs { selector: "tier=ours".parse().ok(), ..Default::default() };
        let scope = Scope::new("test", "test", args);
        let settings = Settings {
            scope,
            grace: GRACE,
            delete_unmirrored: self.delete_unmirrored,
            source_grace: self.grace,
        };
        plan(&snapshot.unwrap_or(Snapshot::Nothing), &settings, NOW.parse().unwrap())
    }

    fn plan(&self) -> Plan {
        self.plan_of(self.snapshot(Reach::Connected))
    }

    /// Answers a live read as the API server would.
    fn bears_out(&self, fact: &Fact) -> bool {
        let query = &fact.query;
        let mut found = self.objects(&query.resource.plural);
        found.retain(|object| {
            let named = query.name.as_ref().is_none_or(|name| object["metadata"]["name"] == *name);
            named && object["metadata"]["namespace"] == query.namespace
        });
        fact.holds(&found.iter().map(Item::from).collect::<Vec<_>>()).unwrap()
    }

    /// The promise to users, written without regard to how `plan` keeps it.
    fn may_delete(&self) -> bool {
        let running = [None, Some("false"), Some("2029-01-01T00:00:00Z")].contains(&self.paused);
        let active = self.cluster == There && self.tier == "ours" && running;
        let sourceless = self.sources.iter().all(|(name, _)| *name != "kubelet");
        let [source_gone, pool_gone] = self.seen.map(|seen| seen || self.away >= GRACE);
        let due = match (self.mirrored, self.label) {
            (Some("true"), Some("blue")) if self.pool != Gone && self.pool_of != "another" => {
                source_gone && self.grace.is_some_and(|grace| self.away >= grace)
            }
            (Some("true"), Some("blue")) => {
                pool_gone && self.sources.iter().all(|(_, pool)| *pool != "blue")
            }
            (Some("true"), _) => false,
            _ => source_gone && self.delete_unmirrored,
        };
        active && self.namespace == There && self.copy == There && sourceless && due
    }
}

/// Each decision of a plan, as `delete`, `keep` or `report`, with its reason.
fn decisions(plan: &Plan) -> String {
    let steps = plan.steps.iter().map(|step| format!("{} {}", step.action.verb(), step.reason));
    let notes = plan.notes.iter().map(|note| {
        assert_eq!(note.warning, note.event.is_some(), "a report, and only that, is an Event");
        format!("{} {}", if note.warning { "report" } else { "keep" }, note.reason)
    });
    steps.chain(notes).collect::<Vec<_>>().join(", ")
}

#[test]
fn each_copy_gets_one_decision() {
    let graced = || World { pool: There, grace: Some(MINUTE), ..orphan() };
    let unmirrored = || World { mirrored: None, delete_unmirrored: true, ..orphan() };
    let (source, sibling) = (|| vec![("kubelet", "")], || vec![("other", "blue")]);
    let table = [
        (World { sources: source(), ..orphan() }, "keep SourcePresent"),
        (World { sources: source(), ..unmirrored() }, "keep SourcePresent"),
        (World { pool: There, ..orphan() }, "keep PoolAlive"),
        (World { pool: Terminating, ..orphan() }, "keep PoolAlive"),
        (World { sources: sibling(), ..orphan() }, "keep PoolHasSources"),
        (orphan(), "delete MirrorDeleted"),
        (World { pool: There, pool_of: "another", ..orphan() }, "delete MirrorDeleted"),
        (World { label: None, ..orphan() }, "report PoolUnknown"),
        (World { label: Some(""), away: MINUTE, ..graced() }, "report PoolUnknown"),
        (World { mirrored: None, ..orphan() }, "report NotAMirror"),
        (World { mirrored: Some("false"), ..orphan() }, "report NotAMirror"),
        (World { pool: There, ..unmirrored() }, "delete UnmirroredDeleted"),
        (World { copy: Ignored, ..orphan() }, "keep Ignored"),
        (World { copy: Ignored, ..unmirrored() }, "keep Ignored"),
        (World { copy: Terminating, ..orphan() }, "keep AlreadyDeleting"),
        (graced(), "keep SourceGrace"),
        (World { away: MINUTE, ..graced() }, "delete SourceGraceExpired"),
        (World { away: MINUTE, pool: Gone, sources: sibling(), ..graced() }, "keep PoolHasSources"),
    ];
    for (world, expected) in table {
        assert_eq!(decisions(&world.plan()), expected, "{world:?}");
    }
    assert_eq!(World { away: MINUTE / 4, ..graced() }.plan().wake, Some(MINUTE * 3 / 4));
}

#[test]
fn an_absence_that_was_only_found_waits_for_the_grace_period() {
    let found = |away| World { seen: [false; 2], away, ..orphan() };
    let unmirrored = |away| World { mirrored: None, delete_unmirrored: true, ..found(away) };
    let graced = |away| World { pool: There, grace: Some(MINUTE), ..found(away) };
    let table = [
        (found(MINUTE / 2), "keep Grace", Some(MINUTE * 3 / 2)),
        (World { seen: [true, false], ..found(MINUTE) }, "keep Grace", Some(MINUTE)),
        (World { pool: There, pool_of: "another", ..found(MINUTE) }, "keep Grace", Some(MINUTE)),
        (World { seen: [false, true], ..found(MINUTE) }, "delete MirrorDeleted", None),
        (found(GRACE), "delete MirrorDeleted", None),
        (World { pool: There, pool_of: "", ..found(GRACE) }, "keep PoolAlive", None),
        (unmirrored(MINUTE), "keep Grace", Some(MINUTE)),
        (unmirrored(GRACE), "delete UnmirroredDeleted", None),
        (graced(MINUTE), "keep SourceGrace", Some(MINUTE)),
        (graced(GRACE), "delete SourceGraceExpired", None),
    ];
    for (world, expected, wake) in table {
        assert_eq!((&*decisions(&world.plan()), world.plan().wake), (expected, wake), "{world:?}");
    }
}

#[test]
fn a_guest_with_two_hosted_clusters_is_reported_and_left_alone() {
    let world = orphan();
    let site = || Site { twin: Some(Name::new("trial", "demo")), ..world.site().unwrap() };
    let own = world.plan_of(Some(Snapshot::Cluster(site(), Some(Reach::Connected))));
    assert_eq!(decisions(&own), "report GuestShared");
    let Some(Snapshot::Copy(_, copy)) = world.snapshot(Reach::Connected) else { panic!() };
    assert_eq!(decisions(&world.plan_of(Some(Snapshot::Copy(site(), copy)))), "");
}

#[test]
fn a_held_cluster_says_why_once_and_nothing_happens_in_it() {
    let paused = |until| World { paused: Some(until), ..orphan() };
    let table = [
        (World { tier: "theirs", ..orphan() }, "", None),
        (World { cluster: Ignored, ..orphan() }, "keep Ignored", None),
        (World { cluster: Terminating, ..orphan() }, "keep ClusterDeleting", None),
        (paused("true"), "keep Paused", None),
        (paused("True"), "keep Paused", None),
        (paused("2030-01-01T01:01:00+01:00"), "keep Paused", Some(MINUTE)),
        (paused("2030-01-01T00:00:00 or so"), "report PauseUnreadable", None),
        (World { namespace: Gone, ..orphan() }, "keep NoControlPlane", None),
        (World { namespace: Terminating, ..orphan() }, "keep NoControlPlane", None),
    ];
    for (world, expected, wake) in table {
        let own = world.plan_of(world.site().map(|site| Snapshot::Cluster(site, None)));
        assert_eq!((&*decisions(&own), own.wake), (expected, wake), "{world:?}");
        assert_eq!((&*decisions(&world.plan()), world.plan().wake), ("", wake), "{world:?}");
    }
    for over in ["false", "False", NOW] {
        assert_eq!(decisions(&paused(over).plan()), "delete MirrorDeleted");
    }
    let site = Site { rival: Some(Name::new("", "rival")), ..orphan().site().unwrap() };
    let plan = orphan().plan_of(Some(Snapshot::Cluster(site, None)));
    assert_eq!(decisions(&plan), "report ControlPlaneShared");
}

#[test]
fn an_unavailable_guest_is_reported_and_gets_no_delete() {
    let table = [
        (Reach::Connecting, ""),
        (Reach::NoKubeconfig(Error::new("KubeconfigMissing", "")), "report KubeconfigMissing"),
        (Reach::Failing(Error::from_status(401, "")), "report GuestUnauthorized"),
        (Reach::Failing(Error::from_status(403, "")), "report GuestForbidden"),
        (Reach::Failing(Error::new(Category::Timeout, "")), "report GuestUnreachable"),
    ];
    for (reach, expected) in table {
        let world = orphan();
        let own = world.site().map(|site| Snapshot::Cluster(site, Some(reach.clone())));
        assert_eq!(decisions(&world.plan_of(own)), expected);
        assert_eq!(decisions(&world.plan_of(world.snapshot(reach))), "keep WaitingForGuest");
    }
}

/// `usual` four times in five, so that many worlds are one step from a delete.
fn mostly<T: Clone + std::fmt::Debug + 'static>(
    usual: T,
    rest: &[T],
) -> impl Strategy<Value = T> + use<T> {
    prop_oneof![4 => Just(usual), 1 => select(rest.to_vec())]
}

prop_compose! {
    fn worlds()(
        cluster in mostly(There, &[Ignored, Terminating, Gone]),
        (uid, tier) in (mostly("first", &["second"]), mostly("ours", &["theirs"])),
        paused in mostly(None, &["true", "false", "2029-01-01T00:00:00Z", "2031-01-01T00:00:00Z", "?"].map(Some)),
        namespace in mostly(There, &[Terminating, Gone]),
        sources in prop::collection::vec((mostly("other", &["kubelet"]), select(&["blue", "green", ""][..])), 0..3),
        (pool, pool_of) in (select(&[There, Terminating, Gone, Gone][..]), mostly("demo", &["another", ""])),
        copy in mostly(There, &[Ignored, Terminating]),
        mirrored in mostly(Some("true"), &[None, Some("false")]),
        label in mostly(Some("blue"), &[None, Some("")]),
        (away, seen, grace) in (0..3u32, any::<[bool; 2]>(), option::of(Just(MINUTE))),
        delete_unmirrored in any::<bool>(),
    ) -> World {
        let away = MINUTE * away;
        World {
            cluster, uid, tier, paused, namespace, sources, pool, pool_of, copy, mirrored, label,
            away, seen, delete_unmirrored, grace,
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(5), ..Default::default() })]

    #[test]
    fn it_deletes_exactly_what_it_may_and_then_rests(world in worlds()) {
        let plan = world.plan();
        prop_assert_eq!(plan.steps.len(), usize::from(world.may_delete()));
        prop_assert!(plan.steps.len() + plan.notes.len() <= 1);
        for step in &plan.steps {
            prop_assert_eq!(&step.action, &Action::Delete { foreground: false });
            prop_assert_eq!((&*step.target.uid, &*step.target.resource_version), ("copy", "7"));
            prop_assert_eq!(&step.target.cluster, &Some(Name::new("clusters", "demo")));
            prop_assert!(step.facts.iter().all(|fact| world.bears_out(fact)));
            for copy in [Gone, Terminating] {
                prop_assert_eq!(World { copy, ..world.clone() }.plan().steps.len(), 0);
            }
        }
    }

    /// The copy itself is pinned by the delete's preconditions; all else may have moved on.
    #[test]
    fn however_stale_the_caches_the_facts_let_no_wrong_delete_through(cached in worlds(), live in worlds()) {
        let World { copy, mirrored, label, away, seen, delete_unmirrored, grace, .. } = cached;
        let live = World { copy, mirrored, label, away, seen, delete_unmirrored, grace, ..live };
        for step in cached.plan().steps {
            if step.facts.iter().all(|fact| live.bears_out(fact)) {
                prop_assert!(live.may_delete() && live.uid == cached.uid);
            }
        }
    }
}
