//! The real VM Operator, with govmomi's simulator as its vCenter.

use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use http::{Request, Response, header};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinHandle};

use super::{Manager, VM_OPERATOR};
use crate::proxy::server::acceptor;
use crate::vcenter::{Site, Vcsim};
use crate::{Crd, Kind, Object, Plane, runtime};

pub(super) const NAMESPACE: &str = "vmware-system-vmop";

pub const LIBRARY: Kind = Kind("imageregistry.vmware.com/v1alpha1", "ContentLibrary");
pub const ITEM: Kind = Kind(LIBRARY.0, "ContentLibraryItem");

/// A control plane with VM Operator, and the simulator that it publishes to.
pub struct Supervisor {
    pub manager: Manager,
    relay: JoinHandle<()>,
    pub vcsim: Vcsim,
    pub plane: Plane,
}

impl Supervisor {
    pub fn start() -> Result<Self> {
        let (plane, vcsim) = (Plane::start(), Vcsim::start()?);
        plane.install(&other_operators_crds());
        let (port, relay) = relay_without_tasks(&vcsim)?;
        plane.create(&Kind::NAMESPACE.named("", NAMESPACE));
        let username = std::fs::read_to_string(vcsim.file("username"))?;
        let credentials = json!({"stringData": {"username": username, "password": Site::PASSWORD}});
        let secret = plane.create(&Kind::SECRET.named(NAMESPACE, "vcenter").with(credentials));
        let settings =
            Kind::CONFIG_MAP.named(NAMESPACE, "vsphere.provider.config.vmoperator.vmware.com");
        plane.create(&settings.with(json!({"data": {
            "VcPNID": "127.0.0.1",
            "VcPort": port.to_string(),
            "VcCredsSecretName": secret.name(),
            "CAFilePath": vcsim.file("ca.pem"),
            "Datacenter": vcsim.find("DC0")?,
        }})));
        let manager = Manager::start(&plane, &VM_OPERATOR);
        Ok(Self { manager, relay, vcsim, plane })
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.relay.abort();
    }
}

/// The types that VM Operator reads, and that are not among its manifests.
fn other_operators_crds() -> Vec<Crd> {
    let crd = |group, kind, plural| {
        Crd::new(group, kind, plural).versions(&["v1alpha1"]).status::<Value>().stand_in()
    };
    let (registry, topology) = ("imageregistry.vmware.com", "topology.tanzu.vmware.com");
    vec![
        crd(registry, LIBRARY.1, "contentlibraries"),
        crd(topology, "AvailabilityZone", "availabilityzones").cluster_scoped(),
    ]
}

/// Passes every call on to the simulator, but answers that there are no tasks. The simulator gives
/// all its tasks to a search for one activation ID, and VM Operator takes that for an error.
fn relay_without_tasks(vcsim: &Site) -> Result<(u16, JoinHandle<()>)> {
    let listener = runtime().block_on(TcpListener::bind("127.0.0.1:0"))?;
    let (port, identity) = (listener.local_addr()?.port(), vcsim.identity());
    let tls = acceptor(&identity)?;
    let upstream = Arc::new((crate::http::client(Some(&identity.authority)), vcsim.url.clone()));
    let accept = async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (handshake, upstream) = (tls.accept(stream), upstream.clone());
            tokio::spawn(async move {
                let service = service_fn(|request| relay(upstream.clone(), request));
                let stream = TokioIo::new(handshake.await?);
                anyhow::Ok(http1::Builder::new().serve_connection(stream, service).await?)
            });
        }
    };
    Ok((port, runtime().spawn(accept)))
}

async fn relay(
    upstream: Arc<(reqwest::Client, String)>,
    request: Request<Incoming>,
) -> Result<Response<Full<Bytes>>> {
    const NO_TASKS: &str = r#"<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body><ReadNextTasksResponse xmlns="urn:vim25"/></Body></Envelope>"#;
    let (head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    if String::from_utf8_lossy(&body).contains("<ReadNextTasks") {
        return Ok(Response::new(NO_TASKS.into()));
    }
    let (client, url) = &*upstream;
    let request = client.request(head.method, format!("{url}{}", head.uri));
    let answer = request.headers(head.headers).body(body).send().await?;
    let mut response = Response::builder().status(answer.status());
    for name in [header::CONTENT_TYPE, header::SET_COOKIE] {
        if let Some(value) = answer.headers().get(&name) {
            response = response.header(name, value);
        }
    }
    Ok(response.body(answer.bytes().await?.into())?)
}
