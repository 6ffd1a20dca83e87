//! This controller's own metrics.

use std::sync::LazyLock;

use common::metrics::{self, IntGauge, IntGaugeVec};
use inventory::audit::Audit;
use ownership::findings::Class;

static FINDINGS: LazyLock<IntGaugeVec> =
    LazyLock::new(|| metrics::gauges("findings", "Findings of the last audit.", &["finding"]));
static UNSEEN: LazyLock<IntGauge> = LazyLock::new(|| {
    metrics::gauge("audit_unseen", "Types and groups that the last audit could not read.")
});
static FINISHED: LazyLock<IntGauge> =
    LazyLock::new(|| metrics::gauge("audit_timestamp_seconds", "When the last audit finished."));

pub fn export(audit: &Audit) {
    for (class, name) in Class::ALL {
        let count = audit.findings().filter(|(_, finding)| finding.class == class).count();
        FINDINGS.with_label_values(&[name]).set(count as i64);
    }
    UNSEEN.set(audit.unseen.len() as i64);
    FINISHED.set(jiff::Timestamp::now().as_second());
    tracing::debug!(objects = audit.objects, findings = audit.findings().count(), "audited");
}

/// Two replicas' counts would be summed, and a standby's go stale.
pub fn withdraw() {
    FINDINGS.reset();
}
