//! Follows the advice of `why` and `delete` beside Flux and Argo CD, and sees that it works.

use anyhow::{Result, ensure};
use harness::managers::argo_cd::{self, FINALIZER};
use harness::managers::flux::{self, NAMESPACE};
use harness::managers::{KUSTOMIZE_CONTROLLER, Manager};
use harness::migrator::PLUGIN;
use harness::workloads::{self, DEPLOYMENT, with_finalizers};
use harness::{Binary, Kind, Object, Propagation, Value, Verb, json, protection};

use super::{Product, Stage};
use crate::narrate::{act, ok, show};

pub fn flux() -> Result<()> {
    let mut stage = Stage::start(Product::Kustomization);
    stage.plane.start_manager(&[workloads::DELETING_CONTROLLERS]);
    stopped_controller(&mut stage)?;
    guarded(&stage)?;
    removal(&stage)
}

/// A namespace and a claim in it.
fn application(name: &str) -> [Value; 2] {
    [Kind::NAMESPACE.named("", name), workloads::claim(name, "data")]
}

fn stopped_controller(stage: &mut Stage) -> Result<()> {
    act("A Kustomization is deleted while Flux is scaled to zero");
    let objects = application("blog");
    stage.flux.publish("blog", &objects);
    let kustomization = stage.plane.create(&flux::kustomization(NAMESPACE, "blog"));
    stage.wait_deployed(&kustomization);
    stage.flux.controller = None;
    let deployment = DEPLOYMENT.named(NAMESPACE, "kustomize-controller");
    stage.plane.merge(&deployment, json!({"spec": {"replicas": 0}}));
    stage.plane.delete(&kustomization);
    stage.says(
        &["why", "ks/blog", "-n", NAMESPACE],
        0,
        &["kustomize-controller", "Namespace blog"],
    )?;
    stage.ensure_untouched(&objects)?;

    stage.flux.controller = Some(Manager::start(&stage.plane, &KUSTOMIZE_CONTROLLER));
    objects.iter().chain([&kustomization]).for_each(|it| stage.plane.wait_gone(it));
    ok("Starting the controller ended the stall, and pruned what `why` had named.");
    Ok(())
}

fn guarded(stage: &Stage) -> Result<()> {
    act("delete-guard protects a claim that Flux has applied");
    let (plane, objects) = (&stage.plane, application("wiki"));
    let release = plane.release(protection::CONTROLLER).install();
    let _guard = release.run(&[]);
    let [outer, inner] = ["sites", "wiki"].map(|name| flux::kustomization(NAMESPACE, name));
    stage.flux.publish("wiki", &objects);
    stage.flux.publish("sites", std::slice::from_ref(&inner));
    plane.create(&outer);
    stage.wait_deployed(&inner);
    plane.protect(&objects[1]);
    for kustomization in [&inner, &outer] {
        show(plane.wait_refused(kustomization));
        let sent = plane.attempt(Verb::Delete(Propagation::Orphan), kustomization);
        ensure!(sent.is_err(), "the delete of {} was admitted", kustomization.title());
    }
    stage.ensure_untouched(&objects)?;
    ok("The deletes of its Kustomization, and of the one above that, were refused.");

    plane.merge(&inner, json!({"spec": {"suspend": true}}));
    plane.wait_admitted(&outer);
    plane.delete(&outer);
    plane.wait_gone(&inner);
    stage.ensure_untouched(&objects)?;
    ok("With its Kustomization suspended, the delete was admitted, and the claim stayed.");
    Ok(())
}

fn removal(stage: &Stage) -> Result<()> {
    act("Flux, which manages itself, is removed");
    let (objects, namespace) = (application("shop"), Kind::NAMESPACE.named("", NAMESPACE));
    let [root, apps] = [NAMESPACE, "apps"].map(|name| flux::kustomization(NAMESPACE, name));
    stage.flux.publish("apps", &objects);
    stage.flux.publish(NAMESPACE, &[namespace.clone(), root.clone(), apps.clone()]);
    stage.plane.create(&root);
    stage.wait_deployed(&root);
    stage.wait_deployed(&apps);

    let delete = ["delete", "ns/flux-system", "--yes"];
    stage.says(&delete, 3, &["TakesMore", "Namespace shop", "spec.suspend"])?;
    stage.ensure_untouched(
        &[&objects[..], &[namespace.clone(), root.clone(), apps.clone()]].concat(),
    )?;
    ok("It refused, and deleted nothing.");

    for kustomization in [&root, &apps] {
        stage.plane.merge(kustomization, json!({"spec": {"suspend": true}}));
    }
    stage.says(&delete, 0, &[])?;
    ensure!(!stage.plane.exists(&namespace), "{NAMESPACE} is still there");
    stage.ensure_untouched(&objects)?;
    ok("With the Kustomizations suspended, it removed Flux and kept the application.");
    Ok(())
}

pub fn argo_cd() -> Result<()> {
    let stage = Stage::start(Product::Application);
    let (plane, argo_cd) = (&stage.plane, stage.argo_cd.as_ref().expect("it has been started"));
    plane.start_manager(&[workloads::DELETING_CONTROLLERS]);
    let (blog, mut shop) = (application("blog"), application("shop"));
    shop[1]["metadata"]["annotations"] =
        json!({"argocd.argoproj.io/sync-options": "Delete=confirm"});
    argo_cd.add("blog", &blog);
    argo_cd.add("shop", &shop);
    argo_cd.commit();
    let project = argo_cd::project("team");
    plane.create(&project);
    let [lost, unconfirmed] = [("blog", "team"), ("shop", "default")].map(|(name, project)| {
        let application =
            argo_cd.application(name, name).with(json!({"spec": {"project": project}}));
        let application = plane.create(&with_finalizers(application, &[FINALIZER]));
        stage.wait_deployed(&application);
        application
    });
    let why = |it: &Value, words: &[&str]| {
        stage.says(&["why", "application", it.name(), "-n", it.namespace()], 0, words)
    };

    act("An Application is deleted after its project");
    plane.delete(&project);
    plane.wait(&lost, "it misses its project", |it| !it.items("/status/conditions").is_empty());
    plane.delete(&lost);
    plane.delete(&unconfirmed);
    plane.wait(&lost, "its deletion has failed", |it| it.condition("DeletionError").is_some());
    why(&lost, &["AppProject argocd/team", "Namespace blog"])?;
    stage.ensure_untouched(&blog)?;
    plane.create(&project);
    blog.iter().chain([&lost]).for_each(|it| plane.wait_gone(it));
    ok("Creating the project again ended the stall, and deleted what `why` had named.");

    act("An Application's claim has Delete=confirm");
    why(&unconfirmed, &["confirm", "Namespace shop"])?;
    stage.ensure_untouched(&shop)?;
    let approval = json!({"argocd.argoproj.io/deletion-approved": jiff::Timestamp::now()});
    plane.merge(&unconfirmed, json!({"metadata": {"annotations": approval}}));
    shop.iter().chain([&unconfirmed]).for_each(|it| plane.wait_gone(it));
    ok("The confirmation ended the stall, and deleted what `why` had named.");
    Ok(())
}

impl Stage {
    /// Runs the plugin, and checks its exit status and that it says each of these things.
    fn says(&self, arguments: &[&str], code: i32, phrases: &[&str]) -> Result<()> {
        let output = Binary::new(PLUGIN).kubeconfig(self.plane.kubeconfig()).exec(arguments);
        let text = output.stdout + &output.stderr;
        show(format!("$ kubectl ownerrefs {}\n{text}", arguments.join(" ")));
        ensure!(output.code == code, "the exit status is {}, not {code}", output.code);
        let missing = phrases.iter().find(|it| !text.contains(**it));
        ensure!(missing.is_none(), "it does not say {missing:?}");
        Ok(())
    }

    fn ensure_untouched(&self, objects: &[Value]) -> Result<()> {
        self.plane.wait_for_collector();
        let is_taken = |it: &&Value| self.plane.find(it).is_none_or(|now| now.terminating());
        let taken = objects.iter().find(is_taken).map(Object::title);
        ensure!(taken.is_none(), "{taken:?} was deleted");
        Ok(())
    }
}
