//! A chart's account, rights and policies on a plane, and its controller as a local process.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::binary::overridden;
use crate::process::Scratch;
use crate::{
    Binary, Build, Chart, Client, Controller, Kind, Object, Output, Plane, Propagation, Request,
    Verb, eventually, unique,
};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// A release that is not installed yet.
pub struct ReleaseBuilder<'a> {
    plane: &'a Plane,
    chart: Chart,
}

/// An installed release. Dropping it leaves its objects on the plane.
pub struct Release<'a> {
    plane: &'a Plane,
    chart: Chart,
    objects: Vec<Value>,
    kubeconfig: PathBuf,
    folder: Scratch,
}

impl Plane {
    /// A release of a controller's chart. It has a name of its own, and so its own account, Lease
    /// and audit trail, unless [`ReleaseBuilder::name`] says otherwise.
    pub fn release(&self, controller: &str) -> ReleaseBuilder<'_> {
        let chart = Chart { release: unique(controller), ..Chart::new(controller) };
        // The tests' own types are outside the migrator's default scope.
        let chart = match controller {
            crate::migrator::NAME => chart.values(json!({"apiGroups": ["*"]})),
            _ => chart,
        };
        ReleaseBuilder { plane: self, chart }
    }

    /// The objects of a controller's releases that are on the plane, other than a guard.
    #[track_caller]
    pub fn leftovers(&self, controller: &str) -> Vec<String> {
        let kinds = [
            ("v1", &["ConfigMap", "Pod", "Service", "ServiceAccount"][..]),
            ("apps/v1", &["Deployment", "ReplicaSet"]),
            ("batch/v1", &["Job"]),
            ("networking.k8s.io/v1", &["NetworkPolicy"]),
            ("policy/v1", &["PodDisruptionBudget"]),
            (Kind::LEASE.0, &[Kind::LEASE.1]),
            (Kind::POLICY.0, &[Kind::POLICY.1, Kind::POLICY_BINDING.1]),
            (RBAC, &["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"]),
        ];
        let kinds = kinds.iter().flat_map(|(api, kinds)| kinds.iter().map(|kind| Kind(api, kind)));
        let is_left = |object: &Value| {
            let labels = &object["metadata"]["labels"];
            labels["app.kubernetes.io/name"] == controller && labels["kinship.dev/guard"].is_null()
        };
        kinds.flat_map(|kind| self.list(kind, "")).filter(is_left).map(|o| o.title()).collect()
    }
}

impl<'a> ReleaseBuilder<'a> {
    /// Names the release. Installing under the same name again is an upgrade, with no pruning.
    pub fn name(mut self, name: &str) -> Self {
        name.clone_into(&mut self.chart.release);
        self
    }

    /// Takes the chart and the binary of this build.
    pub fn of(mut self, build: Build) -> Self {
        self.chart.build = build;
        self
    }

    /// Merges in chart values.
    pub fn values(mut self, values: Value) -> Self {
        self.chart = self.chart.values(values);
        self
    }

    /// Limits the controller to one namespace, as tests that share a plane must.
    pub fn watching(self, namespace: &str) -> Self {
        self.values(json!({"namespaces": [namespace]}))
    }

    /// Applies the chart's CRDs, accounts, roles and admission policies, and waits until they hold.
    #[track_caller]
    pub fn install(self) -> Release<'a> {
        let Self { plane, chart } = self;
        let objects = chart.render();
        plane.apply(&Kind::NAMESPACE.named("", &chart.namespace), "helm");
        for crd in objects.iter().filter(|object| object.kind() == Kind::CRD) {
            plane.wait_served(&plane.apply(crd, "helm"));
        }
        apply_rights(plane, objects.iter().filter(|object| !is_hook(object)));
        let mut release = Release {
            plane,
            chart,
            objects,
            kubeconfig: PathBuf::new(),
            folder: Scratch::default(),
        };
        release.kubeconfig = release.kubeconfig_via(plane.server());
        release
    }
}

impl Release<'_> {
    /// The name that its Deployment, account and Lease share, and its `--release`.
    pub fn name(&self) -> &str {
        self.object("Deployment").name()
    }

    /// The namespace of its account and Lease.
    pub fn namespace(&self) -> &str {
        &self.chart.namespace
    }

    /// Everything that the chart rendered, applied or not.
    pub fn objects(&self) -> &[Value] {
        &self.objects
    }

    /// The first rendered object of this kind.
    #[track_caller]
    pub fn object(&self, kind: &str) -> &Value {
        let found = self.objects.iter().find(|object| object["kind"] == kind);
        found.unwrap_or_else(|| panic!("the chart renders no {kind}"))
    }

    /// Its account's user name.
    pub fn user(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace(), account(self.object("Deployment")))
    }

    /// A client that acts as its account.
    pub fn client(&self) -> Client {
        self.plane
            .with_token(&self.plane.token(self.namespace(), account(self.object("Deployment"))))
    }

    /// Its account's requests; see [`Plane::requests`].
    pub fn requests(&self) -> Vec<Request> {
        self.plane.requests(&self.user())
    }

    /// Its account's writes; see [`Plane::writes`].
    pub fn writes(&self) -> Vec<Request> {
        self.plane.writes(&self.user())
    }

    /// A kubeconfig for its account that reaches the API server at `server`, such as a proxy.
    #[track_caller]
    pub fn kubeconfig_via(&self, server: &str) -> PathBuf {
        self.kubeconfig_of(self.object("Deployment"), server)
    }

    #[track_caller]
    fn kubeconfig_of(&self, workload: &Value, server: &str) -> PathBuf {
        let token = self.plane.token(self.namespace(), account(workload));
        let mut config = self.plane.kubeconfig_for(&token, self.namespace());
        config["clusters"][0]["cluster"]["server"] = server.into();
        self.folder.write(&unique("kubeconfig"), config.to_string())
    }

    /// The controller's binary, acting as its account.
    #[track_caller]
    pub fn binary(&self) -> Binary {
        self.chart.build.binary(&self.chart.controller).kubeconfig(&self.kubeconfig)
    }

    /// The flags that the Deployment gives to `run`, less those for listening, logging and leader
    /// election. Each of `extra` is added, and replaces the chart's flag of the same name.
    pub fn flags(&self, extra: &[&str]) -> Vec<String> {
        let mut flags = arguments(self.object("Deployment")).split_off(1);
        flags.retain(|flag| {
            !["--listen", "--log-", "--leader-elect"].iter().any(|pod| flag.starts_with(pod))
        });
        overridden(flags, extra)
    }

    /// Starts `run` with [`Release::flags`], and waits until it is ready.
    #[track_caller]
    pub fn run(&self, extra: &[&str]) -> Controller {
        self.binary().run(&borrowed(&self.flags(extra)))
    }

    /// Starts `run` with [`Release::flags`], and waits only until it listens.
    #[track_caller]
    pub fn run_unready(&self, extra: &[&str]) -> Controller {
        self.binary().run_unready(&borrowed(&self.flags(extra)))
    }

    /// Runs a command as its account, with just these arguments.
    #[track_caller]
    pub fn exec(&self, arguments: &[&str]) -> Output {
        self.binary().exec(arguments)
    }

    /// Runs what the chart's pre-delete hook runs, as the hook's account. Stop the controller first.
    #[track_caller]
    pub fn uninstall(&self) -> Output {
        let job = self.object("Job");
        apply_rights(self.plane, self.objects.iter().filter(|object| is_hook(object)));
        let binary = self.binary().kubeconfig(self.kubeconfig_of(job, self.plane.server()));
        binary.exec(&borrowed(&arguments(job)))
    }

    /// Deletes the rendered objects of these kinds, and waits until that holds.
    #[track_caller]
    pub fn remove(&self, kinds: &[&str]) {
        let objects = self.objects.iter().filter(|o| kinds.contains(&o.kind().1) && !is_hook(o));
        objects.for_each(|object| self.plane.delete(object));
        self.plane.settle_rbac();
        self.plane.settle_policies();
    }
}

fn borrowed(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}

fn is_hook(object: &Value) -> bool {
    object["metadata"]["annotations"]["helm.sh/hook"].is_string()
}

fn account(workload: &Value) -> &str {
    workload.text("/spec/template/spec/serviceAccountName")
}

fn arguments(workload: &Value) -> Vec<String> {
    let arguments = workload.items("/spec/template/spec/containers/0/args");
    arguments.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

#[track_caller]
fn apply_rights<'a>(client: &Client, objects: impl Iterator<Item = &'a Value>) {
    let mut policies = false;
    for object in objects {
        let Kind(api_version, kind) = object.kind();
        policies |= api_version == Kind::POLICY.0;
        if kind == "ServiceAccount" || [RBAC, Kind::POLICY.0].contains(&api_version) {
            client.apply(object, "helm");
        }
    }
    client.settle_rbac();
    if policies {
        client.settle_policies();
    }
}

// The API server learns of roles and policies through watches, which keep their order. So once a
// new marker of each kind has taken effect, every change before it has too.
impl Client {
    /// A token for a service account.
    #[track_caller]
    pub fn token(&self, namespace: &str, account: &str) -> String {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let answer = self.raw("POST", &path, Some(&json!({"spec": {"expirationSeconds": 86400}})));
        let answer = answer.unwrap_or_else(|error| panic!("no token for {account}: {error}"));
        answer.text("/status/token").to_owned()
    }

    /// Waits until every change to roles and bindings so far is in force.
    #[track_caller]
    pub fn settle_rbac(&self) {
        let name = unique("marker");
        let mut markers = Vec::new();
        for (role, namespace, plural) in [("Role", "default", "pods"), ("ClusterRole", "", "nodes")]
        {
            let rule = json!({"apiGroups": [""], "resources": [plural], "verbs": ["list"]});
            markers.push(Kind(RBAC, role).named(namespace, &name).with(json!({"rules": [rule]})));
            markers.push(Kind(RBAC, &format!("{role}Binding")).named(namespace, &name).with(
                json!({
                    "roleRef": {"kind": role, "name": name},
                    "subjects": [{"kind": "User", "name": name}],
                }),
            ));
        }
        let user = self.as_user(&name);
        self.with_markers(markers, "the roles are in force", || {
            let paths = ["/api/v1/namespaces/default/pods", "/api/v1/nodes"];
            paths.iter().all(|path| user.raw("GET", path, None).is_ok())
        });
    }

    /// Waits until every change to admission policies and their bindings so far is in force.
    #[track_caller]
    pub fn settle_policies(&self) {
        let name = unique("marker");
        let policy = Kind::POLICY.named("", &name).with(json!({"spec": {
            "matchConstraints": {"resourceRules": [{
                "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"],
                "operations": ["CREATE"], "resourceNames": [name],
            }]},
            "validations": [{"expression": "false"}],
        }}));
        let binding = json!({"spec": {"policyName": name, "validationActions": ["Deny"]}});
        let markers = vec![policy, Kind::POLICY_BINDING.named("", &name).with(binding)];
        let probe = Kind::CONFIG_MAP.named("default", &name);
        self.with_markers(markers, "the admission policies are in force", || {
            let path = "/api/v1/namespaces/default/configmaps?dryRun=All";
            self.raw("POST", path, Some(&probe)).is_err_and(|error| error.code == 422)
        });
    }

    #[track_caller]
    fn with_markers(&self, markers: Vec<Value>, what: &str, in_force: impl FnMut() -> bool) {
        let markers = self.create_all(markers);
        eventually(what, in_force);
        self.bulk(4, markers.into_iter().map(|m| (Verb::Delete(Propagation::Background), m)));
    }
}
