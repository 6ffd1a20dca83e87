//! A namespace with a Database and its operator, and the plugin behind a proxy that sees its writes.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering},
};
use std::{thread, time::Duration};

use harness::migrator::{PLUGIN, controlling, owned};
use harness::workloads::{deployment, with_finalizers};
use harness::{Binary, Call, Kind, Object, Output, Plane, Proxy, Value, Verb, json};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

type Hook = Box<dyn FnOnce(&Plane) + Send>;

/// Takes its finalizer off with its own account, and only while its Deployment is there.
pub struct Operator {
    /// Its Deployment, ServiceAccount, Role and RoleBinding.
    pub parts: [Value; 4],
    state: Arc<State>,
    thread: Option<thread::JoinHandle<()>>,
}

#[derive(Default)]
struct State {
    is_stopped: AtomicBool,
    cleaned_up: Mutex<Vec<String>>,
    hook: Mutex<Option<Hook>>,
}

impl Operator {
    /// It runs in `home`, and looks after `object`, which it creates.
    pub fn start(plane: &Arc<Plane>, home: &str, object: Value) -> (Self, Value) {
        let (kind, namespace) = (object.kind().1.to_lowercase(), object.namespace());
        let (name, group) =
            (format!("{kind}-operator"), object.kind().0.split('/').next().unwrap());
        let rule = json!({"apiGroups": [group], "resources": [format!("{kind}s")], "verbs": ["*"]});
        let parts = [
            deployment(home, &name),
            Kind("v1", "ServiceAccount").named(home, &name),
            Kind(RBAC, "Role").named(namespace, &name).with(json!({"rules": [rule]})),
            Kind(RBAC, "RoleBinding").named(namespace, &name).with(json!({
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
                "subjects": [{"kind": "ServiceAccount", "namespace": home, "name": name}],
            })),
        ];
        let parts = parts.map(|it| plane.create(&it));
        let finalizer = format!("{group}/backup");
        let object = plane.apply(&with_finalizers(object.clone(), &[&finalizer]), &name);

        let (own, state) =
            (plane.with_token(&plane.token(home, &name)), Arc::new(State::default()));
        let (plane, workload, watched, shared) =
            (plane.clone(), parts[0].clone(), object.clone(), state.clone());
        let thread = thread::spawn(move || {
            while !shared.is_stopped.load(Ordering::Relaxed) {
                let is_due = own.attempt(Verb::Get, &watched).is_ok_and(|it| it.terminating());
                // A clean-up takes a moment, in which a delete in the wrong order ends the operator.
                thread::sleep(Duration::from_millis(200));
                if is_due && plane.find(&workload).is_some_and(|it| it["spec"]["replicas"] != 0) {
                    shared.hook.lock().unwrap().take().into_iter().for_each(|hook| hook(&plane));
                    let mut cleaned_up = shared.cleaned_up.lock().unwrap();
                    let done = own.attempt(Verb::Merge(with_finalizers(json!({}), &[])), &watched);
                    cleaned_up.extend(done.ok().map(|_| watched.name().to_owned()));
                }
            }
        });
        (Self { parts, state, thread: Some(thread) }, object)
    }

    /// Makes a change to the cluster in the middle of the next clean-up.
    pub fn meanwhile(&self, change: impl FnOnce(&Plane) + Send + 'static) {
        *self.state.hook.lock().unwrap() = Some(Box::new(change));
    }

    pub fn cleaned_up(&self) -> Vec<String> {
        self.state.cleaned_up.lock().unwrap().clone()
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        self.state.is_stopped.store(true, Ordering::Relaxed);
        let _ = self.thread.take().map(thread::JoinHandle::join);
    }
}

pub struct Shop {
    pub name: String,
    pub operator: Operator,
    pub database: Value,
    pub proxy: Proxy,
    pub plane: Arc<Plane>,
}

impl Shop {
    pub fn new(plane: Arc<Plane>, api_version: &str) -> Self {
        let name = plane.namespace("shop");
        let database = Kind(api_version, "Database").named(&name, "orders");
        let (operator, database) = Operator::start(&plane, &name, database);
        let shop = Self { proxy: Proxy::plain(&plane), name, operator, database, plane };
        shop.allow(json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]));
        shop
    }

    /// A Secret that the Database owns.
    pub fn password(&self) -> Value {
        let secret = Kind::SECRET.named(&self.name, "orders-password");
        self.plane.create(&owned(secret, &[controlling(self.database.reference())]))
    }

    /// From now on, the plugin runs as a new account that has these rules.
    pub fn allow(&self, rules: Value) {
        let account = harness::unique("user");
        self.plane.account("default", &account, rules);
        let token = self.plane.token("default", &account);
        let user = self.plane.with_token(&token);
        harness::eventually("the account has its rights", || {
            user.attempt(Verb::Get, &self.database).is_ok()
        });
        let mut config = self.plane.kubeconfig_for(&token, &self.name);
        config["clusters"][0]["cluster"]["server"] = self.proxy.url().into();
        std::fs::write(self.plane.folder().join(&self.name), config.to_string()).unwrap();
    }

    pub fn plugin(&self) -> Binary {
        Binary::new(PLUGIN).kubeconfig(self.plane.folder().join(&self.name))
    }

    /// Runs `delete` on the namespace.
    pub fn delete(&self, flags: &[&str]) -> Output {
        self.plugin().exec(&[&["delete", "ns", &self.name, "--timeout=100s"], flags].concat())
    }

    /// Writes these objects to a file, and gives its path.
    pub fn manifest(&self, objects: &[Value]) -> String {
        let path = self.plane.folder().join(format!("{}.json", self.name));
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        std::fs::write(&path, list.to_string()).unwrap();
        path.display().to_string()
    }

    /// The resource of each write that the plugin has sent, other than dry runs.
    pub fn writes(&self) -> Vec<String> {
        self.proxy.calls().into_iter().filter(is_stored).map(|it| it.resource).collect()
    }
}

pub fn is_stored(call: &Call) -> bool {
    call.is_write() && call.body["dryRun"].is_null()
}
