//! The shared metrics, and constructors for a controller's own. None is labelled by object.

use std::sync::LazyLock;

pub use prometheus::{Histogram, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec};
use prometheus::{HistogramOpts, Opts, TextEncoder, core::Collector};

fn register<M: Collector + Clone + 'static>(metric: prometheus::Result<M>) -> M {
    let metric = metric.expect("a metric's name and labels are valid");
    prometheus::register(Box::new(metric.clone())).expect("a metric is registered once");
    metric
}

/// Registers `kinship_<name>`. Call it once, from a `LazyLock`; so too for the others.
pub fn gauge(name: &str, help: &str) -> IntGauge {
    register(IntGauge::new(format!("kinship_{name}"), help))
}

pub fn gauges(name: &str, help: &str, labels: &[&str]) -> IntGaugeVec {
    register(IntGaugeVec::new(Opts::new(format!("kinship_{name}"), help), labels))
}

pub fn counter(name: &str, help: &str) -> IntCounter {
    register(IntCounter::new(format!("kinship_{name}"), help))
}

pub fn counters(name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
    register(IntCounterVec::new(Opts::new(format!("kinship_{name}"), help), labels))
}

pub fn histogram(name: &str, help: &str, buckets: &[f64]) -> Histogram {
    let options = HistogramOpts::new(format!("kinship_{name}"), help).buckets(buckets.to_vec());
    register(Histogram::with_opts(options))
}

pub(crate) struct Shared {
    pub build: IntGaugeVec,
    pub leader: IntGauge,
    pub ready: IntGauge,
    pub sources_failing: IntGauge,
    pub fields_missing: IntGaugeVec,
    pub queue_depth: IntGauge,
    pub queue_oldest: IntGauge,
    pub keys_failing: IntGauge,
    pub reconciles: IntCounterVec,
    pub reconcile_duration: Histogram,
    pub writes: IntCounterVec,
    pub braked: IntCounter,
    pub notes: IntGaugeVec,
}

pub(crate) static SHARED: LazyLock<Shared> = LazyLock::new(|| Shared {
    build: gauges("build_info", "Always 1.", &["controller", "version"]),
    leader: gauge("leader", "1 while this process may write."),
    ready: gauge("ready", "1 once the first lists are in."),
    sources_failing: gauge("sources_failing", "Lists and watches that are failing now."),
    fields_missing: gauges(
        "fields_missing",
        "Fields that the controller uses and the CRD lacks.",
        &["resource"],
    ),
    queue_depth: gauge("queue_depth", "Keys that wait for a worker."),
    queue_oldest: gauge("queue_oldest_seconds", "Age of the oldest key that waits or runs."),
    keys_failing: gauge("keys_failing", "Keys whose last reconcile failed."),
    reconciles: counters("reconciles_total", "Reconciles.", &["outcome"]),
    reconcile_duration: histogram(
        "reconcile_duration_seconds",
        "Time to observe, plan and write for one key.",
        &[0.001, 0.01, 0.05, 0.25, 1.0, 5.0, 30.0],
    ),
    writes: counters("writes_total", "Planned writes.", &["verb", "reason", "outcome"]),
    braked: counter("deletes_braked_total", "Deletes put off by --max-deletes."),
    notes: gauges("notes", "What is kept, held or skipped now, by reason.", &["reason"]),
});

/// Every registered metric, in Prometheus' text format.
pub(crate) fn render() -> String {
    TextEncoder::new().encode_to_string(&prometheus::gather()).unwrap_or_default()
}
