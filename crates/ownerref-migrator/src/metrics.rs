//! This controller's own metrics.

use std::{collections::BTreeMap, sync::LazyLock};

use audit::Audit;
use common::metrics::{self, IntGauge, IntGaugeVec};
use ownership::findings::Code;

static FINDINGS: LazyLock<IntGaugeVec> =
    LazyLock::new(|| metrics::gauges("findings", "Findings of the last audit.", &["finding"]));
static UNSEEN: LazyLock<IntGauge> = LazyLock::new(|| {
    metrics::gauge("audit_unseen", "Types and groups that the last audit could not read.")
});
static FINISHED: LazyLock<IntGauge> =
    LazyLock::new(|| metrics::gauge("audit_timestamp_seconds", "When the last audit finished."));

pub fn export(audit: &Audit) {
    let mut counts: BTreeMap<_, i64> = Code::of_audits().map(|code| (code, 0)).collect();
    for finding in audit.cases.iter().flat_map(|case| case.findings) {
        *counts.entry(finding.code()).or_default() += 1;
    }
    for (code, count) in &counts {
        FINDINGS.with_label_values(&[code.to_string()]).set(*count);
    }
    UNSEEN.set(audit.unseen.len() as i64);
    FINISHED.set(jiff::Timestamp::now().as_second());
    tracing::debug!(objects = audit.objects, findings = counts.values().sum::<i64>(), "audited");
}

/// An audit that fails has not seen everything either.
pub fn fail() {
    UNSEEN.set(UNSEEN.get().max(1));
}

/// Two replicas' counts would be summed, and a standby's go stale.
pub fn withdraw() {
    FINDINGS.reset();
}
