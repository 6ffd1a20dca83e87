//! `impact`, `tree` and `why`, beside `kubectl-tree` and beside `check`.

use harness::migrator::{PLUGIN, WIDGET, widgets};
use harness::{Binary, Kind, Object, Output, Plane, json};

use super::families::{self, CRDS, Families, NAMESPACE, OBJECTS, PER_OWNER, owner, peer};
use super::runs::{Cost, RUNS, beside, in_turn};
use super::{Options, Report, bare};

pub const PEER: &str = "kubectl-tree";
pub const AUDITOR: &str = "kubectl-check-ownerreferences";
const SMALL: &str = "small";
/// A short command runs more often, as its time varies more.
const SHORT_RUNS: usize = 9;

pub fn measure(options: &Options, report: &mut Report) {
    let large = Families::of(options.size(OBJECTS).next_multiple_of(PER_OWNER));
    report.figure("Objects", large.dependents as f64, "");
    let plane = families::plane();
    large.create(&plane);
    check(&plane, report);
    one_owner(&plane, report);
    everything(&plane, &format!("ns/{NAMESPACE}"), large, options, report);
    drop(plane);

    let (plane, crd) = (families::plane(), widgets());
    plane.install(std::slice::from_ref(&crd));
    Families { owner: WIDGET, dependent: WIDGET, ..large }.create(&plane);
    everything(&plane, &format!("crd/{}", crd.name()), large, options, report);
    drop(plane);

    small_namespace(large, options.size(CRDS), report);
}

/// Runs one of our commands, and checks that its answer has this text.
pub fn ask(plane: &Plane, arguments: &[&str], answer: &str) -> Output {
    let output = Binary::new(PLUGIN).kubeconfig(plane.kubeconfig()).exec(arguments).expect(0);
    assert!(output.stdout.contains(answer), "{arguments:?} gave:\n{}", output.stdout);
    output
}

/// The peer's tree of the first owner in a namespace, if the peer is there.
fn their_tree(plane: &Plane, namespace: &str) -> Option<impl Fn() -> Output> {
    let peer = peer(plane, PEER)?;
    Some(move || {
        let output = peer.exec(&["configmap", &owner(0), "-n", namespace]).expect(0);
        assert!(output.stdout.contains("child-099"), "{PEER} gave:\n{}", output.stdout);
        output
    })
}

fn check(plane: &Plane, report: &mut Report) {
    let ours = || ask(plane, &["check"], "0 errors");
    let theirs = peer(plane, AUDITOR).map(|peer| move || peer.exec(&[]).expect(0));
    let (ours, theirs) = beside(&ours, theirs);
    ours.report("check", report);
    let Some(theirs) = theirs.map(|it| it.report(AUDITOR, report)) else { return };
    report.at_most("check: CPU, as a share of the peer's", ours.cpu / theirs.cpu, "", 0.1);
    report.at_most(
        "check: peak memory, as a share of the peer's",
        ours.peak / theirs.peak,
        "",
        0.08,
    );
}

fn one_owner(plane: &Plane, report: &mut Report) {
    let (object, family) = (format!("cm/{}", owner(0)), (PER_OWNER + 1).to_string());
    let impact = || ask(plane, &["impact", &object, "-n", NAMESPACE], &family);
    let tree = || ask(plane, &["tree", &object, "-n", NAMESPACE], "child-099");
    let (mut commands, theirs) = (vec![&impact as _, &tree as _], their_tree(plane, NAMESPACE));
    commands.extend(theirs.iter().map(|it| it as &dyn Fn() -> Output));
    let costs = in_turn(RUNS, &commands);
    let theirs = costs.get(2).map(|cost| cost.report(PEER, report));
    for (name, ours) in ["impact of one owner", "tree of one owner"].into_iter().zip(costs) {
        let Cost { cpu, peak, wall } = ours.report(name, report);
        let Some(theirs) = theirs else { continue };
        let share = |what| format!("{name}: {what}, as a share of the peer's");
        report.at_most(&share("CPU"), cpu / theirs.cpu, "", 0.03);
        report.at_most(&share("peak memory"), peak / theirs.peak, "", 0.05);
        report.at_most(&share("wall time"), wall / theirs.wall, "", 0.25);
    }
}

/// The delete of `container` takes all of the families along.
fn everything(
    plane: &Plane,
    container: &str,
    large: Families,
    options: &Options,
    report: &mut Report,
) {
    let count = (large.dependents + large.owners()).to_string();
    let impact = || ask(plane, &["impact", container], &count);
    let check = || ask(plane, &["check"], "0 errors");
    let [impact, check] = in_turn(RUNS + 2, &[&impact, &check])[..] else { unreachable!() };
    let name = format!("impact {container}");
    check.report("check", report);
    report.figure(&format!("{name}: CPU"), impact.cpu, "s");
    report.figure(&format!("{name}: wall time"), impact.wall, "s");
    report.at_most(
        &format!("{name}: CPU, as a multiple of check's"),
        impact.cpu / check.cpu,
        "",
        1.5,
    );
    report.at_most(&format!("{name}: peak memory"), impact.peak, "MiB", options.memory(50.0));
}

/// A cluster with many CRDs, and a namespace of one family and one object that a finalizer holds.
fn small_cluster(crds: usize) -> Plane {
    let plane = families::plane();
    families::install_crds(&plane, crds);
    Families { namespace: SMALL, ..Families::of(PER_OWNER) }.create(&plane);
    let held = json!({"metadata": {"finalizers": ["example.com/hold"]}});
    plane.delete(&plane.create(&Kind::CONFIG_MAP.named(SMALL, "held").with(held)));
    plane
}

/// `impact`, `tree` and `why` in the small namespace.
fn small_questions(plane: &Plane) -> [impl Fn() -> Output; 3] {
    let (object, family) = (format!("cm/{}", owner(0)), (PER_OWNER + 1).to_string());
    let questions = [
        ("impact", object.clone(), family),
        ("tree", object, "child-099".into()),
        ("why", "cm/held".into(), "example.com/hold".into()),
    ];
    questions.map(|(command, object, answer)| {
        move || ask(plane, &[command, &object, "-n", SMALL], &answer)
    })
}

/// Two equal clusters are asked in turn, and only one of them also has the large namespace.
fn small_namespace(large: Families, crds: usize, report: &mut Report) {
    let (quiet, plane) = (small_cluster(crds), small_cluster(crds));
    large.create(&plane);

    let ours = [small_questions(&quiet), small_questions(&plane)];
    let theirs = their_tree(&plane, SMALL);
    let paths = collections(&plane, SMALL);
    let lists = || bare(&plane).stdin(&*paths).exec(&["pages", "8"]).expect(0);
    let mut commands = Vec::from_iter(ours.iter().flatten().map(|it| it as &dyn Fn() -> Output));
    commands.push(&lists);
    commands.extend(theirs.iter().map(|it| it as &dyn Fn() -> Output));
    let costs = in_turn(SHORT_RUNS, &commands);
    let (alone, beside) = costs.split_at(ours[0].len());
    let theirs = beside.get(4).map(|cost| cost.report(&format!("{PEER}, {crds} CRDs"), report));
    let floor = format!("{} bare lists, one of each namespaced type", paths.lines().count());
    report.figure(&floor, beside[3].wall, "s");
    let what = "That, as a share of the peer's wall time";
    theirs.inspect(|theirs| report.figure(what, beside[3].wall / theirs.wall, ""));
    for ((name, alone), beside) in ["impact", "tree", "why"].into_iter().zip(alone).zip(beside) {
        let name = format!("{name} in a small namespace");
        report.figure(&format!("{name}: wall time alone"), alone.wall, "s");
        beside.report(&format!("{name}, beside the large one"), report);
        // A tenth is left for noise.
        report.at_most(
            &format!("{name}: as a multiple of alone"),
            beside.wall / alone.wall,
            "",
            1.1,
        );
        let what = format!("{name}: wall time, as a share of the peer's");
        theirs.inspect(|theirs| report.at_most(&what, beside.wall / theirs.wall, "", 0.5));
    }
}

/// The path of each type that can have dependents in a namespace, on a line each.
fn collections(plane: &Plane, namespace: &str) -> String {
    let types = ["api-resources", "--namespaced", "--verbs=list,delete", "--no-headers"];
    let path = |line: &str| match Vec::from_iter(line.split_whitespace())[..] {
        [plural, .., "v1", _, _] => format!("/api/v1/namespaces/{namespace}/{plural}\n"),
        [plural, .., version, _, _] => format!("/apis/{version}/namespaces/{namespace}/{plural}\n"),
        _ => panic!("kubectl api-resources gave {line:?}"),
    };
    plane.tool("kubectl").exec(&types).expect(0).stdout.lines().map(path).collect()
}
