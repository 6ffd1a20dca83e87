//! An aggregated API server with two of OpenShift's views of Kubernetes' own objects.
//!
//! Projects are Namespaces. Their list ignores selectors, and is empty for all but the administrator.
//! The second type of RoleBindings cannot be watched.

use std::time::Duration;

use http::Request;
use serde_json::{Value, json};

use crate::{Client, Kind, Mock, Object, Plane, eventually, workloads};

pub const PROJECT: Kind = Kind("project.openshift.io/v1", "Project");
pub const BINDING_VIEW: Kind = Kind("authorization.openshift.io/v1", "RoleBinding");

/// A Namespace as a Project.
pub fn project(namespace: &Value) -> Value {
    namespace.clone().with(json!({"apiVersion": PROJECT.0, "kind": PROJECT.1}))
}

/// Registers the server with the plane, and waits until discovery has its types.
pub fn install(plane: &Plane) -> Mock {
    let admin = Client::clone(plane);
    let mock = Mock::start(plane.identity(), move |request| answer(&admin, request));
    let external = json!({"spec": {"type": "ExternalName", "externalName": "localhost"}});
    let service = plane.create(&workloads::SERVICE.named("default", "openshift").with(external));
    for Kind(api_version, _) in [PROJECT, BINDING_VIEW] {
        let registration = workloads::api_service(api_version.trim_end_matches("/v1"), &service);
        plane.create(&registration.with(json!({"spec": {"service": {"port": mock.port}}})));
        eventually("the aggregated API answers", || {
            plane.raw("GET", &format!("/apis/{api_version}"), None).is_ok()
        });
    }
    let kubectl = plane.tool("kubectl");
    eventually("discovery has both types", || {
        kubectl.exec(&["api-resources", "-o", "name"]).stdout.matches("openshift.io").count() == 2
    });
    mock
}

fn answer(admin: &Client, request: &Request<String>) -> (u16, Value) {
    let is_admin = request.headers().get("X-Remote-User").is_some_and(|user| user == "admin");
    let forward = |path: &str| match admin.raw("GET", path, None) {
        Ok(body) => (200, body),
        Err(error) => {
            (error.code, json!({"kind": "Status", "details": {"name": path.rsplit('/').next()}}))
        }
    };
    let types = |kind: Kind, name: &str, verbs: &[&str]| {
        let entry = json!({"name": name, "singularName": kind.1.to_lowercase(), "kind": kind.1, "namespaced": name != "projects", "verbs": verbs});
        (
            200,
            json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": kind.0, "resources": [entry]}),
        )
    };
    let (path, query) = (request.uri().path(), request.uri().query().unwrap_or_default());
    match path.split('/').skip(2).collect::<Vec<_>>()[..] {
        _ if request.method() != "GET" => {
            (405, json!({"kind": "Status", "message": "a write through a view"}))
        }
        _ if query.contains("watch=") => {
            std::thread::sleep(Duration::from_secs(2));
            (
                200,
                json!({"type": "BOOKMARK", "object": project(&json!({"metadata": {"resourceVersion": "1"}}))}),
            )
        }
        ["project.openshift.io", "v1"] => {
            types(PROJECT, "projects", &["get", "list", "watch", "patch", "delete"])
        }
        ["project.openshift.io", "v1", "projects"] => {
            let visible = admin.list(Kind::NAMESPACE, "").into_iter().filter(|_| is_admin);
            let items = Vec::from_iter(visible.map(|namespace| project(&namespace)));
            (
                200,
                json!({"apiVersion": PROJECT.0, "kind": "ProjectList", "metadata": {"resourceVersion": "1"}, "items": items}),
            )
        }
        ["project.openshift.io", "v1", "projects", name] => {
            match forward(&format!("/api/v1/namespaces/{name}")) {
                (200, namespace) => (200, project(&namespace)),
                refusal => refusal,
            }
        }
        ["authorization.openshift.io", "v1"] => {
            types(BINDING_VIEW, "rolebindings", &["get", "list", "patch", "delete"])
        }
        ["authorization.openshift.io", "v1", ..] => {
            forward(&path.replace("authorization.openshift.io", "rbac.authorization.k8s.io"))
        }
        _ => (404, json!({"kind": "Status"})),
    }
}
