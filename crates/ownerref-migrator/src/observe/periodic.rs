//! The controller's audit: it counts the findings, and finds the work that no watch can:
//! what `--collect` is for, and references with a mangled kind.

use std::{sync::Arc, time::Duration};

use common::{Result, Task};
use inventory::audit::{Audit, Auditor, Case, STUCK_AFTER};
use tokio::time::sleep;

use super::{Key, Migrator, has_mangled_kind};
use crate::{metrics, plan::collect};

/// The first audit waits for this at most, so that it does not count what is about to be mended.
const HEAD_START: Duration = Duration::from_secs(60);

pub async fn audits(migrator: Migrator, interval: Duration) {
    let mut pause = interval.min(HEAD_START);
    loop {
        sleep(pause).await;
        pause = interval.min(HEAD_START);
        if !migrator.0.context.queue.is_open() {
            metrics::withdraw();
            continue;
        }
        match Task::contain(audit(&migrator)).await {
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

pub async fn audit(migrator: &Migrator) -> Result<Audit> {
    let (state, filter) = (&migrator.0, migrator.filter());
    let audit = Auditor::new(&state.context.cluster, filter).await?.settled(STUCK_AFTER).await?;
    let is_due = |case: &&Arc<Case>| {
        collect::task(&case.snapshot, &state.rules, filter).is_some()
            || has_mangled_kind(&case.snapshot)
    };
    let due: Vec<_> = audit.cases.iter().filter(is_due).cloned().collect();
    let former = migrator.hand_over(&due, false).await;
    state
        .context
        .queue
        .extend(due.iter().map(|case| Key::from(&case.snapshot.object)).chain(former));
    Ok(audit)
}
