//! The HTTPS transport: trust, time-outs and the limit on a reply's size.

use std::{
    error::Error as _,
    net::IpAddr,
    path::Path,
    sync::{Arc, atomic::AtomicUsize},
    time::Duration,
};

use reqwest::{Certificate, RequestBuilder, StatusCode, Url, header::HeaderMap, redirect};
use tokio::sync::{Mutex, Semaphore};

use crate::{Args, Error, Result, credentials::Keyring, error::printable, session::Sessions};

/// The longest reply, a config option, takes about 4 kB for each of some 200 guests.
const REPLY_LIMIT: usize = 8 << 20;

/// vCenter allows a session 32 task collectors.
const COLLECTORS: usize = 8;

/// A connection to one vCenter. Clones share its sessions.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub http: reqwest::Client,
    pub url: Url,
    pub timeout: Duration,
    pub sessions: Mutex<Sessions>,
    pub collectors: Semaphore,
    /// The captures that were sent, and whose end no reply has told.
    pub open_captures: AtomicUsize,
}

pub(crate) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Client").field(&self.0.url.as_str()).finish()
    }
}

impl Client {
    pub(crate) fn new(url: &Url, credentials: &Path, args: &Args) -> Result<Self> {
        // An error means that the process has a provider already.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is what kube uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut http = reqwest::Client::builder()
            .user_agent("kinship")
            // A redirect would hand the password or the session to whoever it names.
            .redirect(redirect::Policy::none())
            // Shorter than the whole, so that a dead address is told from a lost reply.
            .connect_timeout(args.vcenter_timeout / 2)
            // A capture is silent for hours: keep firewalls open, and notice a dead peer.
            .tcp_keepalive(Duration::from_secs(30))
            .pool_idle_timeout(Duration::from_secs(15));
        if is_loopback(url) {
            http = http.no_proxy();
        }
        http = match (&args.vcenter_ca_file, args.vcenter_insecure) {
            (None, false) => http,
            (Some(file), false) => http.tls_certs_only(certificates(file)?),
            (None, true) => {
                tracing::warn!("--vcenter-insecure: vCenter's certificate is not verified");
                http.tls_danger_accept_invalid_certs(true)
            }
            (Some(_), true) => {
                return Err(Error::Config(
                    "give either --vcenter-ca-file or --vcenter-insecure, not both".into(),
                ));
            }
        };
        let http = http.build().map_err(|e| {
            Error::Config(format!("cannot set up TLS; check --vcenter-ca-file: {}", cause(&e)))
        })?;
        Ok(Self(Arc::new(Inner {
            http,
            url: url.clone(),
            timeout: args.vcenter_timeout,
            sessions: Mutex::new(Sessions::new(Keyring::open(credentials)?)),
            collectors: Semaphore::new(COLLECTORS),
            open_captures: AtomicUsize::new(0),
        })))
    }

    /// The address of a path. Each segment is escaped, so it may be anybody's text.
    pub(crate) fn url(&self, segments: &[&str]) -> Url {
        let mut url = self.0.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.clear().extend(segments);
        }
        url
    }
}

pub(crate) async fn send(request: RequestBuilder) -> Result<Reply> {
    let mut response = request.send().await.map_err(transport)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(transport)? {
        if body.len() + chunk.len() > REPLY_LIMIT {
            return Err(Error::TooLarge(REPLY_LIMIT));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Reply { status: response.status(), headers: std::mem::take(response.headers_mut()), body })
}

fn transport(error: reqwest::Error) -> Error {
    let cause = if error.is_timeout() { "timed out".into() } else { cause(&error) };
    if error.is_builder() {
        Error::Unsendable(cause)
    } else if error.is_connect() && cause.contains("certificate") {
        Error::Unreachable(format!("{cause}; check --vcenter-ca-file"))
    } else if error.is_connect() {
        Error::Unreachable(cause)
    } else {
        Error::NoReply(cause)
    }
}

/// The innermost error, which is the one that says what happened.
fn cause(error: &reqwest::Error) -> String {
    let innermost = std::iter::successors(error.source(), |&e| e.source()).last();
    printable(&innermost.unwrap_or(error).to_string())
}

fn certificates(file: &Path) -> Result<Vec<Certificate>> {
    let bad = |why: String| Error::Config(format!("--vcenter-ca-file: {}: {why}", file.display()));
    let pem = std::fs::read(file).map_err(|e| bad(e.to_string()))?;
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
    match Certificate::from_pem_bundle(pem) {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(bad("it holds no PEM certificate, or a damaged one".into())),
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
