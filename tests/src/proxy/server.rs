//! Carries calls between the client and the API server, as their fates allow.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use http::{Request, Response, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;

use super::{Call, Fate, State};
use crate::{Identity, runtime};

/// Thousands of guests that start at once would each open spare connections to their one API server.
static GUEST_TURNS: Semaphore = Semaphore::const_new(64);

type Body = UnsyncBoxBody<Bytes, anyhow::Error>;

pub(super) fn listen(
    identity: Option<&Identity>,
    state: &Arc<State>,
) -> Result<(SocketAddr, JoinHandle<()>)> {
    let listener = runtime().block_on(TcpListener::bind("127.0.0.1:0"))?;
    let tls = identity.map(acceptor).transpose()?;
    let (address, state) = (listener.local_addr()?, state.clone());
    let accept = async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (tls, state, mut severed) = (tls.clone(), state.clone(), state.severed.subscribe());
            let connection = async move {
                stream.set_nodelay(true)?;
                match tls {
                    Some(tls) => serve(state, tls.accept(stream).await?).await,
                    None => serve(state, stream).await,
                }
            };
            tokio::spawn(async move {
                tokio::select! {
                    _ = connection => {}
                    _ = severed.changed() => {}
                }
            });
        }
    };
    Ok((address, runtime().spawn(accept)))
}

pub(crate) fn acceptor(identity: &Identity) -> Result<TlsAcceptor> {
    let certificate = CertificateDer::from_pem_slice(identity.certificate.as_bytes())?;
    let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes())?;
    let provider = CryptoProvider::get_default().context("the runtime installs a provider")?;
    let tls = rustls::ServerConfig::builder_with_provider(provider.clone());
    let tls = tls.with_safe_default_protocol_versions()?.with_no_client_auth();
    Ok(Arc::new(tls.with_single_cert(vec![certificate], key)?).into())
}

async fn serve(state: Arc<State>, stream: impl AsyncRead + AsyncWrite + Unpin) -> Result<()> {
    let service = service_fn(|request| answer(state.clone(), request));
    Ok(http1::Builder::new().serve_connection(TokioIo::new(stream), service).await?)
}

/// An error closes the connection.
async fn answer(state: Arc<State>, request: Request<Incoming>) -> Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let request = Request::from_parts(head, body.collect().await?.to_bytes());
    // In a task of its own, so that a request can land after its client has died.
    match tokio::spawn(carry(state, request)).await?? {
        Some(response) => Ok(response),
        None => std::future::pending().await,
    }
}

/// `None` is a hang.
async fn carry(state: Arc<State>, request: Request<Bytes>) -> Result<Option<Response<Body>>> {
    let (mut head, body) = request.into_parts();
    let call = (state.read)(&head, &body);
    let (place, fate) = state.admit(&call).await;
    let mut url = format!("{}{}", state.upstream, head.uri);
    match &fate {
        Fate::Hang => return Ok(None),
        Fate::Cut => bail!("cut"),
        Fate::Refuse(code) => return refusal(*code).map(Some),
        Fate::AsOf(version) => {
            url += &format!("&resourceVersionMatch=Exact&resourceVersion={version}")
        }
        Fate::IgnoreSelectors => {
            url =
                Vec::from_iter(url.split('&').filter(|part| !part.contains("Selector="))).join("&")
        }
        Fate::Endless => return Ok(Some(Response::new(endless()))),
        Fate::Circle => {
            let page = json!({"metadata": {"continue": "again"}, "items": []});
            return Ok(Some(Response::new(whole(page.to_string().into()))));
        }
        Fate::Pass | Fate::Delay(_) | Fate::LoseReply => {}
    }
    if let Some((shown, real)) = &state.alias {
        url = url.replace(shown, real);
    }
    head.headers.remove(header::HOST);

    // A capture is answered only when its upload ends, and a pause must not wait for that.
    let traffic = Some(state.traffic.clone().read_owned().await).filter(|_| !call.is_to_vcenter());
    let turn = if state.alias.is_some() { Some(GUEST_TURNS.acquire().await?) } else { None };
    let reply =
        state.http.request(head.method, url).headers(head.headers).body(body).send().await?;
    drop(turn);
    state.calls.lock()[place].code = Some(reply.status().as_u16());
    if fate == Fate::LoseReply {
        bail!("lost");
    }
    let mut response = Response::builder().status(reply.status());
    for name in [header::CONTENT_TYPE, header::RETRY_AFTER, header::SET_COOKIE] {
        if let Some(value) = reply.headers().get(&name) {
            response = response.header(name, value);
        }
    }
    let body = if call.verb == "watch" && reply.status().is_success() {
        let watch = Watch { state, call, reply: Some(reply), buffer: Vec::new() };
        StreamBody::new(futures::stream::try_unfold(watch, Watch::next)).boxed_unsync()
    } else {
        whole(as_shown(&state, reply.bytes().await?.into()))
    };
    drop(traffic);
    Ok(Some(response.body(body)?))
}

struct Watch {
    state: Arc<State>,
    call: Call,
    /// `None` once the watch has been ended.
    reply: Option<reqwest::Response>,
    buffer: Vec<u8>,
}

impl Watch {
    async fn next(mut self) -> Result<Option<(Frame<Bytes>, Self)>> {
        let Some(reply) = &mut self.reply else { return Ok(None) };
        while !self.buffer.contains(&b'\n') {
            let Some(chunk) = reply.chunk().await? else { return Ok(None) };
            self.buffer.extend_from_slice(&chunk);
        }
        let end = self.buffer.iter().position(|byte| *byte == b'\n').context("a line")?;
        let mut line = as_shown(&self.state, self.buffer.drain(..=end).collect());
        if let Some(event) = self.call.event(&line) {
            match self.state.admit(&event).await.1 {
                Fate::Hang => std::future::pending().await,
                Fate::Cut | Fate::LoseReply => bail!("cut"),
                Fate::Refuse(code) => {
                    line = format!("{}\n", json!({"type": "ERROR", "object": status(code)})).into();
                    self.reply = None;
                }
                _ => {}
            }
        }
        drop(self.state.traffic.read().await);
        Ok(Some((Frame::data(line.into()), self)))
    }
}

fn as_shown(state: &State, mut bytes: Vec<u8>) -> Vec<u8> {
    let Some((shown, real)) = &state.alias else { return bytes };
    for at in 0..bytes.len() {
        if bytes[at..].starts_with(real.as_bytes()) {
            bytes[at..at + real.len()].copy_from_slice(shown.as_bytes());
        }
    }
    bytes
}

fn refusal(code: u16) -> Result<Response<Body>> {
    let response =
        Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    let response = if code == 429 { response.header(header::RETRY_AFTER, "1") } else { response };
    Ok(response.body(whole(status(code).to_string().into()))?)
}

fn status(code: u16) -> Value {
    let message = format!("the proxy answers {code}");
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message})
}

fn endless() -> Body {
    static SPACES: [u8; 1 << 16] = [b' '; 1 << 16];
    let frames = futures::stream::repeat_with(|| Ok(Frame::data(Bytes::from_static(&SPACES))));
    StreamBody::new(frames).boxed_unsync()
}

fn whole(bytes: Vec<u8>) -> Body {
    Full::new(Bytes::from(bytes)).map_err(|never| match never {}).boxed_unsync()
}
