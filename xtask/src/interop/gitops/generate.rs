//! Seeded trees of Kustomizations and Applications, and what each of them deploys.

use fastrand::Rng;
use harness::managers::argo_cd::{self, FINALIZER};
use harness::managers::flux;
use harness::workloads::{self, with_finalizers};
use harness::{Crd, Kind, Object, Propagation, Value, json};

use super::Stage;

const RBAC: &str = "rbac.authorization.k8s.io/v1";
pub const ACCOUNT: Kind = Kind("v1", "ServiceAccount");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Product {
    Kustomization,
    HelmRelease,
    Application,
}

/// A Kustomization, a HelmRelease or an Application, and the objects in its source.
pub struct Bundle {
    pub product: Product,
    /// How many bundles are above it.
    pub depth: u8,
    pub deployer: Value,
    pub objects: Vec<Value>,
}

pub struct Situation {
    pub seed: u64,
    pub rng: Rng,
    /// The name of the situation, and of a namespace that no operator manages.
    pub home: String,
    /// What a person creates, in this order.
    pub by_hand: Vec<Value>,
    /// Each bundle comes before the one that deploys it.
    pub bundles: Vec<Bundle>,
    /// The objects that are deployed to the other cluster.
    pub remote: Vec<Value>,
    pub target: Value,
    pub propagation: Propagation,
    products: &'static [Product],
    count: u8,
}

impl Situation {
    /// Makes up a situation, and publishes its sources.
    pub fn new(stage: &Stage, prefix: &str, seed: u64, products: &'static [Product]) -> Self {
        let (rng, home) = (Rng::with_seed(seed), format!("{prefix}-{seed}"));
        let policies = [Propagation::Background, Propagation::Foreground, Propagation::Orphan];
        let (namespace, propagation) =
            (Kind::NAMESPACE.named("", &home), policies[seed as usize % 3]);
        let (by_hand, bundles, target) = (vec![namespace.clone()], Vec::new(), Value::Null);
        let mut this = Self {
            seed,
            rng,
            home,
            by_hand,
            bundles,
            remote: Vec::new(),
            target,
            propagation,
            products,
            count: 0,
        };
        let home = this.home.clone();
        let top = this.bundle(stage, products[0], &home, 0);
        this.by_hand.extend(top.iter().cloned());
        let any = &this.bundles[this.rng.usize(..this.bundles.len())];
        this.target = match this.rng.u8(..20) {
            0 | 1 => namespace,
            2 | 3 => any.deployer.clone(),
            4 => top[0].clone(),
            _ => top[top.len() - 1].clone(),
        };
        this
    }

    pub fn one_in(&mut self, times: u8) -> bool {
        self.rng.u8(..times) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// Adds a bundle, and gives the objects that set it going. Its Kustomization is in `place`.
    fn bundle(&mut self, stage: &Stage, product: Product, place: &str, depth: u8) -> Vec<Value> {
        let name = format!("{}-{}", self.home, char::from(b'a' + self.count));
        self.count += 1;
        let has_namespace = self.one_in(2);
        let namespace = if has_namespace { name.clone() } else { self.home.clone() };
        let mut objects = Vec::from_iter(has_namespace.then(|| Kind::NAMESPACE.named("", &name)));
        objects.extend(self.workload(&name, &namespace));
        for _ in 0..self.pick([&[0, 1, 1, 2][..], &[0, 0, 0, 1], &[0]][usize::from(depth)]) {
            let inner = if self.rng.bool() { self.products[0] } else { self.pick(self.products) };
            objects.extend(self.bundle(stage, inner, &namespace, depth + 1));
        }
        if self.products == [Product::Kustomization] && self.one_in(12) {
            objects.extend(self.remote(stage, &format!("{name}-far"), &namespace, depth + 1));
        }
        let objects =
            Vec::from_iter(objects.into_iter().map(|it| self.perhaps_exempt(product, it)));
        let (deployer, starters) = match (product, &stage.argo_cd) {
            (Product::Application, Some(argo_cd)) => {
                argo_cd.add(&name, &objects);
                self.application(argo_cd.application(&name, &namespace))
            }
            (Product::HelmRelease, _) => self.helm_release(flux::helm_release(place, &name)),
            _ => {
                stage.flux.publish(&name, &objects);
                self.kustomization(flux::kustomization(place, &name))
            }
        };
        self.bundles.push(Bundle { product, depth, deployer, objects });
        starters
    }

    /// Adds a Kustomization that deploys to the other cluster, and gives it after its kubeconfig.
    fn remote(&mut self, stage: &Stage, name: &str, place: &str, depth: u8) -> [Value; 2] {
        let object = Kind::CONFIG_MAP.named("default", name);
        stage.flux.publish(name, std::slice::from_ref(&object));
        self.remote.push(object);
        let kubeconfig =
            std::fs::read_to_string(stage.remote().kubeconfig()).expect("it has a kubeconfig");
        let secret =
            Kind::SECRET.named(place, name).with(json!({"stringData": {"value": kubeconfig}}));
        let spec = json!({"kubeConfig": {"secretRef": {"name": name}}});
        let deployer = flux::kustomization(place, name).with(json!({"spec": spec}));
        let (product, objects) = (Product::Kustomization, Vec::new());
        self.bundles.push(Bundle { product, depth, deployer: deployer.clone(), objects });
        [secret, deployer]
    }

    fn workload(&mut self, name: &str, namespace: &str) -> Vec<Value> {
        let mut objects = vec![Kind::CONFIG_MAP.named(namespace, name)];
        let others = [
            Kind::SECRET.named(namespace, name),
            workloads::claim(namespace, name),
            workloads::deployment(namespace, name),
            // Flux's inventory has another spelling for a colon.
            Kind(RBAC, "ClusterRole").named("", &format!("{name}:view")),
        ];
        objects.extend(others.into_iter().filter(|_| self.rng.bool()));
        if self.one_in(20) {
            let group = format!("{name}.example.com");
            objects.push(Crd::new(&group, "Oven", "ovens").manifest());
            objects.push(Kind(&format!("{group}/v1"), "Oven").named(namespace, name));
        }
        objects
    }

    /// Gives some objects an exemption from pruning, or something that only looks like one.
    fn perhaps_exempt(&mut self, product: Product, object: Value) -> Value {
        const PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";
        const OPTIONS: &str = "argocd.argoproj.io/sync-options";
        const POLICY: &str = "helm.sh/resource-policy";
        if !self.one_in(6) {
            return object;
        }
        let (part, key, value) = self.pick(match product {
            Product::Kustomization => &[
                ("annotations", PRUNE, "disabled"),
                ("annotations", PRUNE, "Disabled"),
                ("labels", PRUNE, "disabled"),
                ("annotations", PRUNE, "enabled"),
                ("annotations", "kustomize.toolkit.fluxcd.io/ssa", "IfNotPresent"),
                ("annotations", POLICY, "keep"),
            ][..],
            Product::HelmRelease => &[
                ("annotations", POLICY, "keep"),
                ("annotations", POLICY, "keep"),
                ("annotations", PRUNE, "disabled"),
            ],
            Product::Application => &[
                ("annotations", OPTIONS, "Delete=false"),
                ("annotations", OPTIONS, "Validate=false, Delete=false"),
                ("annotations", OPTIONS, "Delete=true"),
                ("annotations", OPTIONS, "Prune=false"),
                ("annotations", OPTIONS, "Delete=confirm"),
                ("annotations", OPTIONS, "Prune=confirm"),
                ("annotations", POLICY, "keep"),
                ("annotations", PRUNE, "disabled"),
            ],
        });
        object.with(json!({"metadata": {part: {key: value}}}))
    }

    /// Gives the Kustomization with its settings, and that after whatever it needs.
    fn kustomization(&mut self, plain: Value) -> (Value, Vec<Value>) {
        let policies = ["MirrorPrune", "Delete", "WaitForTermination", "Orphan"].map(Some);
        let policy = self.pick(&[&policies[..], &[None; 4]].concat());
        let spec = json!({"prune": !self.one_in(6), "deletionPolicy": policy});
        self.perhaps_of_tenant(plain.with(json!({"spec": spec})))
    }

    fn helm_release(&mut self, plain: Value) -> (Value, Vec<Value>) {
        let propagation = self.pick(&["background", "background", "foreground", "orphan"]);
        let uninstall = json!({"deletionPropagation": propagation, "keepHistory": self.one_in(5), "disableWait": self.one_in(3)});
        self.perhaps_of_tenant(plain.with(json!({"spec": {"uninstall": uninstall}})))
    }

    /// Gives some of Flux's objects an account to impersonate.
    fn perhaps_of_tenant(&mut self, plain: Value) -> (Value, Vec<Value>) {
        let is_tenant = self.one_in(8);
        let (namespace, name) = (plain.namespace(), plain.name());
        let mut starters = Vec::new();
        if is_tenant {
            starters.push(ACCOUNT.named(namespace, name));
            starters.push(Kind(RBAC, "ClusterRoleBinding").named("", name).with(json!({
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
                "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": name}],
            })));
        }
        let spec = json!({"serviceAccountName": is_tenant.then_some(name)});
        let deployer = plain.with(json!({"spec": spec}));
        starters.push(deployer.clone());
        (deployer, starters)
    }

    /// Gives the Application with its settings, and that or its ApplicationSet after its project.
    fn application(&mut self, plain: Value) -> (Value, Vec<Value>) {
        let mut starters = Vec::new();
        let finalizer =
            format!("{FINALIZER}{}", self.pick(&["", "", "/foreground", "/background"]));
        let finalizers = Vec::from_iter((!self.one_in(6)).then_some(&*finalizer));
        let mut application = with_finalizers(plain, &finalizers);
        if self.one_in(4) {
            let project = argo_cd::project(application.name());
            application["spec"]["project"] = project.name().into();
            starters.push(if self.one_in(3) {
                project
            } else {
                with_finalizers(project, &[FINALIZER])
            });
        }
        if self.one_in(10) {
            let option = self.pick(&["Delete=false", "Delete=confirm"]);
            application["spec"]["syncPolicy"]["syncOptions"] = json!([option]);
        }
        if self.one_in(4) {
            application = application
                .with(json!({"spec": {"destination": {"server": null, "name": "in-cluster"}}}));
        }
        starters.push(if self.one_in(3) {
            self.application_set(&application)
        } else {
            application.clone()
        });
        (application, starters)
    }

    fn application_set(&mut self, application: &Value) -> Value {
        let sync = self.pick(&[
            None,
            None,
            None,
            Some("sync"),
            Some("create-delete"),
            Some("create-update"),
        ]);
        let policy =
            json!({"preserveResourcesOnDeletion": self.one_in(3), "applicationsSync": sync});
        let set =
            argo_cd::application_set(application).with(json!({"spec": {"syncPolicy": policy}}));
        // Argo CD's manual asks for the finalizer with a policy that is to keep the Applications.
        if sync == Some("create-update") || self.one_in(3) {
            with_finalizers(set, &[FINALIZER])
        } else {
            set
        }
    }
}
