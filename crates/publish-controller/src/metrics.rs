//! This controller's own metrics.

use std::sync::LazyLock;

use common::metrics::{self, Histogram, IntCounterVec, IntGauge, IntGaugeVec};

use crate::api::Phase;

pub struct Metrics {
    requests: IntGaugeVec,
    finished: IntCounterVec,
    pub uploads: IntCounterVec,
    pub upload_duration: Histogram,
    pub slots_taken: IntGauge,
    pub finalizer_held: IntGauge,
    pub oldest: IntGaugeVec,
}

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    requests: metrics::gauges("publish_requests", "Requests in scope.", &["kind", "phase"]),
    finished: metrics::counters(
        "publish_finished_total",
        "Requests that the leader saw end.",
        &["kind", "outcome"],
    ),
    uploads: metrics::counters(
        "publish_uploads_total",
        "Uploads that ended.",
        &["type", "outcome"],
    ),
    upload_duration: metrics::histogram(
        "publish_upload_duration_seconds",
        "Time from the call to the end of an upload that succeeded.",
        &[1.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0, 7200.0, 14400.0],
    ),
    slots_taken: metrics::gauge("publish_uploads_running", "Upload slots that are taken."),
    finalizer_held: metrics::gauge(
        "publish_finalizer_held_seconds",
        "The longest that our finalizer has held a request that is being deleted now.",
    ),
    oldest: metrics::gauges(
        "publish_oldest_seconds",
        "The longest wait of an unfinished request.",
        &["phase"],
    ),
});

impl Metrics {
    /// Makes a kind's series appear at zero.
    pub fn declare(&self, kind: &str) {
        for phase in Phase::ALL {
            self.requests.with_label_values(&[kind, phase.name()]);
        }
    }

    /// Counts a change of phase. `None` is absent or out of scope.
    pub fn moved(&self, kind: &str, from: Option<Phase>, to: Option<Phase>, is_leader: bool) {
        for (phase, by) in [(from, -1), (to, 1)] {
            if let Some(phase) = phase {
                self.requests.with_label_values(&[kind, phase.name()]).add(by);
            }
        }
        let outcome = match (from, to) {
            _ if from == to || from.is_none() || !is_leader => return,
            (Some(Phase::Torn), Some(Phase::Complete)) => "mended",
            (_, Some(Phase::Complete)) => "published",
            (_, Some(Phase::Failed)) => "failed",
            _ => return,
        };
        self.finished.with_label_values(&[kind, outcome]).inc();
    }
}
