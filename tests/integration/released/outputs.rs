//! The JSON fields, metrics and routes, as all five controllers give them when they have work.

use harness::guestoptions;
use harness::hypershift::{self, Fleet};
use harness::metal3::{self, Node};
use harness::migrator::{self, WIDGET, at, child, controlling, widgets};
use harness::publish::{self, Studio};
use harness::workloads::with_finalizers;
use harness::{Build, Controller, Object, Plane, Value, json};
use regex::Regex;

use super::{Promises, assert_kept, leaves};

fn fields(what: &str, lines: &[Value]) -> Vec<String> {
    assert!(!lines.is_empty(), "{what} printed nothing");
    let field = |(path, value): (String, &Value)| {
        let kind = match value {
            Value::String(_) => "string",
            Value::Number(_) => "number",
            Value::Bool(_) => "boolean",
            _ => return None,
        };
        // A patch's values are those of the patched object.
        (!path.contains(".patch[].value")).then(|| format!("{path}: {kind}"))
    };
    lines.iter().flat_map(|line| leaves(&format!("{what} "), line)).filter_map(field).collect()
}

fn served(name: &str, controller: &Controller) -> Vec<String> {
    let text = controller.metrics().0;
    let types = text.lines().filter_map(|line| line.strip_prefix("# TYPE "));
    let mut lines = Vec::from_iter(types.map(|it| format!("{name} metric {it}")));
    let label = Regex::new(r#"(\w+)="[^"]*""#).unwrap();
    for (metric, pairs) in text.lines().filter_map(|line| line.split_once('{')) {
        let labels = Vec::from_iter(label.captures_iter(pairs).map(|it| it[1].to_owned()));
        lines.push(format!("{name} metric {metric} by {}", labels.join(", ")));
    }
    for route in ["/healthz", "/readyz", "/metrics"] {
        lines.push(format!("{name} route {route} {}", controller.http(route).unwrap().0));
    }
    let written = controller.wait_log_containing(&["\"verb\"", "\"key\""]);
    lines.extend(fields(&format!("{name} log"), &[written]));
    lines
}

fn observe(build: Build) -> Promises {
    let plane = &Plane::start();
    plane.install(&[&guestoptions::crds()[..], &publish::crds(), &[widgets()]].concat());
    metal3::install(plane);
    let fleet = Fleet { management: plane, guests: plane }.install();
    let studio = Studio::new(plane);
    let (namespace, vcenter) = (&studio.namespace, &studio.vcenter);

    let owner = plane.create(&WIDGET.named(namespace, "owner"));
    let gone = owner.reference().with(json!({"name": "gone", "uid": "0"}));
    plane.create_all([
        child(namespace, "broken", &[controlling(at(&owner, "example.com/v0"))]),
        child(namespace, "stale", &[at(&owner, "example.com/v1")]),
        child(namespace, "lost", &[gone.with(json!({"apiVersion": "example.com/v0"}))]),
    ]);
    let mut promises = Promises::new();
    let held = with_finalizers(WIDGET.named(namespace, "held"), &["example.com/hold"]);
    plane.delete(&plane.create(&held));
    for (program, command, arguments) in [
        (migrator::NAME, "check", "--fail-on=error"),
        (migrator::NAME, "fix", "--dry-run"),
        (migrator::NAME, "preflight", "--remove=example.com/v1"),
        (migrator::PLUGIN, "impact", &format!("widget owner held -n {namespace}")),
        (migrator::PLUGIN, "tree", &format!("widget owner held -n {namespace}")),
        (migrator::PLUGIN, "why", &format!("widget/held -n {namespace}")),
    ] {
        let line = format!("{command} -o json {arguments}");
        let binary = build.binary(program).kubeconfig(plane.kubeconfig());
        let output = binary.exec(&Vec::from_iter(line.split(' ')));
        promises.extend(fields(&format!("{program} {command}"), &output.json()));
        promises.insert(format!("{program} {command} exits {}", output.code));
    }

    let node = Node::create(plane, namespace, "node");
    let hosted = fleet.host(namespace, "demo");
    hosted.add_orphan("orphan");
    vcenter.report("vmx-21", &["ubuntu"]);
    let target = guestoptions::target(plane, &vcenter.cluster);
    guestoptions::version(plane, "vmx-21", &[&target], &[]);
    let (request, _images) = (studio.publish("golden", "ovf"), studio.image_maker());
    studio.publish("waiting", "absent");

    let standalone = json!({"vcenter": {"url": vcenter.url, "credentialsSecret": "vcenter"}});
    let site = vcenter.args();
    let site = Vec::from_iter(site.iter().map(String::as_str));
    let running = [
        (migrator::NAME, json!({"auditInterval": "2s"}), &[][..]),
        (metal3::CONTROLLER, json!({}), &[]),
        (
            hypershift::CONTROLLER,
            json!({"guestRoute": "external"}),
            if build == Build::Current { &["--grace=0s"] } else { &[] },
        ),
        (guestoptions::NAME, standalone.clone(), &site),
        (publish::CONTROLLER, standalone, &site),
    ]
    .map(|(name, values, flags)| {
        let release = plane.release(name).of(build).values(values).install();
        let plan = release.exec(&[&["plan", "-o", "json"], flags].concat());
        promises.extend(fields(&format!("{name} plan"), &plan.expect(0).json()));
        (name, release.run(flags), release)
    });
    node.wait_linked(plane);
    plane.delete(&node.metal3_machine);
    // The metric is there only while the controller has a note.
    for (_, controller, _) in [&running[0], &running[1], &running[4]] {
        controller.wait_metric("kinship_notes", &[], |count| count > 0.0);
    }
    plane.wait(&studio.completed(&request), "it is let go", |now| now.finalizers().is_empty());
    running[0].1.wait_metric("kinship_audit_timestamp_seconds", &[], |time| time > 0.0);
    for (name, controller, _) in &running {
        controller.wait_metric("kinship_writes_total", &[("outcome", "done")], |it| it > 0.0);
        promises.extend(served(name, controller));
    }
    promises
}

#[test]
fn every_released_field_metric_and_route_is_still_there() {
    assert_kept("outputs.txt", observe);
}
