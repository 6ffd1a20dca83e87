//! The controller's audit: it counts the findings, and finds the work that no watch can:
//! what `--collect` is for, and references with a mangled kind.

use std::{sync::Arc, time::Duration};

use api_client::Task;
use api_types::Result;
use audit::{Audit, Auditor, STUCK_AFTER};
use ownership::snapshot::Snapshot;
use reader::{
    discovery,
    scan::{Listed, SharedScan},
};
use tokio::time::sleep;

use super::{Audited, Migrator, has_mangled_kind};
use crate::{metrics, plan::collect};

/// The first audit waits for this at most, so that it does not count what is about to be mended.
const HEAD_START: Duration = Duration::from_secs(60);

/// The first audit needs no lists but those with which the watches start.
pub async fn audits(migrator: Migrator, interval: Duration, first_lists: Arc<SharedScan>) {
    let (context, mut pause) = (&migrator.0.context, interval.min(HEAD_START));
    context.sources.required().await;
    loop {
        sleep(pause).await;
        pause = interval.min(HEAD_START);
        if !context.queue.is_open() {
            // They would be old by the time that this replica leads.
            first_lists.discard();
            metrics::withdraw();
            continue;
        }
        match Task::contain(audit(&migrator, first_lists.take().await)).await {
            Ok(audit) => {
                metrics::export(&audit);
                pause = interval;
            }
            Err(error) => {
                metrics::fail();
                tracing::warn!(reason = error.category, "cannot audit: {error}");
            }
        }
    }
}

pub async fn audit(migrator: &Migrator, listed: Option<Listed>) -> Result<Audit> {
    let (state, filter) = (&migrator.0, migrator.filter());
    let cluster = &state.context.cluster;
    let catalog = match listed {
        Some(_) => discovery::reload(cluster, &state.watches.catalog()).await?,
        None => discovery::load(cluster).await?,
    };
    let auditor = Auditor::scan_rest(cluster, filter, catalog.into(), listed.unwrap_or_default());
    let audit = auditor.await.settled(STUCK_AFTER).await?;
    let is_due = |snapshot: &Snapshot| {
        collect::task(snapshot, &state.rules, filter).is_some() || has_mangled_kind(snapshot)
    };
    let former = migrator.hand_over(Audited::noted(&audit, is_due)).await;
    state.context.queue.extend(state.audited.lock().keys().cloned().chain(former.into_keys()));
    Ok(audit)
}
