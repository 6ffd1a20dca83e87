//! Leader election on a Lease. No two clocks are compared: a leader stops writing a third of the
//! Lease's duration before any standby, counting from when it saw the last renewal, may take over.

use std::{sync::Arc, time::Duration};

use api_client::{Cluster, JSON};
use api_types::{Category, Error, Name, Resource, Result};
use http::Method;
use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use serde_json::json;
use tokio::time::{Instant, timeout};

use crate::write::{Brake, WritePermit, Writer};

/// The Lease's annotation that carries the count of `--max-deletes` over to the next leader.
const RECENT_DELETES: &str = "kinship.dev/recent-deletes";

pub struct Elector {
    cluster: Cluster,
    name: Name,
    identity: String,
    duration: Duration,
    permit: WritePermit,
    brake: Arc<Brake>,
    /// [`Cluster::rollbacks`] when the Lease was last seen.
    rollbacks: u64,
    /// The Lease as last seen, and since when it has been so.
    seen: Option<(Lease, Instant)>,
}

impl Elector {
    pub fn new(
        cluster: &Cluster,
        name: Name,
        identity: &str,
        duration: Duration,
        writer: &Writer,
    ) -> Self {
        Self {
            cluster: cluster.clone(),
            name,
            identity: identity.into(),
            duration,
            permit: writer.permit.clone(),
            brake: writer.brake.clone(),
            rollbacks: 0,
            seen: None,
        }
    }

    /// Takes and renews the Lease, for ever.
    pub async fn campaign(&mut self) {
        let mut last_failure = None;
        loop {
            let failure = self.within_time(async |this| this.round().await).await.err();
            let failure = failure.filter(|error| !error.is(Category::Conflict));
            if let Some(error) = failure.as_ref().filter(|e| last_failure != Some(e.category)) {
                tracing::warn!(
                    reason = error.category,
                    "cannot keep the Lease {}: {error}",
                    self.name
                );
            }
            last_failure = failure.map(|error| error.category);
            let _ = timeout(self.duration * 2 / 15, self.brake.news()).await;
        }
    }

    /// Hands the Lease over, so that a standby need not wait for it to run out.
    pub async fn resign(&mut self) {
        let resign = async |this: &mut Self| {
            // A renewal may have been cut off after it landed.
            this.read().await?;
            let Some(mut lease) = this.held().cloned() else { return Ok(()) };
            lease.spec.get_or_insert_default().holder_identity = Some(String::new());
            this.write(Method::PUT, lease).await
        };
        if let Err(error) = self.within_time(resign).await {
            tracing::warn!(
                reason = error.category,
                "cannot hand the Lease {} over: {error}",
                self.name
            );
        }
    }

    async fn within_time(&mut self, work: impl AsyncFnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let late = |_| Err(Error::new(Category::Timeout, "no answer in time"));
        timeout(self.duration / 3, work(self)).await.unwrap_or_else(late)
    }

    async fn round(&mut self) -> Result<()> {
        if self.held().is_some() && self.permit.is_open() && self.take().await.is_ok() {
            return Ok(());
        }
        let exists = self.read().await?;
        let is_free = self.seen.as_ref().is_none_or(|(lease, since)| {
            let seconds = lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds);
            let term = Duration::from_secs(seconds.unwrap_or(0).try_into().unwrap_or(0));
            holder(lease).is_empty() || since.elapsed() > term
        });
        if self.held().is_none() && !is_free {
            self.permit.step_down();
            return Ok(());
        }
        // A deleted Lease is waited out like a silent one: its holder may still be writing.
        if !exists {
            self.seen = None;
        }
        self.take().await
    }

    async fn take(&mut self) -> Result<()> {
        let (sent, now) = (Instant::now(), Some(MicroTime(Timestamp::now())));
        let (method, mut lease) = match &self.seen {
            Some((lease, _)) => (Method::PUT, lease.clone()),
            None => (Method::POST, Lease::default()),
        };
        lease.metadata.name = Some(self.name.name().into());
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            let record = lease.metadata.annotations.as_ref().and_then(|it| it.get(RECENT_DELETES));
            if let Some(Err(error)) = record.map(|record| self.brake.take_over(record)) {
                tracing::warn!(
                    reason = "Unreadable",
                    "ignoring {RECENT_DELETES} on the Lease {}: {error}",
                    self.name
                );
            }
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time.clone_from(&now);
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(self.duration.as_secs().try_into().unwrap_or(i32::MAX));
        self.write(method, lease).await?;
        self.permit.open_until(sent + self.duration * 2 / 3);
        Ok(())
    }

    /// Returns whether the Lease exists.
    async fn read(&mut self) -> Result<bool> {
        let lease =
            self.cluster.get::<Lease>(&leases(), self.name.namespace(), self.name.name()).await?;
        let revision =
            |lease: &Lease| lease.metadata.resource_version.as_ref()?.parse::<u64>().ok();
        let Some(lease) = lease else { return Ok(false) };
        // A Lease changes every few seconds, so any restore of etcd takes it back.
        let before = self.seen.as_ref().and_then(|(lease, _)| revision(lease));
        if let Some((before, now)) =
            before.zip(revision(&lease)).filter(|(before, now)| now < before)
        {
            let evidence =
                format!("the Lease {} went back from revision {before} to {now}", self.name);
            self.cluster.report_rollback(self.rollbacks, &evidence);
        }
        self.rollbacks = self.cluster.rollbacks();
        let since = self.seen.take().filter(|(old, _)| old.spec == lease.spec);
        self.seen = Some((lease, since.map_or_else(Instant::now, |(_, since)| since)));
        Ok(true)
    }

    async fn write(&mut self, method: Method, mut lease: Lease) -> Result<()> {
        let ((record, ticket), rollbacks) = (self.brake.record(), self.cluster.rollbacks());
        let annotations = lease.metadata.annotations.get_or_insert_default();
        annotations.remove(RECENT_DELETES);
        annotations.extend(record.map(|record| (RECENT_DELETES.into(), record)));
        let url = match method {
            Method::POST => leases().path(self.name.namespace()),
            _ => leases().object_path(self.name.namespace(), self.name.name()),
        };
        let written = self.cluster.write(method, &url, JSON, json!(lease).to_string()).await?;
        self.seen = Some((written.parse()?, Instant::now()));
        self.rollbacks = rollbacks;
        self.brake.mark_stored(ticket);
        Ok(())
    }

    fn held(&self) -> Option<&Lease> {
        self.seen.as_ref().map(|(lease, _)| lease).filter(|lease| holder(lease) == self.identity)
    }
}

fn holder(lease: &Lease) -> &str {
    lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default()
}

fn leases() -> Arc<Resource> {
    Resource::namespaced("coordination.k8s.io/v1", "Lease", "leases")
}
