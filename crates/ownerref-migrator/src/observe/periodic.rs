//! The controller's audit: it counts the findings, and finds the work for `--collect`.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use common::{
    Result, Task,
    metrics::{self, IntGauge, IntGaugeVec},
};
use tokio::time::sleep;

use super::{Key, Migrator};
use crate::{
    audit::{Audit, Auditor, STUCK_AFTER},
    findings::Class,
    plan::collect,
};

/// The first audit waits for this at most, so that it does not count what is about to be mended.
const HEAD_START: Duration = Duration::from_secs(60);

static FINDINGS: LazyLock<IntGaugeVec> =
    LazyLock::new(|| metrics::gauges("findings", "Findings of the last audit.", &["finding"]));
static UNSEEN: LazyLock<IntGauge> = LazyLock::new(|| {
    metrics::gauge("audit_unseen", "Types and groups that the last audit could not read.")
});
static FINISHED: LazyLock<IntGauge> =
    LazyLock::new(|| metrics::gauge("audit_timestamp_seconds", "When the last audit finished."));

pub async fn audits(migrator: Migrator, interval: Duration) {
    let mut pause = interval.min(HEAD_START);
    loop {
        sleep(pause).await;
        pause = interval.min(HEAD_START);
        if !migrator.0.context.queue.is_open() {
            // Two replicas' counts would be summed, and a standby's go stale.
            FINDINGS.reset();
            continue;
        }
        match Task::contain(audit(&migrator)).await {
            Ok(audit) => {
                export(&audit);
                pause = interval;
            }
            Err(error) => tracing::warn!(reason = error.category, "cannot audit: {error}"),
        }
    }
}

pub async fn audit(migrator: &Migrator) -> Result<Audit> {
    let (state, filter) = (&migrator.0, migrator.filter());
    let audit = Auditor::new(&state.context.cluster, filter).await?.settled(STUCK_AFTER).await?;
    let is_due = |case: &&Arc<crate::audit::Case>| {
        collect::task(&case.snapshot, &state.rules, filter).is_some()
    };
    let due: Vec<_> = audit.cases.iter().filter(is_due).cloned().collect();
    let former = migrator.hand_over(&due, false);
    state
        .context
        .queue
        .extend(due.iter().map(|case| Key::from(&case.snapshot.object)).chain(former));
    Ok(audit)
}

fn export(audit: &Audit) {
    for (class, name) in Class::ALL {
        let count = audit.findings().filter(|(_, finding)| finding.class == class).count();
        FINDINGS.with_label_values(&[name]).set(count as i64);
    }
    UNSEEN.set(audit.unseen.len() as i64);
    FINISHED.set(jiff::Timestamp::now().as_second());
    tracing::debug!(objects = audit.objects, findings = audit.findings().count(), "audited");
}
