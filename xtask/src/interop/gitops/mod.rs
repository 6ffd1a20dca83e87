//! `impact` against Flux and Argo CD: they deploy seeded situations, which are then really deleted.

mod drift;
mod generate;
pub mod scenes;

use std::sync::OnceLock;

use anyhow::Result;
use harness::managers::argo_cd::{self, APPLICATION, ArgoCd};
use harness::managers::flux::{self, Flux};
use harness::managers::{HELM_CONTROLLER, Manager};
use harness::predictions::{Round, Run, record};
use harness::{Object, Plane, Value, eventually_within, graphs::seeds, json, workloads};

use super::{conclude, conclude_within};
use crate::narrate::act;
use generate::{Product, Situation};

/// Each answer reads the whole cluster, so a plane with more situations makes each one dearer.
const BATCH: usize = 36;
/// A pod on this node never finishes terminating.
const DEAD_NODE: &str = "down";

/// A control plane with the operators on it.
struct Stage {
    flux: Flux,
    _helm: Option<Manager>,
    argo_cd: Option<ArgoCd>,
    plane: Plane,
    remote: OnceLock<Plane>,
}

pub fn flux() -> Result<()> {
    conclude(&play("flux", &[Product::Kustomization], 108))
}

pub fn flux_helm() -> Result<()> {
    // Many of these deletes take a release's records together with its HelmRelease, which is a race.
    conclude_within(&play("flux-helm", &[Product::HelmRelease, Product::Kustomization], 36), 5)
}

pub fn argo_cd() -> Result<()> {
    conclude(&play("argo-cd", &[Product::Application, Product::Kustomization], 108))
}

/// The first of the products is at the top of each situation, and any can be below it.
fn play(name: &str, products: &'static [Product], count: u64) -> Vec<Run> {
    let mut runs = Vec::new();
    for seeds in Vec::from_iter(seeds(count)).chunks(BATCH) {
        let batch = Stage::start(products[0]).play(name, products, seeds);
        if runs.is_empty() {
            record(name, &batch);
        }
        runs.extend(batch);
    }
    runs
}

impl Stage {
    /// Starts the kustomize-controller, and the controllers of this product.
    fn start(product: Product) -> Self {
        let plane = Plane::builder().no_audit().start();
        plane.node(DEAD_NODE, false);
        Self {
            flux: Flux::start(&plane),
            _helm: (product == Product::HelmRelease)
                .then(|| Manager::start(&plane, &HELM_CONTROLLER)),
            argo_cd: (product == Product::Application).then(|| ArgoCd::start(&plane)),
            plane,
            remote: OnceLock::new(),
        }
    }

    /// Another cluster, to which Flux can deploy.
    fn remote(&self) -> &Plane {
        self.remote.get_or_init(|| Plane::builder().no_audit().start())
    }

    fn play(&self, name: &str, products: &'static [Product], seeds: &[u64]) -> Vec<Run> {
        let generate = |seed: &u64| Situation::new(self, name, *seed, products);
        let mut situations = Vec::from_iter(seeds.iter().map(generate));
        act(format!("Deploying {} situations", situations.len()));
        self.argo_cd.iter().for_each(ArgoCd::commit);
        for object in situations.iter().flat_map(|it| &it.by_hand) {
            self.plane.create(object);
        }
        // Each level waits for the one above it, and all situations advance together.
        let mut bundles = Vec::from_iter(situations.iter().flat_map(|it| &it.bundles));
        bundles.sort_by_key(|it| it.depth);
        for level in bundles.chunk_by(|one, other| one.depth == other.depth) {
            let releases = level.iter().filter(|it| it.product == Product::HelmRelease);
            releases.for_each(|it| self.flux.package(&it.deployer, &it.objects));
            level.iter().for_each(|it| self.wait_deployed(&it.deployer));
        }
        // The garbage collector starts now, so that it knows the situations' own types.
        self.plane.start_manager(&[workloads::DELETING_CONTROLLERS]);
        let lost =
            Vec::from_iter(situations.iter_mut().flat_map(|it| drift::apply(&self.plane, it)));
        self.wait_at_rest();
        lost.iter().for_each(|it| self.plane.delete(it));

        act("Asking, and deleting");
        let mut round = Round::begin(&self.plane, name);
        for situation in &situations {
            round.ask(situation.seed, &situation.target, situation.propagation);
        }
        let mut runs = round.settle(|| true);
        for (run, situation) in runs.iter_mut().zip(&situations) {
            for object in &situation.remote {
                run.note_loss("ExternalDeleted", object.name(), !self.remote().exists(object));
            }
        }
        runs
    }

    fn wait_deployed(&self, deployer: &Value) {
        let limit = std::time::Duration::from_secs(300);
        eventually_within(limit, &format!("{} is deployed", deployer.title()), || {
            let now = self.plane.find(deployer).ok_or("it does not exist")?;
            let is_deployed = flux::is_ready(&now) || argo_cd::is_synced(&now);
            if is_deployed { Ok(()) } else { Err(now["status"].to_string()) }
        });
    }

    /// Waits until Argo CD has seen what was changed by hand.
    fn wait_at_rest(&self) {
        const REFRESH: &str = "argocd.argoproj.io/refresh";
        if self.argo_cd.is_none() {
            return;
        }
        let all = self.plane.list(APPLICATION, "");
        let refresh = json!({"metadata": {"annotations": {REFRESH: "normal"}}});
        all.iter().for_each(|it| _ = self.plane.merge(it, refresh.clone()));
        for application in &all {
            self.plane.wait(application, "it is refreshed", |it| {
                it["metadata"]["annotations"][REFRESH].is_null() && it["operation"].is_null()
            });
        }
    }
}
