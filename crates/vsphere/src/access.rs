//! Whether we can work with vCenter, found out before there is work: the login and the privileges.

use std::{collections::BTreeSet, time::Duration};

use reqwest::Method;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::{
    Client, Error, MoRef, RestCall, Result, metrics, session::Api, soap::service_instance,
    xml::Element,
};

/// How often to look whether this process has become the one that works with vCenter.
const TICK: Duration = Duration::from_millis(250);
/// vCenter ends a session after half an hour without a call, unless it is set otherwise.
const LONGEST_IDLE: Duration = Duration::from_secs(300);
/// How often privileges are checked while none is missing.
const REVIEW: Duration = Duration::from_secs(600);
/// Each object takes a call, so only this many are checked.
const MAX_OBJECTS: usize = 50;

/// What a program needs of vCenter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// Whether it uses content libraries, which take a second session.
    pub libraries: bool,
    pub privileges: Vec<Need>,
}

/// Privileges on one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Need {
    /// Without one, the root folder is asked in its place. That only gives a hint, as the
    /// privileges may be granted further down.
    pub on: Option<MoRef>,
    /// Such as `VApp.Export`.
    pub privileges: Vec<&'static str>,
}

/// What vCenter denies, each as a sentence.
#[derive(Default)]
struct Denied {
    certain: BTreeSet<String>,
    hinted: BTreeSet<String>,
}

impl Denied {
    fn all(&self) -> BTreeSet<String> {
        &self.certain | &self.hinted
    }
}

impl Client {
    /// Logs in, and checks the privileges. The error names all that are certainly missing; those
    /// that may be are logged.
    pub async fn check_access(&self, needs: &Needs) -> Result<()> {
        self.touch(needs).await?;
        let Denied { certain, hinted } = self.denied(needs).await?;
        hinted.iter().for_each(|hint| tracing::warn!(reason = "PrivilegeMissing", "{hint}"));
        match certain.is_empty() {
            true => Ok(()),
            false => Err(Error::Config(Vec::from_iter(certain).join("; "))),
        }
    }

    /// For ever: logs in, keeps the sessions from expiring, and logs what stands in the way. It
    /// calls after twice the time limit of a call, and only while `is_active`.
    pub async fn keep_alive(self, is_active: impl Fn() -> bool, needs: impl Fn() -> Needs) {
        let period = self.0.timeout.saturating_mul(2).min(LONGEST_IDLE);
        let (mut failure, mut denied) = (None, BTreeSet::new());
        let mut reviewed: Option<(Needs, Instant)> = None;
        loop {
            while !is_active() {
                sleep(TICK).await;
            }
            let needs = needs();
            let is_fresh =
                reviewed.as_ref().is_some_and(|(of, at)| *of == needs && at.elapsed() < REVIEW);
            let round = async {
                self.touch(&needs).await?;
                if !is_fresh {
                    let now = self.denied(&needs).await?;
                    for news in now.all().difference(&denied) {
                        tracing::warn!(reason = "PrivilegeMissing", "{news}");
                    }
                    metrics::LACKING.set(now.certain.len().try_into().unwrap_or(i64::MAX));
                    reviewed = now.certain.is_empty().then(|| (needs.clone(), Instant::now()));
                    denied = now.all();
                }
                Ok::<(), Error>(())
            };
            let before =
                std::mem::replace(&mut failure, round.await.err().map(|error| error.to_string()));
            match &failure {
                _ if failure == before => {}
                Some(error) => tracing::warn!(reason = "VCenterFailed", "{error}"),
                None => tracing::info!("vCenter answers again"),
            }
            sleep(if failure.is_some() { period / 6 } else { period }).await;
        }
    }

    /// Uses each session. A fault is an answer too.
    async fn touch(&self, needs: &Needs) -> Result<()> {
        answered(self.invoke(service_instance().method("CurrentTime")).await)?;
        if needs.libraries {
            // Unlike a call about the session itself, this also shows that the libraries' service is up.
            let search = RestCall {
                name: "KeepAlive",
                method: Method::POST,
                path: &["content", "library", "item"],
                action: Some("find"),
                body: Some(json!({"spec": {"name": "kinship.dev/keep-alive"}})),
                ..RestCall::default()
            };
            answered(self.rest(search).await)?;
        }
        Ok(())
    }

    async fn denied(&self, needs: &Needs) -> Result<Denied> {
        let mut denied = Denied::default();
        for need in needs.privileges.iter().take(MAX_OBJECTS) {
            let lacking = match self.lacking(need).await {
                Ok(lacking) => lacking,
                Err(error) if error.is_outage() => return Err(error),
                // Whoever uses the object will say that it is gone.
                Err(Error::NotFound(_)) => continue,
                // The question itself takes this one.
                Err(error) if error.is_fault(&["NoPermission"]) => vec!["System.Read"],
                Err(error) => {
                    denied
                        .hinted
                        .insert(format!("cannot check the vCenter user's privileges: {error}"));
                    continue;
                }
            };
            for privilege in lacking {
                let lacks = format!("the vCenter user lacks the privilege {privilege} on the");
                match &need.on {
                    Some(MoRef { kind, id }) => {
                        denied.certain.insert(format!("{lacks} {kind} {id:?}"))
                    }
                    None => denied.hinted.insert(format!(
                        "{lacks} root folder; that is fine only if it is granted \
                         on each object that needs it"
                    )),
                };
            }
        }
        Ok(denied)
    }

    async fn lacking(&self, need: &Need) -> Result<Vec<&'static str>> {
        let answer = self.in_session(Api::Soap, "HasPrivilegeOnEntity", |session| async move {
            let entity = need.on.clone().map_or_else(|| session.services.get("rootFolder"), Ok)?;
            let question =
                (session.services.get("authorizationManager")?.method("HasPrivilegeOnEntity"))
                    .with(entity.element("entity"))
                    .leaf_child("sessionId", &session.key)
                    .with_all(need.privileges.iter().map(|id| Element::leaf("privId", id)));
            self.soap_in(&session, &question.into()).await
        });
        let granted = answer.await?.texts("returnval");
        if granted.len() != need.privileges.len() {
            return Err(Error::malformed("not one answer for each privilege"));
        }
        let answers = need.privileges.iter().zip(granted);
        Ok(answers
            .filter(|(_, granted)| !matches!(granted.trim(), "true" | "1"))
            .map(|(id, _)| *id)
            .collect())
    }
}

fn answered<T>(result: Result<T>) -> Result<()> {
    match result {
        Err(error) if error.is_outage() || matches!(error, Error::Http(_)) => Err(error),
        _ => Ok(()),
    }
}
