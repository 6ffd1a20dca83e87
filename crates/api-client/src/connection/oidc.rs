//! The `oidc` auth provider of a kubeconfig. kube's ignores the issuer's CA, and loses a refresh token
//! that the issuer has replaced, which locks kubectl out.

use std::{
    collections::HashMap,
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use api_types::Result;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{Request, Uri, header};
use http_body_util::{BodyExt, Limited};
use jiff::{SignedDuration, Timestamp};
use kube::config::Kubeconfig;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::{
    credentials::{Credential, Grant, unauthorized},
    transport,
};

const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";
/// A token that expires sooner than this is refreshed.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);
const REPLY_LIMIT: usize = 1 << 20;

type Settings = HashMap<String, String>;

pub(super) struct Provider {
    settings: Mutex<Settings>,
    timeout: Duration,
    files: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    refresh_token: Option<String>,
}

impl Provider {
    pub(super) fn new(mut settings: Settings, timeout: Duration, files: &[PathBuf]) -> Self {
        settings.retain(|_, value| !value.is_empty());
        Self { settings: settings.into(), timeout, files: files.into() }
    }

    pub(super) async fn token(&self) -> Result<Grant> {
        let mut settings = self.settings.lock().await;
        let expires = |settings: &Settings| expiry(settings.get(ID_TOKEN)?);
        if expires(&settings).is_none_or(|at| at < Timestamp::now() + MARGIN) {
            let refreshed = tokio::time::timeout(self.timeout, refresh(&settings)).await;
            let tokens = refreshed.unwrap_or_else(|_| Err("the issuer does not answer".into())).map_err(|why| {
                unauthorized(format!("cannot refresh the kubeconfig's oidc token: {why}; log in again, or let kubectl refresh it"))
            })?;
            self.keep(&mut settings, tokens);
        }
        Ok((
            Credential { token: settings.get(ID_TOKEN).cloned(), identity: None },
            expires(&settings),
        ))
    }

    /// An issuer may honour each refresh token only once, so a new one is saved, as kubectl would.
    fn keep(&self, settings: &mut Settings, Tokens { id_token, refresh_token }: Tokens) {
        settings.insert(ID_TOKEN.into(), id_token);
        let old = refresh_token.and_then(|new| settings.insert(REFRESH_TOKEN.into(), new));
        let Some(old) = old.filter(|old| Some(old) != settings.get(REFRESH_TOKEN)) else { return };
        for file in &self.files {
            if let Err(error) = save(file, &old, settings) {
                tracing::warn!(
                    "cannot save the new oidc refresh token in {}, so you may have to log in again: {error}",
                    file.display()
                );
            }
        }
    }
}

fn expiry(token: &str) -> Option<Timestamp> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    Timestamp::from_second(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()? as i64)
        .ok()
}

async fn refresh(settings: &Settings) -> Result<Tokens, String> {
    #[derive(Deserialize)]
    struct Issuer {
        token_endpoint: String,
    }
    let get = |name: &str| settings.get(name).ok_or(format!("it has no {name}"));
    let (token, id, issuer) = (get(REFRESH_TOKEN)?, get("client-id")?, get("idp-issuer-url")?);
    let discovery = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    let Issuer { token_endpoint } = ask(settings, &discovery, None).await?;

    let mut form = vec![("grant_type", "refresh_token"), ("refresh_token", token)];
    form.extend(get("client-secret").is_err().then_some(("client_id", id.as_str())));
    let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
    ask(settings, &token_endpoint, Some(form)).await
}

/// Gets a document, or posts a form as the client.
async fn ask<T: DeserializeOwned>(
    settings: &Settings,
    url: &str,
    form: Option<String>,
) -> Result<T, String> {
    let url: Uri = url.parse().map_err(|_| "the issuer's URL is malformed")?;
    let encoded = |name| {
        Some(String::from_iter(form_urlencoded::byte_serialize(settings.get(name)?.as_bytes())))
    };
    let secret = encoded("client-secret").filter(|_| form.is_some());
    // As a kubeconfig, so that the CA and the proxy are found as for an API server.
    let kubeconfig = json!({
        "current-context": "issuer",
        "contexts": [{"name": "issuer", "context": {"cluster": "issuer", "user": "client"}}],
        "users": [{"name": "client", "user": {"username": encoded("client-id"), "password": secret}}],
        "clusters": [{"name": "issuer", "cluster": {
            "server": url.scheme().zip(url.authority()).map(|(scheme, host)| format!("{scheme}://{host}")),
            "certificate-authority": settings.get("idp-certificate-authority"),
            "certificate-authority-data": settings.get("idp-certificate-authority-data"),
        }}],
    });
    let config =
        serde_json::from_value::<Kubeconfig>(kubeconfig).ok().and_then(|it| it.try_into().ok());
    let client = transport::client(config.ok_or("the issuer's URL or CA is malformed")?)
        .map_err(|error| error.message)?;

    let path = url.path_and_query().map_or("/", |path| path.as_str());
    let request = match &form {
        Some(_) => {
            Request::post(path).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
        }
        None => Request::get(path),
    };
    let request = request
        .body(form.unwrap_or_default().into_bytes().into())
        .map_err(|error| error.to_string())?;
    let unreachable =
        |error: kube::Error| format!("cannot reach the issuer: {}", transport::root_cause(&error));
    let response = client.send(request).await.map_err(unreachable)?;
    if !response.status().is_success() {
        return Err(format!("the issuer answers {}", response.status()));
    }
    let body = Limited::new(response.into_body(), REPLY_LIMIT).collect().await.ok();
    let answer = body.and_then(|body| serde_json::from_slice(&body.to_bytes()).ok());
    Ok(answer.ok_or("the issuer's answer has no token endpoint, or no ID token")?)
}

/// Gives the new tokens to each user in the file that has the old refresh token.
fn save(file: &Path, old: &str, settings: &Settings) -> std::io::Result<()> {
    // The parser's own message quotes the file.
    let invalid = || std::io::Error::other("it is not YAML in UTF-8");
    let file = file.canonicalize()?;
    let before: Value = serde_saphyr::from_slice(&std::fs::read(&file)?).map_err(|_| invalid())?;
    let mut after = before.clone();
    let users = after.get_mut("users").and_then(Value::as_array_mut).into_iter().flatten();
    let stored = users.filter_map(|user| user.pointer_mut("/user/auth-provider/config"));
    for stored in stored.filter(|stored| stored[REFRESH_TOKEN] == old) {
        [ID_TOKEN, REFRESH_TOKEN]
            .into_iter()
            .for_each(|name| stored[name] = json!(settings.get(name)));
    }
    if after != before {
        let mut new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
        new.write_all(serde_saphyr::to_string(&after).map_err(|_| invalid())?.as_bytes())?;
        new.as_file().sync_all()?;
        new.persist(&file)?;
    }
    Ok(())
}
