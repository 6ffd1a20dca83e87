//! The one write path. Every step of every controller passes the same guards, in this order:
//! the brake on deletes, the rate limit, the live facts, the leader check and the preconditions.

mod brake;
mod events;
mod facts;
mod manual;
mod permit;
mod request;
mod scans;

use std::sync::Arc;

use api_client::{Cluster, RateLimit};
use api_types::{Error, Name, Result, Target};
pub(crate) use brake::{Brake, Braked};
pub(crate) use events::Events;
pub use manual::Deleter;
pub(crate) use permit::WritePermit;
use request::{Prepared, Spent};
use scans::Scans;

use crate::{Action, Step, args::WriteArgs, metrics::SHARED, plan::Expect};

/// What the write path needs from a controller.
pub(crate) trait Access<E>: Sync {
    fn cluster(&self, name: &Name) -> Result<Cluster>;

    /// Whose share of `--max-deletes` the steps use.
    fn tenant(&self) -> &str;

    /// How many tenants share `--max-deletes`.
    fn tenants(&self) -> usize;

    fn perform(&self, effect: &E) -> impl Future<Output = Result<()>> + Send;
}

/// Why a step was not done.
#[derive(Debug, Clone)]
pub(crate) enum Stop {
    /// The world has moved on since the plan was made. Look again; this is not an error.
    Stale(String),
    Braked(Braked),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub struct Writer {
    home: Cluster,
    pub(crate) permit: WritePermit,
    pub(crate) events: Events,
    pub(crate) dry_run: bool,
    is_server_dry_run: bool,
    rate: RateLimit,
    pub(crate) brake: Arc<Brake>,
    spent: Spent,
    scans: Scans,
}

impl Writer {
    pub(crate) fn new(
        home: &Cluster,
        permit: WritePermit,
        events: Events,
        args: &WriteArgs,
    ) -> Self {
        Self {
            home: home.clone(),
            brake: Arc::new(Brake::new(args.max_deletes, permit.is_elected())),
            permit,
            events,
            dry_run: args.is_dry_run(),
            is_server_dry_run: args.is_server_dry_run(),
            rate: RateLimit::new(args.qps, args.burst),
            spent: Spent::default(),
            scans: Scans::default(),
        }
    }

    /// Carries out steps up to the first that is not done. Returns how many were, and why no more.
    pub(crate) async fn carry_out<E: Sync>(
        &self,
        steps: &mut [Step<E>],
        access: &impl Access<E>,
    ) -> (usize, Option<Stop>) {
        for index in 0..steps.len() {
            let (done, later) = steps.split_at_mut(index + 1);
            let step = &done[index];
            let result = match self.dry_run {
                true => self.rehearse(step, &done[..index], access).await.map(|()| None),
                false => self.attempt(step, access).await,
            };
            let outcome = match &result {
                Ok(_) if self.dry_run => "dry_run",
                Ok(_) => "done",
                Err(Stop::Stale(_)) => "stale",
                Err(Stop::Braked(_)) => "braked",
                Err(Stop::Failed(_)) => "failed",
            };
            SHARED.writes.with_label_values(&[step.action.verb(), step.reason, outcome]).inc();
            match result {
                Err(stop) => return (index, Some(stop)),
                Ok(_) if self.dry_run => {}
                Ok(written) => {
                    self.record(step);
                    written.iter().for_each(|written| hand_on(written, later));
                }
            }
        }
        (steps.len(), None)
    }

    fn cluster<E>(&self, name: Option<&Name>, access: &impl Access<E>) -> Result<Cluster> {
        name.map_or_else(|| Ok(self.home.clone()), |name| access.cluster(name))
    }

    /// With `--dry-run=server`, lets the API server try a step, unless that builds on an earlier one.
    async fn rehearse<E: Sync>(
        &self,
        step: &Step<E>,
        earlier: &[Step<E>],
        access: &impl Access<E>,
    ) -> Result<(), Stop> {
        let Step { target, action, .. } = step;
        if !self.is_server_dry_run || earlier.iter().any(|it| it.target.same_place(target)) {
            return Ok(());
        }
        self.rate.wait().await;
        let cluster = self.cluster(target.cluster.as_ref(), access)?;
        match request::prepare(&cluster, target, action, true).await? {
            Prepared::Request(write) => write.send(&cluster, target).await.map(drop),
            Prepared::Effect(_) => Ok(()),
        }
    }

    /// Returns the object as the write left it, if it is still there.
    async fn attempt<E: Sync>(
        &self,
        step: &Step<E>,
        access: &impl Access<E>,
    ) -> Result<Option<Target>, Stop> {
        let cluster = |name: &Option<Name>| self.cluster(name.as_ref(), access);
        let rollbacks = cluster(&step.target.cluster)?.rollbacks();
        if self.spent.contains(&step.target, rollbacks) {
            return Err(Stop::Stale("the cache has not seen our last write yet".into()));
        }
        let is_delete = matches!(step.action, Action::Delete { .. } | Action::DeleteWith { .. });
        let admit = || self.brake.admit(access.tenant(), || access.tenants());
        let ticket = is_delete.then(admit).transpose().map_err(Stop::Braked)?;
        let checks = async {
            self.rate.wait().await;
            if let Some(ticket) = &ticket {
                ticket.stored().await;
            }
            let prepared = request::prepare(
                &cluster(&step.target.cluster)?,
                &step.target,
                &step.action,
                false,
            )
            .await?;
            facts::verify(&step.facts, &cluster, &self.scans).await.map(|()| prepared)
        };
        let deposed = || Stop::Stale("this process is not the leader, or is stopping".into());
        let prepared = tokio::select! {
            checked = checks => checked?,
            () = self.permit.closed() => return Err(deposed()),
        };
        // Nothing may wait between this check and the request.
        if !self.permit.is_open() {
            return Err(deposed());
        }
        let result = match prepared {
            Prepared::Effect(effect) => return Ok(access.perform(effect).await.map(|()| None)?),
            Prepared::Request(write) => {
                write.send(&cluster(&step.target.cluster)?, &step.target).await
            }
        };
        // A delete counts unless the server has said that it did not happen.
        let refused = |stop: &Stop| match stop {
            Stop::Failed(error) => error.code.is_some_and(|code| code < 500),
            _ => true,
        };
        if let Some(ticket) = ticket.filter(|_| !result.as_ref().is_err_and(refused)) {
            ticket.spend();
        }
        let written = result?;
        if written.as_ref() != Some(&step.target) {
            self.spent.insert(&step.target, rollbacks);
        }
        Ok(written)
    }

    fn record<E>(&self, step: &Step<E>) {
        let Step { target, reason, message, .. } = step;
        let (object, verb) = (target.to_string(), step.action.verb());
        match &step.announcement {
            Some(said) if said.warning => tracing::warn!(verb, object, reason, "{message}"),
            _ => tracing::info!(verb, object, reason, "{message}"),
        }
        if let Some(said) = &step.announcement {
            self.events.publish(&said.on, said.warning, reason, message);
        }
    }
}

/// Lets later steps expect an object as our own write left it.
fn hand_on<E>(written: &Target, later: &mut [Step<E>]) {
    for step in later {
        let is_same = step.target.uid.is_empty() || step.target.uid == written.uid;
        if is_same && step.target.same_place(written) {
            step.target = Target { resource: step.target.resource.clone(), ..written.clone() };
        }
        for fact in &mut step.facts {
            if let Expect::Version { uid, resource_version } = &mut fact.expect
                && *uid == written.uid
            {
                resource_version.clone_from(&written.resource_version);
            }
        }
    }
}
