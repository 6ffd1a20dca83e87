//! Token files, credential plugins and the oidc provider.

use harness::migrator::{at, child, versions};
use harness::{ClientAuthority, Kind, Plane, eventually};
use jiff::{SignedDuration, Timestamp};

use super::*;

/// A user whose plugin notes each run in `runs`, and prints the file `status`.
fn plugin(folder: &Scratch) -> Value {
    let script = "cd \"${0%/*}\"\necho \"$KUBERNETES_EXEC_INFO\" >> runs\ncat - status\n";
    let path = folder.write("plugin", script);
    json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": [path], "provideClusterInfo": true}})
}

fn grant(folder: &Scratch, status: Value) {
    let new = folder.write("new", json!({"kind": "ExecCredential", "status": status}).to_string());
    std::fs::rename(new, folder.path().join("status")).unwrap();
}

fn runs(folder: &Scratch) -> Vec<Value> {
    let runs = std::fs::read_to_string(folder.path().join("runs")).unwrap_or_default();
    runs.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn in_seconds(seconds: i64) -> Timestamp {
    Timestamp::now() + SignedDuration::from_secs(seconds)
}

#[test]
fn a_token_file_is_trimmed_wins_over_a_token_and_is_read_again_when_refused() {
    let site = Site::new();
    for content in ["good\n", "\u{feff}good\r\n"] {
        let user = json!({"token": "stale", "tokenFile": site.folder.write("token", content)});
        check(site.binary(json!({}), user)).expect(0);
    }
    assert_refused(
        site.binary(json!({}), json!({"tokenFile": "/no/such"})),
        &["token file /no/such"],
    );
    let empty = json!({"tokenFile": site.folder.write("token", "\n")});
    assert_refused(site.binary(json!({}), empty), &["is empty"]);
    let two_lines = json!({"tokenFile": site.folder.write("token", "hunter2\nmore\n")});
    assert_refused(site.binary(json!({}), two_lines), &["line break"]);

    let migrator = site
        .binary(json!({}), json!({"tokenFile": site.folder.write("token", "old\n")}))
        .run_unready(&[]);
    migrator.wait_log(&[("reason", "Unauthorized")]);
    site.folder.write("token", "good\n");
    migrator.wait_ready();
}

#[test]
fn a_plugin_runs_once_and_is_not_given_a_piped_input() {
    let site = Site::new();
    grant(&site.folder, json!({"token": "good", "expirationTimestamp": in_seconds(3600)}));
    check(site.binary(json!({}), plugin(&site.folder)).stdin("manifests")).expect(0);
    let [question] = &runs(&site.folder)[..] else { panic!("{:?}", runs(&site.folder)) };
    assert_eq!(question["spec"]["interactive"], false);
    assert_eq!(question["spec"]["cluster"]["server"], site.server.url());
}

#[test]
fn a_plugin_that_fails_is_named_and_never_quoted() {
    let site = Site::new();
    let user =
        |exec: Value| site.binary(json!({}), plugin(&site.folder).with(json!({"exec": exec})));
    assert_refused(
        user(json!({"command": "no-such", "installHint": "Get it\nhere."})),
        &["\"no-such\" cannot be run", "Get it here."],
    );
    assert_refused(user(json!({"args": ["-c", "echo hunter2; exit 3"]})), &["exit status: 3"]);
    assert_refused(user(json!({"args": ["-c", "echo hunter2"]})), &["printed no ExecCredential"]);
    assert_refused(user(json!({"interactiveMode": "Always"})), &["terminal"]);
    grant(&site.folder, json!({"token": "hunter2\n"}));
    assert_refused(user(json!({})), &["line break"]);
}

#[test]
fn a_long_run_renews_a_plugins_token_and_its_certificate_before_they_expire() {
    let (authority, folder) = (ClientAuthority::default(), Scratch::default());
    let plane = Plane::builder().argument(&authority.flag()).start();
    let admin = std::fs::read_to_string(plane.kubeconfig()).unwrap();
    let mut kubeconfig: Value = serde_json::from_str(&admin).unwrap();
    let token = std::mem::replace(&mut kubeconfig["users"][0]["user"], plugin(&folder));
    grant(&folder, token.with(json!({"expirationTimestamp": in_seconds(3)})));
    let binary = Binary::new(NAME).kubeconfig(folder.write("config", kubeconfig.to_string()));
    let migrator = binary.run(&["--include=configmaps", "--audit-interval=1s"]);

    let owner = plane.create(&Kind::SECRET.named("default", "owner"));
    for lasts in [3, 3600] {
        let pem = |field: &Value| {
            String::from_utf8(BASE64_STANDARD.decode(field.as_str().unwrap()).unwrap()).unwrap()
        };
        let user = authority.admin(2100);
        let (certificate, key) =
            (pem(&user["client-certificate-data"]), pem(&user["client-key-data"]));
        grant(
            &folder,
            json!({"clientCertificateData": certificate, "clientKeyData": key, "expirationTimestamp": in_seconds(lasts)}),
        );
        let before = runs(&folder).len();
        eventually("the plugin runs again", || runs(&folder).len() > before);
    }
    let map = plane.create(&child("default", "map", &[at(&owner, "v0")]));
    plane.wait(&map, "it is mended", |map| versions(map) == ["v1"]);
    assert!(plane.writes("system:admin").iter().any(|write| write.name == "map"));
    assert!(migrator.logged(&[("reason", "Unauthorized")]).is_empty());
}

fn id_token(expires: Timestamp) -> String {
    format!(
        "e30.{}.c2ln",
        BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expires.as_second()}).to_string())
    )
}

#[test]
fn an_oidc_token_is_refreshed_and_a_refresh_token_that_works_once_is_replaced_in_the_file() {
    let (site, fresh) = (Site::new(), id_token(in_seconds(3600)));
    fresh.clone_into(&mut site.token.lock());
    let (identity, valid) = (Identity::new(&["127.0.0.1"]), Mutex::new("hunter2+1"));
    let issuer = Mock::start(&identity, move |request| {
        if request.method() == "GET" {
            let host = request.headers()["Host"].to_str().unwrap();
            return (200, json!({"token_endpoint": format!("https://{host}/token")}));
        }
        let client = format!("Basic {}", BASE64_STANDARD.encode("app:s%26cret"));
        let (mut valid, given) = (valid.lock(), request.body().replace("%2B", "+"));
        if request.headers()["Authorization"] != client || !given.ends_with(&format!("={valid}")) {
            return (400, json!({"error": "invalid_grant hunter2"}));
        }
        *valid = "next";
        (200, json!({"id_token": fresh, "refresh_token": "next"}))
    });
    let user = json!({"auth-provider": {"name": "oidc", "config": {
        "client-id": "app", "client-secret": "s&cret", "id-token": id_token(in_seconds(-60)), "refresh-token": "hunter2+1",
        "idp-issuer-url": issuer.url(), "idp-certificate-authority-data": BASE64_STANDARD.encode(&identity.authority),
    }}});
    let binary = site.binary(json!({}), user.clone());
    binary.exec(&["check"]).expect(0);
    let saved: Value =
        serde_saphyr::from_slice(&std::fs::read(site.folder.path().join("config")).unwrap())
            .unwrap();
    let tokens = json!({"auth-provider": {"config": {"id-token": *site.token.lock(), "refresh-token": "next"}}});
    assert_eq!(saved, site.kubeconfig(json!({}), user.clone().with(tokens)));
    check(binary).expect(0);

    assert_refused(site.binary(json!({}), user), &["oidc token", "400", "log in again"]);
}
