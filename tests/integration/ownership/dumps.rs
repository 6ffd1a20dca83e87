//! Dumps and backups of random graphs.

use std::collections::{BTreeMap, BTreeSet};

use harness::dumps::{Everything, pack, restored};
use harness::graphs::{Graph, Stage, batches, seeds, sweep};
use harness::migrator::PLUGIN;
use harness::{Binary, Kind, Object, Output, Value, eventually, json};

#[test]
fn a_dump_gives_the_answers_of_its_cluster() {
    let graphs = seeds(30).take(240).map(|seed| Graph::with_faults(seed, 0.25));
    let findings = sweep(batches(graphs), |graphs| {
        // No controller runs, so the cluster stays as the dump has it, with some deletes half done.
        let stage = Stage::new(graphs);
        let state = stage.state();
        for (at, graph) in stage.graphs.iter().enumerate().step_by(3) {
            stage
                .roots(at, &state)
                .iter()
                .for_each(|root| stage.plane.delete_with(root, graph.cascade));
        }
        let (state, everything) = (stage.state(), Everything::of(&stage.plane));
        let [bundle, backup] = ["bundle", "backup"].map(|name| stage.plane.folder().join(name));
        std::fs::write(&bundle, pack(&everything.support_bundle())).unwrap();
        std::fs::write(&backup, pack(&everything.velero_backup())).unwrap();
        let from = |dump: &std::path::Path, arguments: &[&str]| {
            Binary::new(PLUGIN).exec(&[arguments, &["--from", dump.to_str().unwrap()]].concat())
        };
        let same = |arguments: &[&str]| {
            let (live, mut dumped) = (stage.binary().exec(arguments), from(&bundle, arguments));
            // A command from a dump first asks the cluster.
            let plain = |line: &str| match (line.split_once('"'), line.split_once(" && ")) {
                (Some((indent, _)), Some((_, command))) => format!("{indent}\"{command}\n"),
                _ => format!("{line}\n"),
            };
            dumped.stdout = dumped.stdout.lines().map(plain).collect();
            assert!(
                !live.stdout.is_empty() && !dumped.stderr.contains("dump"),
                "{}",
                dumped.stderr
            );
            let first = live.stdout.lines().zip(dumped.stdout.lines()).find(|(a, b)| a != b);
            assert!(live.stdout == dumped.stdout, "{arguments:?}: {first:#?}");
            assert_eq!(live.code, dumped.code, "{arguments:?}\n{}", dumped.stderr);
            live
        };

        let check = ["check", "-o", "json", "--stuck-after=0s"];
        let live = same(&check);
        // A backup has neither discovery nor empty lists, so it shows less, but nothing else.
        let faults = |output: &Output| -> BTreeSet<_> {
            output
                .json()
                .iter()
                .map(|it| format!("{} {}", it["name"], it["ownerReference"]))
                .collect()
        };
        let (all, some) = (faults(&live), faults(&from(&backup, &check)));
        assert!(!some.is_empty() && some.is_subset(&all), "{:?}", some.difference(&all));

        let roots: Vec<_> =
            (0..stage.graphs.len()).flat_map(|at| stage.roots(at, &state)).collect();
        let manifest = stage.plane.folder().join("roots.json");
        std::fs::write(&manifest, json!(roots).to_string()).unwrap();
        for cascade in ["--cascade=background", "--cascade=foreground", "--cascade=orphan"] {
            same(&["impact", "-f", manifest.to_str().unwrap(), "-o", "json", cascade]);
        }
        for root in roots.iter().step_by(8) {
            let group = root.kind().0.split_once('/').map_or("", |(group, _)| group);
            let name = format!("{}.{group}/{}", root.kind().1, root.name());
            let namespace = Some(root.namespace()).filter(|it| !it.is_empty()).unwrap_or("default");
            same(&["tree", &name, "-n", namespace, "--cascade=foreground"]);
        }
        same(&["why", "-A", "--stuck-after=0s", "-o", "json"]);
        live.json().iter().map(|line| line.text("/finding").to_owned()).collect::<Vec<_>>()
    });
    let kinds = BTreeSet::from_iter(findings.concat());
    assert!(kinds.len() >= 7, "the sample has only {kinds:?}");
}

#[test]
fn a_graph_that_is_backed_up_restored_and_mended_is_the_same_graph() {
    let sound = |seed| {
        let mut graph = Graph::with_faults(seed, 0.0);
        graph.nodes.iter_mut().flatten().for_each(|node| node.is_terminating = false);
        graph
    };
    sweep(batches(seeds(30).take(240).map(sound)), |graphs| {
        let source = Stage::new(graphs);
        let everything = Everything::of(&source.plane);
        let ours = source.state();
        let objects: Vec<_> =
            everything.objects().filter(|it| ours.contains_key(it.uid())).collect();
        let backup = source.plane.folder().join("backup.tar.gz");
        std::fs::write(&backup, pack(&everything.velero_backup())).unwrap();

        // Every graph's second Namespace gets another name.
        let renamed: BTreeMap<_, _> =
            source.graphs.iter().map(|it| (it.name(1), it.name(1) + "-new")).collect();
        let rename = |name: &str| renamed.get(name).map_or(name, |new| new).to_owned();
        let copy = |object: &Value| {
            let field = if object.kind() == Kind::NAMESPACE { "name" } else { "namespace" };
            let name = rename(object["metadata"][field].as_str().unwrap_or_default());
            restored(object, "drill").with(json!({"metadata": {field: name}}))
        };
        let target = Stage::new(Vec::new());
        target.start_controllers();
        let mut copies = BTreeMap::new();
        for is_namespaced in [false, true] {
            let now: Vec<_> =
                objects.iter().filter(|it| it.namespace().is_empty() != is_namespaced).collect();
            let made = target.plane.create_all(now.iter().map(|it| copy(it)));
            made.iter()
                .filter(|it| it.kind() == Kind::CRD)
                .for_each(|crd| target.plane.wait_served(crd));
            copies.extend(now.iter().map(|it| it.uid()).zip(made));
        }
        let check = target.binary().exec(&["check"]).expect(0);
        assert!(check.stderr.contains("fix --restore-from"), "{}", check.stderr);

        let mappings =
            Vec::from_iter(renamed.iter().map(|(old, new)| format!("{old}:{new}"))).join(",");
        let fix = [
            "fix",
            "--yes",
            "--restore-from",
            backup.to_str().unwrap(),
            "--namespace-mappings",
            &mappings,
        ];
        let first = target.binary().spawn(&[&fix[..], &["--qps=10", "--burst=1"]].concat());
        eventually("it has sent some writes", || first.stderr().matches("Restored").count() >= 10);
        first.kill();
        let second = target.binary().exec(&[&fix[..], &["--qps=0"]].concat()).expect(0);
        assert!(second.stderr.contains("with all of their owners already"), "{}", second.stderr);
        // A collector that starts looks at every object.
        target.start_controllers();
        target.plane.wait_for_collector();

        for object in &objects {
            let expected = object.owners().iter().map(|reference| {
                let owner = &copies[reference.text("/uid")];
                reference.clone().with(json!({"uid": owner.uid(), "name": owner.name()}))
            });
            let now = target.plane.get(&copies[object.uid()]);
            assert_eq!(
                now.owners(),
                Vec::from_iter(expected),
                "{}\n{}",
                now.title(),
                second.stdout
            );
            assert!(now.uid() == copies[object.uid()].uid() && !now.terminating(), "{now}");
        }
        assert!(target.binary().exec(&fix).expect(0).stderr.ends_with("0 writes sent.\n"));
        assert!(!target.binary().exec(&["check"]).stderr.contains("restore"));
    });
}
