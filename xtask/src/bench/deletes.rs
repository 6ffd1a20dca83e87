//! `delete` with nothing to reorder, beside `impact` and `kubectl delete` together.

use harness::migrator::PLUGIN;
use harness::{Binary, Kind, Object, Output, Plane, json};

use super::runs::{RUNS, in_turn};
use super::{Options, Report};

const OBJECTS: usize = 2000;
/// A short command runs more often, as its time varies more.
const SHORT_RUNS: usize = 15;

pub fn measure(options: &Options, report: &mut Report) {
    let (plane, many) = (Plane::builder().no_audit().start(), options.size(OBJECTS));
    plane.start_collector();
    let by_name = |namespace: &str| format!("cm/c0 -n {namespace}");
    let by_label = |namespace: &str| format!("cm -l app=old -n {namespace}");
    let whole = |namespace: &str| format!("ns/{namespace}");
    compare(&plane, "One ConfigMap", 1, &by_name, report);
    compare(&plane, &format!("{many} ConfigMaps by label"), many, &by_label, report);
    compare(&plane, &format!("A namespace of {many} ConfigMaps"), many, &whole, report);
}

/// Each delete gets a new namespace with this many ConfigMaps, and `target` gives its arguments.
fn compare(
    plane: &Plane,
    name: &str,
    objects: usize,
    target: &dyn Fn(&str) -> String,
    report: &mut Report,
) {
    let fill = || {
        let (namespace, labels) =
            (plane.namespace("old"), json!({"metadata": {"labels": {"app": "old"}}}));
        let object =
            |it| Kind::CONFIG_MAP.named(&namespace, &format!("c{it}")).with(labels.clone());
        plane.create_all((0..objects).map(object));
        target(&namespace)
    };
    let run = |program: &Binary, line: String| -> Output {
        program.exec(&Vec::from_iter(line.split(' '))).expect(0)
    };
    let (plugin, kubectl) =
        (Binary::new(PLUGIN).kubeconfig(plane.kubeconfig()), plane.tool("kubectl"));
    let asked = std::cell::RefCell::new(String::new());
    let impact = || {
        asked.replace(fill());
        run(&plugin, format!("impact {}", asked.borrow()))
    };
    // kubectl confirms five deletes a second, which would make any other program look fast.
    let plain = || {
        let line = asked.borrow();
        run(&kubectl, format!("delete {line} --wait={}", !line.contains(" -l ")))
    };
    let ours = || run(&plugin, format!("delete {} --yes", fill()));
    let runs = if objects == 1 { SHORT_RUNS } else { RUNS };
    let [impact, plain, ours] = in_turn(runs, &[&impact, &plain, &ours])[..] else {
        unreachable!()
    };
    report.figure(&format!("{name}: impact"), impact.wall, "s");
    report.figure(&format!("{name}: kubectl delete"), plain.wall, "s");
    report.figure(&format!("{name}: delete"), ours.wall, "s");
    let what = format!("{name}: delete, as a multiple of the other two together");
    report.at_most(&what, ours.wall / (impact.wall + plain.wall), "", 2.0);
}
