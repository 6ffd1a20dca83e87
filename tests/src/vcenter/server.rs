//! The fake's HTTPS server: sessions, trouble, and routing to the calls.

use std::{collections::BTreeSet, sync::Arc, thread::JoinHandle};

use anyhow::{Result, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{Method, header::SET_COOKIE, request::Parts};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde_json::{Value, json};
use tokio::sync::{oneshot, watch};
use vsphere::xml::Element;

use super::{Site, Trouble, options::Options, publish::Inventory, site::USERNAME, soap};

const REST: &str = "/rest/com/vmware/";
/// The newest version of the SOAP API that the fake offers.
const VERSION: &str = "9.0.0.0";

pub(super) type Response = http::Response<Full<Bytes>>;

pub(super) struct Shared {
    pub state: Mutex<State>,
    changed: watch::Sender<()>,
}

pub(super) struct State {
    pub password: String,
    pub sessions: BTreeSet<String>,
    /// Whether a call must ask for just the version that is offered.
    pub is_strict: bool,
    pub denied: BTreeSet<String>,
    pub calls: Vec<String>,
    /// The call, its trouble, and how many more times.
    pub troubles: Vec<(String, Trouble, usize)>,
    pub recoveries: usize,
    pub options: Options,
    pub inventory: Inventory,
}

/// A request, read.
pub(super) struct Call {
    pub name: String,
    pub head: Parts,
    /// A SOAP call's header and method.
    pub soap: Option<(Element, Element)>,
    pub json: Value,
}

/// A fault's type and message.
pub(super) struct Fault(pub &'static str, pub String);

/// A REST call's result.
pub(super) enum Answer {
    Now(Value),
    /// When the capture with this task number has ended.
    AfterTask(usize),
}

enum Outcome {
    Done(Response),
    AfterTask(usize),
}

impl Shared {
    pub fn new(site: &Site) -> Self {
        let state = State {
            password: Site::PASSWORD.into(),
            sessions: BTreeSet::new(),
            is_strict: false,
            denied: BTreeSet::new(),
            calls: Vec::new(),
            troubles: Vec::new(),
            recoveries: 0,
            options: Options::new(site),
            inventory: Inventory::new(site),
        };
        Self { state: Mutex::new(state), changed: watch::Sender::new(()) }
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock());
        self.changed.send_replace(());
        result
    }

    async fn until<T>(&self, ready: impl Fn(&State) -> Option<T>) -> Result<T> {
        let mut changed = self.changed.subscribe();
        loop {
            if let Some(result) = ready(&self.state.lock()) {
                return Ok(result);
            }
            changed.changed().await?;
        }
    }

    /// An error closes the connection.
    async fn serve(self: Arc<Self>, request: http::Request<Incoming>) -> Result<Response> {
        let call = Call::read(request).await?;
        let (trouble, recoveries) = self.change(|state| (state.arrive(&call), state.recoveries));
        match &trouble {
            Some(Trouble::Fault) => return call.fault(Fault("SystemError", "injected".into())),
            Some(Trouble::Refuse(kind)) => return call.fault(Fault(kind, "injected".into())),
            Some(Trouble::FaultAfter(kind)) => {
                self.change(|state| state.answer(&call))?;
                return call.fault(Fault(kind, "injected".into()));
            }
            Some(Trouble::Unavailable) => return response(503, "no healthy upstream".into()),
            Some(Trouble::Reply(body)) => return response(200, body.clone()),
            Some(Trouble::LoseRequest) => bail!("the request is lost"),
            Some(Trouble::Hang) => {
                self.until(|s| (s.recoveries > recoveries).then_some(())).await?
            }
            Some(Trouble::LoseReply) | None => {}
        }
        match self.change(|state| state.answer(&call))? {
            _ if trouble == Some(Trouble::LoseReply) => bail!("the reply is lost"),
            Outcome::Done(response) => Ok(response),
            Outcome::AfterTask(task) => value(self.until(|s| s.inventory.captured(task)).await?),
        }
    }
}

impl State {
    fn arrive(&mut self, call: &Call) -> Option<Trouble> {
        self.calls.push(call.name.clone());
        let (_, trouble, left) = (self.troubles.iter_mut())
            .find(|(name, _, left)| *left > 0 && (name == "*" || *name == call.name))?;
        *left -= 1;
        Some(trouble.clone())
    }

    fn answer(&mut self, call: &Call) -> Result<Outcome> {
        if call.name == "Versions" {
            let vim = Element::new("namespace")
                .leaf_child("name", "urn:vim25")
                .leaf_child("version", VERSION);
            return Ok(Outcome::Done(response(
                200,
                Element::new("namespaces").with(vim).to_xml()?,
            )?));
        }
        let Some((header, method)) = &call.soap else {
            return Ok(Outcome::Done(match self.rest(call) {
                Ok(Answer::AfterTask(task)) => return Ok(Outcome::AfterTask(task)),
                Ok(Answer::Now(json)) => value(json)?,
                Err(fault) => call.fault(fault)?,
            }));
        };
        let session = call.header("cookie").trim_start_matches("vmware_soap_session=");
        let (token, action) = match call.head.uri.path() {
            "/pbm" => (header.text_of("vcSessionCookie"), "urn:pbm/".into()),
            _ => (session.trim_matches('"'), format!("urn:vim25/{VERSION}")),
        };
        let mut cookie = None;
        let result = match call.name.as_str() {
            _ if self.is_strict && call.header("soapaction") != action => {
                Err(Fault("InvalidRequest", format!("not {action}")))
            }
            "RetrieveServiceContent" => Ok(vec![soap::service_content()]),
            "Login" => {
                let (user, password) = (method.text_of("userName"), method.text_of("password"));
                cookie = self.login(&format!("{user}:{password}"));
                let refusal = Fault("InvalidLogin", "Wrong user name or password".into());
                let session =
                    |token| vec![Element::default().leaf_child("key", format!("key-{token}"))];
                cookie.as_ref().map(session).ok_or(refusal)
            }
            "RetrievePropertiesEx" if !self.sessions.contains(token) => Ok(soap::unreadable()),
            _ if !self.sessions.contains(token) => Err(Fault("NotAuthenticated", String::new())),
            "Logout" => {
                self.sessions.remove(token);
                self.inventory.end_collectors();
                Ok(Vec::new())
            }
            "CurrentTime" => Ok(vec![Element::leaf("", "2026-01-01T00:00:00Z")]),
            "HasPrivilegeOnEntity" => {
                let is_ours = method.text_of("sessionId") == format!("key-{token}");
                let granted =
                    |id: &Element| Element::leaf("", is_ours && !self.denied.contains(&id.text));
                Ok(method.all("privId").map(granted).collect())
            }
            "QueryConfigOptionDescriptor" => Ok(self.options.descriptors(method)),
            "RetrievePropertiesEx" => soap::properties(method, |object| {
                self.options.properties(object).or_else(|| self.inventory.properties(object))
            }),
            "QueryConfigOptionEx" => Ok(self.options.query(method)),
            _ => self.inventory.soap(header, method),
        };
        let mut response = match result {
            Ok(values) => response(200, soap::reply(&call.name, values)?)?,
            Err(fault) => call.fault(fault)?,
        };
        if let Some(token) = cookie {
            let cookie = format!("vmware_soap_session=\"{token}\"; Path=/; HttpOnly; Secure");
            response.headers_mut().insert(SET_COOKIE, cookie.parse()?);
        }
        Ok(Outcome::Done(response))
    }

    fn rest(&mut self, call: &Call) -> Result<Answer, Fault> {
        let token = call.header("vmware-api-session-id");
        let refusal = Fault("unauthenticated", "Authentication required".into());
        match call.name.as_str() {
            "RestLogin" => {
                let basic = call.header("authorization").trim_start_matches("Basic ");
                let pair = BASE64_STANDARD.decode(basic).unwrap_or_default();
                let token = self.login(&String::from_utf8_lossy(&pair));
                token.map(|token| Answer::Now(token.into())).ok_or(refusal)
            }
            _ if !self.sessions.contains(token) => Err(refusal),
            "RestLogout" => Ok(Answer::Now(self.sessions.remove(token).into())),
            "KeepAlive" => Ok(Answer::Now(json!([]))),
            _ => self.inventory.rest(call),
        }
    }

    fn login(&mut self, pair: &str) -> Option<String> {
        (pair == format!("{USERNAME}:{}", self.password)).then(|| {
            let token = format!("session-{}", self.calls.len());
            self.sessions.insert(token.clone());
            token
        })
    }
}

impl Call {
    async fn read(request: http::Request<Incoming>) -> Result<Self> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        Self::parse(head, &body)
    }

    fn parse(head: Parts, body: &[u8]) -> Result<Self> {
        let json = serde_json::from_slice(body).unwrap_or_default();
        let (name, soap) = match head.uri.path().strip_prefix(REST) {
            Some(path) => (rest_name(&head, path, &json).to_owned(), None),
            None if head.uri.path() == "/sdk/vimServiceVersions.xml" => ("Versions".into(), None),
            None => soap::open(body).map(|soap| (soap.1.name.clone(), Some(soap)))?,
        };
        Ok(Self { name, head, soap, json })
    }

    pub fn header(&self, name: &str) -> &str {
        self.head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    fn fault(&self, Fault(kind, message): Fault) -> Result<Response> {
        if self.soap.is_some() {
            return response(500, soap::fault(kind, &message)?);
        }
        let (status, kind) = match kind {
            "unauthenticated" => (401, kind),
            "not_found" => (404, kind),
            "SystemError" => (500, "internal_server_error"),
            _ => (400, kind),
        };
        let error = json!({
            "type": format!("com.vmware.vapi.std.errors.{kind}"),
            "value": {"messages": [{"default_message": message}]},
        });
        response(status, error.to_string())
    }
}

/// The name by which a request goes; see [`FakeVcenter`](super::FakeVcenter).
pub(crate) fn call_name(head: &Parts, body: &[u8]) -> Result<String> {
    Call::parse(head.clone(), body).map(|call| call.name)
}

fn rest_name(head: &Parts, path: &str, json: &Value) -> &'static str {
    let item = path.starts_with("content/library/item/id:");
    match (&head.method, path, head.uri.query()) {
        (&Method::POST, "cis/session", None) => "RestLogin",
        (&Method::DELETE, "cis/session", None) => "RestLogout",
        (&Method::POST, "vcenter/ovf/library-item", None) => "Capture",
        (&Method::POST, "content/library/item", Some("~action=find")) => {
            match json["spec"].get("library_id") {
                Some(_) => "FindItem",
                None => "KeepAlive",
            }
        }
        (&Method::GET, _, None) if item => "GetItem",
        (&Method::PATCH, _, None) if item => "UpdateItem",
        _ => "Unknown",
    }
}

fn value(value: Value) -> Result<Response> {
    response(200, json!({"value": value}).to_string())
}

fn response(status: u16, body: String) -> Result<Response> {
    Ok(http::Response::builder().status(status).body(body.into())?)
}

/// Serves on a thread of its own, until the sender is dropped.
pub(super) fn spawn(
    listener: std::net::TcpListener,
    site: &Site,
    shared: Arc<Shared>,
) -> Result<(oneshot::Sender<()>, JoinHandle<()>)> {
    let certificate = CertificateDer::from_pem_file(site.file("ca.pem"))?;
    let key = PrivateKeyDer::from_pem_file(site.file("key.pem"))?;
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is what kube uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth();
    let tls =
        tokio_rustls::TlsAcceptor::from(Arc::new(tls.with_single_cert(vec![certificate], key)?));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    listener.set_nonblocking(true)?;
    let listener = {
        let _context = runtime.enter();
        tokio::net::TcpListener::from_std(listener)?
    };
    runtime.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (tls, shared) = (tls.clone(), shared.clone());
            tokio::spawn(async move {
                stream.set_nodelay(true)?;
                let stream = TokioIo::new(tls.accept(stream).await?);
                let service = service_fn(|request| shared.clone().serve(request));
                anyhow::Ok(http1::Builder::new().serve_connection(stream, service).await?)
            });
        }
    });
    let (stop, stopped) = oneshot::channel();
    Ok((stop, std::thread::spawn(move || runtime.block_on(stopped).unwrap_or_default())))
}
