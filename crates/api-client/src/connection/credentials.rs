//! Credentials that change while we run. kube's own handling of them runs a plugin three times,
//! never renews a plugin's certificate, and sends a token file's last newline.

use std::{path::PathBuf, sync::Arc, time::Duration};

use api_types::{Category, Error, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, ExecConfig};
use tokio::task::JoinHandle;

use super::{exec, oidc, transport};

/// The kubelet replaces a pod's token long before that expires.
const FILE_IS_READ_EVERY: SignedDuration = SignedDuration::from_secs(60);
/// How long before they expire credentials are renewed, at most.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);
/// So that many requests that fail together do not each run a plugin.
const PAUSE: SignedDuration = SignedDuration::from_secs(2);

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Credential {
    pub token: Option<String>,
    /// A certificate and its key, in PEM.
    pub identity: Option<(String, String)>,
}

/// A credential, and when it expires.
pub(super) type Grant = (Credential, Option<Timestamp>);

pub(super) enum Source {
    File(PathBuf),
    Exec(Box<ExecConfig>),
    Oidc(oidc::Provider),
}

impl Source {
    /// Takes the source that kubectl would use out of a kubeconfig's user.
    pub(super) fn take_from(
        user: &mut AuthInfo,
        timeout: Duration,
        files: &[PathBuf],
    ) -> Option<Self> {
        let plugin = user.exec.take();
        if let Some(provider) = user.auth_provider.take_if(|provider| provider.name == "oidc") {
            return Some(Self::Oidc(oidc::Provider::new(provider.config, timeout, files)));
        }
        if let Some(file) = user.token_file.take() {
            return Some(Self::File(file.into()));
        }
        let has_certificate =
            user.client_certificate.is_some() || user.client_certificate_data.is_some();
        let is_needed = user.token.is_none() && user.username.is_none() && !has_certificate;
        plugin.filter(|_| is_needed).map(|plugin| Self::Exec(plugin.into()))
    }

    async fn fetch(self: Arc<Self>) -> Result<Grant> {
        match &*self {
            Self::File(path) => {
                let unreadable = |error| {
                    unauthorized(format!("cannot read the token file {}: {error}", path.display()))
                };
                let text = std::fs::read_to_string(path).map_err(unreadable)?;
                let token = match text.trim_start_matches('\u{feff}').trim() {
                    "" => {
                        return Err(unauthorized(format!(
                            "the token file {} is empty",
                            path.display()
                        )));
                    }
                    token => Some(token.into()),
                };
                Ok((
                    Credential { token, identity: None },
                    Some(Timestamp::now() + FILE_IS_READ_EVERY),
                ))
            }
            Self::Exec(plugin) => exec::run(plugin).await,
            Self::Oidc(provider) => provider.token().await,
        }
    }
}

/// The client for the latest credential.
pub(crate) struct Session {
    config: kube::Config,
    source: Arc<Source>,
    current: Option<(Credential, kube::Client)>,
    /// Why the latest fetch failed.
    failure: Option<Error>,
    fetched: Timestamp,
    due: Timestamp,
    /// A fetch goes on if the request that began it times out, and the next one takes it up.
    fetch: Option<JoinHandle<Result<Grant>>>,
}

impl Session {
    pub(super) fn new(config: kube::Config, source: Source) -> Self {
        let (source, never) = (source.into(), Timestamp::MIN);
        Self {
            config,
            source,
            current: None,
            failure: None,
            fetched: never,
            due: never,
            fetch: None,
        }
    }

    pub(super) async fn client(&mut self) -> Result<kube::Client> {
        if Timestamp::now() >= self.due {
            let fetch = self.fetch.get_or_insert_with(|| tokio::spawn(self.source.clone().fetch()));
            let grant =
                fetch.await.unwrap_or_else(|error| Err(Error::from_chain(Category::Panic, &error)));
            (self.fetch, self.fetched) = (None, Timestamp::now());
            self.due = self.fetched + PAUSE;
            self.failure = grant.and_then(|grant| self.adopt(grant)).err();
        }
        // A token file may be taken away once it has been read.
        let outlasts_failure = matches!(*self.source, Source::File(_));
        match (&self.current, &self.failure) {
            (Some((_, client)), failure) if failure.is_none() || outlasts_failure => {
                Ok(client.clone())
            }
            (_, failure) => Err(failure
                .clone()
                .unwrap_or_else(|| unauthorized("there are no credentials".into()))),
        }
    }

    /// The API server has refused the credential.
    pub(super) fn doubt(&mut self) {
        self.due = self.due.min(self.fetched + PAUSE);
    }

    fn adopt(&mut self, (credential, expires): Grant) -> Result<()> {
        if self.current.as_ref().is_none_or(|(current, _)| *current != credential) {
            let mut config = self.config.clone();
            config.auth_info.token = credential.token.clone().map(Into::into);
            if let Some((certificate, key)) = &credential.identity {
                config.auth_info.client_certificate_data =
                    Some(BASE64_STANDARD.encode(certificate));
                config.auth_info.client_key_data = Some(BASE64_STANDARD.encode(key).into());
            }
            self.current = Some((credential, transport::client(config)?));
        }
        let early = |at: Timestamp| at - MARGIN.min(at.duration_since(self.fetched) / 2);
        self.due = self.due.max(expires.map_or(Timestamp::MAX, early));
        Ok(())
    }
}

pub(super) fn unauthorized(message: String) -> Error {
    Error::new(Category::Unauthorized, message)
}
