//! vCenter's REST API, under `/rest/com/vmware`.

use reqwest::{Method, RequestBuilder, StatusCode, header::CONTENT_TYPE};
use secrecy::ExposeSecret;
use serde_json::Value;

use crate::{
    Client, Error, Result,
    client::send,
    credentials::Credentials,
    session::{Api, Session},
};

const SESSION_HEADER: &str = "vmware-api-session-id";
const SESSION_PATH: &[&str] = &["cis", "session"];

/// One REST call.
#[derive(Debug, Default)]
pub struct RestCall<'a> {
    /// Labels the call in metrics.
    pub name: &'static str,
    pub method: Method,
    /// The path's segments after `/rest/com/vmware`.
    pub path: &'a [&'a str],
    /// The `~action` parameter.
    pub action: Option<&'static str>,
    pub body: Option<Value>,
    /// Marks a call that runs as a task under this ID. It has no time limit.
    pub activation_id: Option<&'a str>,
}

impl Client {
    /// Makes a REST call, and gives the `value` of its reply.
    pub async fn rest(&self, call: RestCall<'_>) -> Result<Value> {
        self.rest_value(call).await.map(Option::unwrap_or_default)
    }

    /// As [`Client::rest`], but it tells a reply without a `value` from a null one.
    pub(crate) async fn rest_value(&self, call: RestCall<'_>) -> Result<Option<Value>> {
        let call = &call;
        self.in_session(Api::Rest, call.name, |session| {
            value(self.request(call).header(SESSION_HEADER, session.token.expose_secret()))
        })
        .await
    }

    pub(crate) async fn rest_login(&self, credentials: &Credentials) -> Result<Session> {
        let call = RestCall { method: Method::POST, path: SESSION_PATH, ..Default::default() };
        let Credentials { username, password } = credentials;
        let request = self
            .request(&call)
            .basic_auth(username.expose_secret(), Some(password.expose_secret()))
            .header("vmware-use-header-authn", "true");
        match value(request).await? {
            Some(Value::String(token)) => Ok(Session { token: token.into(), ..Session::default() }),
            _ => Err(Error::malformed("no session ID")),
        }
    }

    pub(crate) async fn rest_logout(&self, session: &Session) -> Result<()> {
        let call = RestCall { method: Method::DELETE, path: SESSION_PATH, ..Default::default() };
        let request = self.request(&call).header(SESSION_HEADER, session.token.expose_secret());
        value(request).await.map(drop)
    }

    fn request(&self, call: &RestCall<'_>) -> RequestBuilder {
        let mut url = self.url(&[&["rest", "com", "vmware"], call.path].concat());
        url.set_query(call.action.map(|action| format!("~action={action}")).as_deref());
        let request = self.0.http.request(call.method.clone(), url);
        let request = match call.activation_id {
            Some(id) => request.header("vapi-ctx-actid", id),
            None => request.timeout(self.0.timeout),
        };
        match &call.body {
            Some(body) => request.header(CONTENT_TYPE, "application/json").body(body.to_string()),
            None => request,
        }
    }
}

async fn value(request: RequestBuilder) -> Result<Option<Value>> {
    let reply = send(request).await?;
    let json = match reply.body.trim_ascii() {
        [] => Ok(Value::Null),
        body => serde_json::from_slice(body),
    };
    if reply.status.is_success() {
        let mut json = json.map_err(Error::malformed)?;
        return Ok(json.get_mut("value").map(Value::take));
    }
    // A bare 404 may be a proxy's, or about the path, so only a typed error says "not found".
    let json = json.unwrap_or_default();
    Err(match json["type"].as_str() {
        _ if reply.status == StatusCode::UNAUTHORIZED => Error::NotAuthenticated,
        Some("com.vmware.vapi.std.errors.service_unavailable") | None => {
            Error::Http(reply.status.as_u16())
        }
        Some(kind) => fault(kind, &json["value"]),
    })
}

/// Types a standard error, which is named like `com.vmware.vapi.std.errors.not_found`.
pub(crate) fn fault(kind: &str, error: &Value) -> Error {
    let kind = kind.rsplit('.').next().unwrap_or(kind);
    Error::fault(kind, error["messages"][0]["default_message"].as_str().unwrap_or(kind))
}
