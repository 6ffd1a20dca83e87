//! Puts a client together from kube's parts. kube's own builder takes no certificate verifier.

use std::error::Error as StdError;

use api_types::{Category, Error, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderValue, Uri};
use hyper::rt::{Read, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{
        Client,
        connect::{
            Connection, HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
    },
    rt::{TokioExecutor, TokioTimer},
};
use kube::{Config, client::ConfigExt};
use percent_encoding::percent_decode_str;
use rustls::CertificateError;
use secrecy::ExposeSecret;
use tower::{BoxError, Service, ServiceBuilder};

use super::{BAD_KUBECONFIG, trust};

const KEYS: &str = "RSA, ECDSA on P-256 or P-384, or Ed25519";

pub(super) fn client(mut config: Config) -> Result<kube::Client> {
    // kube would panic on it.
    let token = config.auth_info.token.as_ref().map(ExposeSecret::expose_secret);
    if token.is_some_and(|token| HeaderValue::from_str(token).is_err()) {
        return Err(bad("the kubeconfig's token has a line break or another control character"));
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // Or the first request waits 40 ms for the acknowledgement of the handshake's last packet.
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    let Some(proxy) = config.proxy_url.take() else { return over(tcp, config) };
    let user = proxy.authority().and_then(|authority| authority.as_str().rsplit_once('@')).map(
        |(user, _)| {
            let (name, password) = user.split_once(':').unwrap_or((user, ""));
            [name, password].map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned())
        },
    );
    match (proxy.scheme_str(), user) {
        (Some("socks5" | "socks5h"), None) => over(SocksV5::new(proxy, tcp), config),
        (Some("socks5" | "socks5h"), Some([name, password])) => {
            over(SocksV5::new(proxy, tcp).with_auth(name, password), config)
        }
        (Some("http" | "https"), user) => {
            let basic = user.and_then(|user| {
                format!("Basic {}", BASE64_STANDARD.encode(user.join(":"))).parse().ok()
            });
            let tunnel = Tunnel::new(proxy.clone(), tls(tcp, &config, &proxy, None)?);
            over(basic.into_iter().fold(tunnel, Tunnel::with_auth), config)
        }
        _ => Err(bad(
            "the proxy's URL must begin with http://, https:// or socks5://; mend proxy-url or HTTPS_PROXY",
        )),
    }
}

fn over<C>(connector: C, config: Config) -> Result<kube::Client>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError>,
{
    let connector =
        tls(connector, &config, &config.cluster_url, config.tls_server_name.as_deref())?;
    let http = Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer().map_err(unusable)?)
        .layer(config.extra_headers_layer().map_err(unusable)?)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, config.default_namespace))
}

/// Adds TLS where `url` asks for it. The certificate must be for `name`, or else for the URL's host.
fn tls<C>(
    connector: C,
    config: &Config,
    url: &Uri,
    name: Option<&str>,
) -> Result<HttpsConnector<C>> {
    let mut config = config.clone();
    // Or kube would ask the provider for a certificate.
    config.auth_info.auth_provider = None;
    if config.accept_invalid_certs || url.scheme_str() != Some("https") {
        // The system's roots are not needed, and may not be there.
        config.root_cert = Some(Vec::new());
    }
    let mut tls = config.rustls_client_config().map_err(unusable)?;
    // In a pod kube follows the CA's file as it changes.
    if let (Some(bundle), None, false) =
        (&config.root_cert, &config.root_cert_file, config.accept_invalid_certs)
    {
        trust::bundle(&mut tls, bundle);
    }
    let mut builder = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = name.filter(|name| !name.is_empty()) {
        let name = name
            .to_owned()
            .try_into()
            .map_err(|_| bad("tls-server-name is not a host name or an IP address"))?;
        builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    Ok(builder.enable_http1().wrap_connector(connector))
}

fn unusable(error: kube::Error) -> Error {
    use kube::client::{AuthError, RustlsTlsError::*};
    match error {
        kube::Error::RustlsTls(InvalidPrivateKey(rustls::Error::InvalidCertificate(_))) => bad(
            "the client certificate is not X.509 version 3; have it issued again with an extension, such as extendedKeyUsage=clientAuth",
        ),
        kube::Error::RustlsTls(InvalidPrivateKey(rustls::Error::InconsistentKeys(_))) => {
            bad("the client key is not that of the client certificate; mend the kubeconfig's user")
        }
        kube::Error::RustlsTls(InvalidPrivateKey(_)) => {
            bad(&format!("the client key must be {KEYS}; have a certificate issued for such a key"))
        }
        kube::Error::RustlsTls(AddRootCertificate(cause)) => bad(&format!(
            "there is no CA to verify the server with ({cause}); set certificate-authority in the kubeconfig"
        )),
        kube::Error::Auth(AuthError::AuthExec(cause)) => {
            bad(&format!("cannot use the kubeconfig's auth-provider: {cause}; use an exec plugin"))
        }
        // What a provider's command printed is part of its error.
        kube::Error::Auth(_) => {
            bad("the kubeconfig's auth-provider gives no credentials; use an exec plugin")
        }
        error => Error::from_chain(BAD_KUBECONFIG, &error),
    }
}

fn bad(message: &str) -> Error {
    Error::new(BAD_KUBECONFIG, message)
}

pub(crate) fn unreachable(error: &kube::Error) -> Error {
    match error {
        // What a provider's command printed is part of its error.
        kube::Error::Auth(_) => {
            Error::new(Category::Unauthorized, "cannot get credentials from the kubeconfig's user")
        }
        _ => Error::new(
            Category::Unreachable,
            format!("cannot reach the API server: {}", root_cause(error)),
        ),
    }
}

/// The outer layers of an error only name the libraries that it passed through.
pub(super) fn root_cause(error: &kube::Error) -> String {
    let (mut cause, mut way): (&(dyn StdError + 'static), _) = (error, "");
    loop {
        let text = cause.to_string();
        if text.starts_with("tunnel error") || text.starts_with("SOCKS error") {
            way = " through the proxy of proxy-url or HTTPS_PROXY";
        }
        let wrapped =
            cause.downcast_ref::<std::io::Error>().and_then(|error| Some(error.get_ref()? as _));
        match wrapped.or(cause.source()) {
            Some(inner) => cause = inner,
            None => return format!("{}{way}", cause.downcast_ref().map_or(text, with_cure)),
        }
    }
}

fn with_cure(error: &rustls::Error) -> String {
    use CertificateError::*;
    let rustls::Error::InvalidCertificate(fault) = error else { return error.to_string() };
    match fault {
        UnknownIssuer => {
            format!("{error}; put its issuer into the kubeconfig's certificate-authority")
        }
        NotValidForName | NotValidForNameContext { .. } => {
            format!("{error}; mend the kubeconfig's server or tls-server-name")
        }
        UnsupportedSignatureAlgorithmContext { .. }
        | UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            format!(
                "its certificate's signature is of a kind that cannot be verified; have it issued by a CA whose key is {KEYS}"
            )
        }
        _ => error.to_string(),
    }
}
