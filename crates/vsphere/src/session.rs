//! One session for each of vCenter's two APIs, opened on first use and shared by all calls.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use secrecy::SecretString;
use tokio::time::timeout;

use crate::{Client, Error, Result, credentials::Keyring, metrics, soap::Services};

/// Short, since the process is on its way out.
const LOGOUT_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct Sessions {
    keyring: Keyring,
    soap: Option<Arc<Session>>,
    rest: Option<Arc<Session>>,
    closed: bool,
}

/// A REST session has only its token.
#[derive(Default)]
pub(crate) struct Session {
    pub token: SecretString,
    /// How calls name the session. It does not authenticate.
    pub key: String,
    /// The version of the API that its calls ask for.
    pub version: String,
    pub services: Services,
    /// Whether it may hold task collectors.
    pub has_collected: AtomicBool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Api {
    Soap,
    Rest,
}

impl Sessions {
    pub fn new(keyring: Keyring) -> Self {
        Self { keyring, soap: None, rest: None, closed: false }
    }

    fn slot(&mut self, api: Api) -> &mut Option<Arc<Session>> {
        match api {
            Api::Soap => &mut self.soap,
            Api::Rest => &mut self.rest,
        }
    }
}

impl Client {
    /// Makes a call, and makes it once more in a new session if the old one has expired. That is
    /// safe for every call, as vCenter has done nothing for one that it did not authenticate.
    pub(crate) async fn in_session<T, F: Future<Output = Result<T>>>(
        &self,
        api: Api,
        name: &str,
        call: impl Fn(Arc<Session>) -> F,
    ) -> Result<T> {
        let attempts = async {
            let session = self.session(api, None).await?;
            match call(session.clone()).await {
                Err(Error::NotAuthenticated) => call(self.session(api, Some(session)).await?).await,
                result => result,
            }
        };
        let result = attempts.await;
        metrics::record(name, &result);
        result
    }

    /// The current session, for what it knows rather than for a call.
    pub(crate) async fn peek(&self, api: Api) -> Result<Arc<Session>> {
        let session = self.session(api, None).await;
        if session.is_err() {
            metrics::record("Login", &session);
        }
        session
    }

    /// The lock is held over the login, so that callers who find no session open one between them.
    async fn session(&self, api: Api, expired: Option<Arc<Session>>) -> Result<Arc<Session>> {
        let mut sessions = timeout(self.0.timeout.saturating_mul(2), self.0.sessions.lock())
            .await
            .map_err(|_| Error::Unreachable("timed out waiting for a login".into()))?;
        if sessions.closed {
            return Err(Error::Unreachable("logged out".into()));
        }
        sessions.slot(api).take_if(|held| expired.is_some_and(|e| Arc::ptr_eq(held, &e)));
        if let Some(session) = sessions.slot(api) {
            return Ok(session.clone());
        }
        let credentials = sessions.keyring.current()?;
        let login = match api {
            Api::Soap => self.soap_login(&credentials).await,
            Api::Rest => self.rest_login(&credentials).await,
        };
        match login {
            Ok(session) => {
                tracing::info!(?api, "logged in to vCenter");
                sessions.keyring.accepted();
                Ok(sessions.slot(api).insert(Arc::new(session)).clone())
            }
            Err(Error::NotAuthenticated) => Err(sessions.keyring.refused(credentials)),
            Err(error @ Error::Unreachable(_)) => Err(error),
            // Whatever became of the login, the caller's own call was not sent. A fault's text is
            // left out, since it may quote the request.
            Err(Error::Fault { kind, .. }) => {
                Err(Error::Unreachable(format!("the login failed with the fault {kind}")))
            }
            Err(error) => Err(Error::Unreachable(format!("the login failed: {error}"))),
        }
    }

    /// Ends the sessions, within a few seconds. Later calls fail rather than open another.
    ///
    /// While a capture may be running they are left to expire instead, as it works in their name.
    pub async fn logout(&self) {
        let logout = async {
            let mut sessions = self.0.sessions.lock().await;
            sessions.closed = true;
            if self.0.open_captures.load(Ordering::Relaxed) > 0 {
                tracing::info!("not logging out of vCenter, as a capture may be running");
                return None;
            }
            let (soap, rest) = (sessions.soap.take(), sessions.rest.take());
            let (soap, rest) =
                tokio::join!(async { self.soap_logout(soap.as_ref()?).await.err() }, async {
                    self.rest_logout(rest.as_ref()?).await.err()
                },);
            soap.into_iter().chain(rest).find(|error| *error != Error::NotAuthenticated)
        };
        let timed_out = Some(Error::NoReply("timed out".into()));
        if let Some(error) = timeout(LOGOUT_TIMEOUT, logout).await.unwrap_or(timed_out) {
            tracing::warn!(%error, "could not log out of vCenter; the session will expire");
        }
    }
}
