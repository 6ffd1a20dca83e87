//! The kubeconfigs that kubectl takes, against an API server with no types that checks who calls.

mod credentials;
mod servers;

use std::sync::Arc;

use base64::prelude::*;
use harness::migrator::NAME;
use harness::process::Scratch;
use harness::{Binary, Identity, Mock, Object, Output, Value, json};
use parking_lot::Mutex;

struct Site {
    folder: Scratch,
    identity: Identity,
    server: Mock,
    /// The one bearer token that the server takes.
    token: Arc<Mutex<String>>,
}

impl Site {
    fn new() -> Self {
        Self::showing(Identity::new(&["127.0.0.1"]))
    }

    fn showing(identity: Identity) -> Self {
        let token = Arc::new(Mutex::new("good".to_owned()));
        let wanted = token.clone();
        let server = Mock::start(&identity, move |request| {
            let wanted = format!("Bearer {}", wanted.lock());
            match request.headers().get("Authorization").is_some_and(|given| given == &wanted) {
                true => (200, json!({"kind": "List", "metadata": {}, "items": []})),
                false => (401, json!({"kind": "Status", "message": "Unauthorized"})),
            }
        });
        Self { folder: Scratch::default(), identity, server, token }
    }

    /// A kubeconfig with this user, and with `cluster` merged into its cluster.
    fn kubeconfig(&self, cluster: Value, user: Value) -> Value {
        let authority = BASE64_STANDARD.encode(&self.identity.authority);
        let cluster = json!({"server": self.server.url(), "certificate-authority-data": authority})
            .with(cluster);
        json!({
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": user}],
        })
    }

    fn binary(&self, cluster: Value, user: Value) -> Binary {
        Binary::new(NAME)
            .kubeconfig(self.folder.write("config", self.kubeconfig(cluster, user).to_string()))
    }
}

fn good() -> Value {
    json!({"token": "good"})
}

fn check(binary: Binary) -> Output {
    binary.exec(&["check"])
}

/// It fails with one line, which has all of these parts.
#[track_caller]
fn assert_refused(binary: Binary, parts: &[&str]) {
    let stderr = check(binary).expect(1).stderr;
    assert!(
        stderr.lines().count() == 1 && parts.iter().all(|part| stderr.contains(part)),
        "{stderr}"
    );
    assert!(!stderr.contains("hunter2"), "{stderr}");
}

#[test]
fn an_empty_field_is_one_that_is_not_set() {
    let site = Site::new();
    let blank =
        site.folder.write("blank", r#"{"kind": "Config", "current-context": "", "users": null}"#);
    let user = json!({"token": "good", "username": "", "as": "", "client-certificate-data": "", "client-key-data": ""});
    let whole =
        site.folder.write("whole", site.kubeconfig(json!({"proxy-url": ""}), user).to_string());
    check(Binary::new(NAME).env("KUBECONFIG", std::env::join_paths([&blank, &whole]).unwrap()))
        .expect(0);
    assert_refused(Binary::new(NAME).kubeconfig(blank), &["no current-context", "--context"]);
}
