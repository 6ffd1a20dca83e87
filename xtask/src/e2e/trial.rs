//! The story: publish, install, work, lose a leader, upgrade, uninstall.

use std::path::Path;

use anyhow::Result;
use harness::process::{Scratch, Usage};
use harness::{Binary, Kind, Object, Plane, Value, assets, eventually, eventually_some, json};

use super::jobs::{self, Job};
use super::network::{GUEST, PROXY};
use super::node::{self, Node};
use super::registry;
use crate::image::Target;
use crate::narrate::{act, ok, say};
use crate::source::Source;

/// Where the releases go.
pub const NAMESPACE: &str = "kinship-system";
const POD: Kind = Kind("v1", "Pod");

pub fn run(
    sources: &[Source],
    targets: &[Target],
    helm: Option<&Path>,
    folder: &Path,
) -> Result<()> {
    node::isolate()?;
    act("Publish");
    let scratch = Scratch::default();
    let _registry = registry::start(&scratch);
    registry::publish(sources, targets, folder)?;

    act("Start a node");
    let node = Node::start(&harness::all_crds())?;
    let plane = &node.plane;
    let restricted =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    plane.create(&Kind::NAMESPACE.named("", NAMESPACE).with(restricted));
    plane.create(&Kind::SECRET.named(NAMESPACE, "registry").with(json!({
        "type": "kubernetes.io/dockerconfigjson",
        "stringData": {".dockerconfigjson": registry::docker_config().to_string()},
    })));

    let helm = helm.map_or_else(|| assets::program("helm"), Path::to_owned);
    let helm = Binary::at(helm).kubeconfig(plane.kubeconfig()).home(folder);
    act(format!("Install with Helm {}", helm.exec(&["version", "--short"]).stdout.trim()));
    let installed = |source: &Source| {
        let job = jobs::of(&source.name, plane)?;
        Ok(Installed { plane, helm: &helm, source: source.clone(), job })
    };
    let releases = sources.iter().map(installed).collect::<Result<Vec<_>>>()?;
    for release in &releases {
        release.deploy(json!({}));
        ok(format!("{}: two pods are ready in a restricted namespace", release.name()));
    }

    act("Work");
    for release in &releases {
        ok(format!("{}: {}", release.name(), release.job.work()));
        release.measure();
    }
    act("Kill each leader");
    releases.iter().for_each(Installed::kill_leader);
    act("Upgrade, to a user ID such as OpenShift gives");
    releases.iter().for_each(Installed::upgrade);
    act("Uninstall");
    releases.iter().for_each(Installed::uninstall);
    Ok(())
}

/// A controller's release on the node.
struct Installed<'a> {
    plane: &'a Plane,
    helm: &'a Binary,
    source: Source,
    job: Box<dyn Job + 'a>,
}

impl Installed<'_> {
    fn name(&self) -> &str {
        &self.source.name
    }

    /// Installs or upgrades from the registry, and waits for the pods.
    fn deploy(&self, values: Value) {
        let values = self.job.values().with(values);
        let values = values.with(json!({
            "imagePullSecrets": [{"name": "registry"}],
            "proxy": {"https": PROXY, "except": [GUEST]},
        }));
        let chart = format!("oci://{}/charts/{}", registry::PATH, self.name());
        let version = format!("--version={}", self.source.version);
        let command = ["upgrade", "--install", self.name(), &chart, &version, "-n", NAMESPACE];
        let options = ["--plain-http", "--wait", "--timeout=3m", "-f-"];
        self.helm
            .clone()
            .stdin(values.to_string())
            .exec(&[&command[..], &options].concat())
            .expect(0);
        eventually("just the two new pods are ready", || {
            let (pods, ready) =
                (self.pods(), |pod: &Value| pod["status"]["containerStatuses"][0]["ready"] == true);
            pods.len() == 2 && pods.iter().all(|pod| ready(pod) && !pod.terminating())
        });
    }

    fn pods(&self) -> Vec<Value> {
        let mut pods = self.plane.list(POD, NAMESPACE);
        pods.retain(|pod| pod["metadata"]["labels"]["app.kubernetes.io/instance"] == self.name());
        pods
    }

    /// The Lease's holder, and the pod that it names.
    fn leader(&self) -> (String, Value) {
        eventually_some("a pod leads", || {
            let lease = self.plane.get(&Kind::LEASE.named(NAMESPACE, self.name()));
            let holder = lease.text("/spec/holderIdentity");
            let pod = self.pods().into_iter().find(|pod| holder.starts_with(pod.name()))?;
            Some((holder.to_owned(), pod))
        })
    }

    /// The leader's process: pods are in this process's PID namespace, and know their own name.
    fn leading_process(&self) -> u32 {
        let own_name = format!("HOSTNAME={}\0", self.leader().1.name());
        let processes = std::fs::read_dir("/proc").expect("Linux has /proc").flatten();
        let mut ids = processes.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let leads = |id: &u32| {
            std::fs::read_to_string(format!("/proc/{id}/environ"))
                .is_ok_and(|e| e.contains(&own_name))
        };
        ids.find(leads).expect("the leader has a process")
    }

    fn measure(&self) {
        let pod = self.leader().1;
        let metrics =
            self.plane.raw("GET", &format!("{}:8080/proxy/metrics", self.plane.path(&pod)), None);
        let metrics =
            harness::Metrics(metrics.expect("the pod serves /metrics").text("").to_owned());
        assert_eq!(metrics.get("kinship_leader", &[]), Some(1.0));
        assert!(metrics.get("kinship_writes_total", &[("outcome", "done")]) > Some(0.0));
        let usage = Usage::of(self.leading_process()).expect("the leader runs");
        say(format!(
            "       its leader's metrics count the writes; peak memory {:.1} MiB",
            usage.peak_mib
        ));
    }

    fn kill_leader(&self) {
        let (holder, _) = self.leader();
        Binary::at("sh").exec(&["-c", &format!("kill -9 {}", self.leading_process())]).expect(0);
        let killed = std::time::Instant::now();
        eventually("the Lease passes on", || self.leader().0 != holder);
        let seconds = killed.elapsed().as_secs();
        self.job.work();
        ok(format!("{}: another process leads {seconds} s after SIGKILL, and works", self.name()));
    }

    fn upgrade(&self) {
        let before = self.pods();
        self.deploy(json!({"podSecurityContext": {"runAsUser": 1_000_680_000, "runAsGroup": 0}}));
        assert!(self.pods().iter().all(|pod| before.iter().all(|old| old.uid() != pod.uid())));
        self.job.work();
        ok(format!("{}: the new pods work", self.name()));
    }

    fn uninstall(&self) {
        let kind = self.job.hold();
        let guarded = || {
            let mut objects: Vec<_> =
                kind.iter().flat_map(|kind| self.plane.list(*kind, "")).collect();
            let finalizer = format!("kinship.dev/{}", self.name());
            objects.retain(|object| object.finalizers().contains(&finalizer.as_str()));
            objects
        };
        let held = guarded();
        assert_eq!(held.is_empty(), kind.is_none(), "there is nothing to release");
        self.helm
            .exec(&["uninstall", self.name(), "-n", NAMESPACE, "--wait", "--timeout=3m"])
            .expect(0);
        assert_eq!(guarded(), [] as [Value; 0], "finalizers are stranded");
        assert!(held.iter().all(|object| self.plane.exists(object)), "objects were lost");

        harness::eventually_eq("nothing of it is left", [""; 0], || {
            self.plane.leftovers(self.name())
        });
        self.job.check_uninstalled();
        ok(match held.len() {
            0 => format!("{}: gone", self.name()),
            held => {
                format!("{}: gone, and its finalizer is off the {held} that had it", self.name())
            }
        });
    }
}
