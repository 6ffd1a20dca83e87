//! The runtime and HTTP client behind the blocking calls.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

/// The runtime for the harness's requests, and for fake servers.
pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        #[allow(deprecated, reason = "ring is the provider that kube is built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        Builder::new_multi_thread().worker_threads(2).enable_all().build().expect("a runtime")
    });
    &RUNTIME
}

/// A client that trusts only `roots`, and uses no proxy.
pub(crate) fn client(roots: Option<&str>) -> reqwest::Client {
    let _runtime = runtime().enter();
    let roots = roots.map(|pem| reqwest::Certificate::from_pem(pem.as_bytes()).expect("a PEM"));
    let builder = reqwest::Client::builder().tls_certs_only(roots).no_proxy();
    builder.connect_timeout(Duration::from_secs(30)).build().expect("an HTTP client")
}

/// The client for plain HTTP.
pub(crate) fn plain() -> &'static reqwest::Client {
    static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| client(None));
    &CLIENT
}

/// The status and body of a plain HTTP `GET`, if there is an answer.
pub(crate) fn get(url: &str) -> Option<(u16, String)> {
    let request = plain().get(url).timeout(Duration::from_secs(30));
    runtime().block_on(async {
        let response = request.send().await.ok()?;
        Some((response.status().as_u16(), response.text().await.ok()?))
    })
}
