//! The way to one API server, with credentials that are renewed as they expire.
//!
//! | File | Job |
//! |---|---|
//! | `transport` | TCP, proxies and TLS |
//! | `trust` | which serving certificates a CA bundle vouches for |
//! | `credentials` | the kinds of credentials that change, and when to fetch them again |
//! | `exec`, `oidc` | two of those kinds |

mod credentials;
mod exec;
mod oidc;
mod transport;
mod trust;

use std::{path::PathBuf, sync::Arc, time::Duration};

use http::{Request, Response, StatusCode, header};
use kube::client::Body;
use tokio::sync::Mutex;

use self::credentials::Session;
pub(crate) use self::transport::unreachable;
use api_types::Result;

pub(crate) const BAD_KUBECONFIG: &str = "BadKubeconfig";

#[derive(Clone)]
pub(crate) enum Connection {
    Fixed(kube::Client),
    Renewed { namespace: Arc<str>, session: Arc<Mutex<Session>> },
}

impl Connection {
    /// `files` are the kubeconfigs that `config` was made from.
    pub(crate) fn new(
        mut config: kube::Config,
        agent: &str,
        timeout: Duration,
        files: &[PathBuf],
    ) -> Result<Self> {
        config.connect_timeout = Some(timeout);
        config.headers.extend(agent.parse().map(|agent| (header::USER_AGENT, agent)));
        Ok(match credentials::Source::take_from(&mut config.auth_info, timeout, files) {
            None => Self::Fixed(transport::client(config)?),
            Some(source) => Self::Renewed {
                namespace: config.default_namespace.as_str().into(),
                session: Arc::new(Session::new(config, source).into()),
            },
        })
    }

    pub(crate) fn default_namespace(&self) -> &str {
        match self {
            Self::Fixed(client) => client.default_namespace(),
            Self::Renewed { namespace, .. } => namespace,
        }
    }

    /// Fetches credentials if they are due. That can wait for a person, as at a browser's login page.
    pub(crate) async fn log_in(&self) -> Result<kube::Client> {
        match self {
            Self::Fixed(client) => Ok(client.clone()),
            Self::Renewed { session, .. } => session.lock().await.client().await,
        }
    }

    pub(crate) async fn send(&self, request: Request<Body>) -> Result<Response<Body>> {
        let response =
            self.log_in().await?.send(request).await.map_err(|error| unreachable(&error))?;
        if let (Self::Renewed { session, .. }, StatusCode::UNAUTHORIZED) = (self, response.status())
        {
            session.lock().await.doubt();
        }
        Ok(response)
    }
}
