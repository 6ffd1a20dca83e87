//! `why`. Each test builds a stall, checks the causes, pastes the printed commands in order, and
//! sees the stall end with no other object lost.

mod harmless;
mod kubernetes;
mod operators;
mod references;

use std::collections::BTreeMap;
use std::ops::Deref;

use harness::migrator::{controlling, owned};
use harness::workloads::*;
use harness::{Crd, Propagation, eventually_eq};

use super::*;

const HOLD: &str = "example.com/hold";

/// A plane of its own, with the namespace `app` and a bystander in `default`.
struct Scene(Plane);

impl Deref for Scene {
    type Target = Plane;

    fn deref(&self) -> &Plane {
        &self.0
    }
}

impl Scene {
    fn new(crds: &[Crd]) -> Self {
        let scene = Self::without_controllers(crds);
        scene.start_manager(&[DELETING_CONTROLLERS]);
        scene
    }

    fn without_controllers(crds: &[Crd]) -> Self {
        let plane = Plane::start();
        plane.install(&[&[widgets(), gadgets()], crds].concat());
        plane.create(&Kind::NAMESPACE.named("", "app"));
        plane.create(&child("default", "bystander", &[]));
        Self(plane)
    }

    fn held(&self, object: Value) -> Value {
        self.create(&with_finalizers(object, &[HOLD]))
    }

    /// Deletes the namespace, and waits until the namespace controller has said this of it.
    fn delete_app(&self, condition: &str) {
        let app = Kind::NAMESPACE.named("", "app");
        self.delete(&app);
        self.wait(&app, condition, |now| {
            now.condition(condition).is_some_and(|it| it["status"] == "True")
        });
    }

    fn why(&self, line: &str) -> Output {
        exec(self, "app", format!("why {line}").trim())
    }

    /// Waits until `why` gives these causes, each as `reason name`, and gives them whole.
    #[track_caller]
    fn causes(&self, line: &str, expected: &[&str]) -> Vec<Value> {
        let mut causes = Vec::new();
        eventually_eq(&format!("`why {line}` names its causes"), expected, || {
            causes = self.why(format!("-o json {line}").trim()).expect(0).json()[0]
                .items("/causes")
                .to_vec();
            let told = |it: &Value| format!("{} {}", it.text("/reason"), it.text("/object/name"));
            causes.iter().map(told).collect::<Vec<_>>()
        });
        causes
    }

    /// Runs one command in a shell, as a person would.
    fn run(&self, command: &str) -> Output {
        let programs =
            [harness::assets::program("kubectl"), admin(self).command().get_program().into()];
        let path = std::env::join_paths(programs.iter().map(|it| it.parent().unwrap())).unwrap();
        let shell = Binary::at("/bin/sh").kubeconfig(self.kubeconfig()).home(self.folder());
        shell.env("PATH", path).exec(&["-c", command])
    }

    /// Runs every command, and waits until just these objects are gone.
    #[track_caller]
    fn paste(&self, causes: &[Value], lost: &[&str]) {
        let before = self.names();
        for command in commands(causes) {
            let output = self.run(command);
            // Kubernetes may have deleted the object first.
            let is_gone = command.contains("delete --raw") && output.stderr.contains("(NotFound)");
            assert!(output.code == 0 || is_gone, "{command}\n{}", output.stderr);
        }
        let mut lost = lost.to_vec();
        lost.sort_unstable();
        eventually_eq("the stall ends, and nothing else is lost", lost, || {
            let now = self.names();
            let gone = before.iter().filter(|(uid, _)| !now.contains_key(*uid));
            let mut gone: Vec<_> = gone.map(|(_, name)| name.clone()).collect();
            gone.sort();
            gone
        });
    }

    /// The name of each object of the kinds that the tests make, by UID.
    fn names(&self) -> BTreeMap<String, String> {
        let hosts = harness::metal3::HOST;
        let kinds = [
            Kind::NAMESPACE,
            Kind::CRD,
            Kind::CONFIG_MAP,
            Kind::SECRET,
            POD,
            CLAIM,
            VOLUME,
            DEPLOYMENT,
            WEBHOOKS,
        ];
        let paths = kinds.map(|kind| self.collection(kind, ""));
        let custom =
            [format!("/apis/{CURRENT}/widgets"), format!("/apis/{}/baremetalhosts", hosts.0)];
        // A custom type may not be installed, or may have gone with its CRD.
        let lists = paths.iter().chain(&custom).filter_map(|path| self.raw("GET", path, None).ok());
        let objects = lists.flat_map(|list| list.items("/items").to_vec());
        objects.map(|object| (object.uid().into(), object.name().into())).collect()
    }

    /// The text, with what differs between runs taken out.
    fn text(&self, line: &str) -> String {
        let text = self.why(line).expect(0).stdout;
        let is_time = |word: &str| word.starts_with("20") && word.ends_with("Z.");
        let lines = text
            .lines()
            .map(|line| line.split(' ').map(|it| if is_time(it) { "TIME." } else { it }));
        let text =
            lines.map(|words| words.collect::<Vec<_>>().join(" ") + "\n").collect::<String>();
        self.names().keys().fold(text, |text, uid| text.replace(uid, "UID"))
    }
}

fn commands(causes: &[Value]) -> Vec<&str> {
    causes.iter().flat_map(|cause| cause.items("/commands")).filter_map(Value::as_str).collect()
}

#[track_caller]
fn assert_no_command_has(causes: &[Value], word: &str) {
    assert!(
        commands(causes).iter().all(|command| !command.contains(word)),
        "{:#?}",
        commands(causes)
    );
}

#[test]
fn with_no_object_it_tells_all_that_check_calls_stuck_by_cause() {
    let scene = Scene::new(&[]);
    assert_has(&scene.why("").expect(0).stdout, &["Nothing in the namespace app"]);
    let other = scene.namespace("other");
    for n in 0..8 {
        scene.delete(&scene.held(child("app", &format!("map-{n}"), &[])));
    }
    let secret =
        Kind::SECRET.named(&other, "keys").with(json!({"stringData": {"password": "hunter2"}}));
    scene.delete(&scene.held(secret));
    assert_has(&scene.why("--stuck-after=1h").expect(0).stdout, &["Nothing"]);
    assert_has(
        &exec(&scene, "nowhere", "why").expect(1).stderr,
        &["there is no namespace nowhere"],
    );

    scene.causes("--stuck-after=0s", &["ControllerGone map-0"]);
    insta::assert_snapshot!("everything", scene.text("--stuck-after=0s"));
    assert_has(&scene.text("--stuck-after=0s -o wide"), &["ConfigMap app/map-7."]);
    let causes =
        scene.causes("-A --stuck-after=0s", &["ControllerGone map-0", "ControllerGone keys"]);
    let mut held: Vec<_> =
        causes.iter().flat_map(|it| it.items("/holds")).map(|it| it.text("/name")).collect();
    let check = admin(&scene).exec(&["check", "-o", "json", "--stuck-after=0s"]).expect(0).json();
    assert!(
        check.iter().all(|it| it["finding"] == "stuck-terminating" && it["level"] == "Warning")
    );
    let mut reported: Vec<_> = check.iter().map(|it| it.text("/name")).collect();
    held.sort_unstable();
    reported.sort_unstable();
    assert_eq!(held, reported);

    // It only reads, and of a Secret only the metadata.
    scene.account(
        "app",
        "reader",
        json!([{"apiGroups": [""], "resources": ["configmaps", "secrets"], "verbs": ["list"]}]),
    );
    scene.settle_rbac();
    let narrow =
        account_binary(&scene, "app", "reader").exec(&["why", "-A", "--stuck-after=0s"]).expect(1);
    assert_has(&narrow.stdout, &[HOLD, "could not be read", "Secret"]);
    assert!(scene.writes("system:serviceaccount:app:reader").is_empty());
    assert!(!format!("{narrow:?}{causes:?}").contains("hunter2"));

    let maps: Vec<_> = (0..8).map(|n| format!("map-{n}")).collect();
    scene.paste(&causes, &[maps.iter().map(String::as_str).collect(), vec!["keys"]].concat());
}
