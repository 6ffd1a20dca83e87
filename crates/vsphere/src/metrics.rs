//! Registered with the first call, so that a standby, which makes none, does not report an outage.

use std::sync::LazyLock;

use prometheus::{IntCounterVec, IntGauge, register_int_counter_vec, register_int_gauge};

use crate::Result;

static UP: LazyLock<IntGauge> = LazyLock::new(|| {
    register_int_gauge!(
        "kinship_vcenter_up",
        "Whether the last call reached vCenter, with a session that it accepted"
    )
    .expect("registered once")
});

static CALLS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    register_int_counter_vec!(
        "kinship_vcenter_calls_total",
        "Calls to vCenter, by outcome: ok, fault or outage",
        &["call", "outcome"]
    )
    .expect("registered once")
});

pub(crate) static LACKING: LazyLock<IntGauge> = LazyLock::new(|| {
    register_int_gauge!(
        "kinship_vcenter_privileges_missing",
        "Privileges that vCenter was last seen to deny on objects that we work with"
    )
    .expect("registered once")
});

pub(crate) fn record<T>(call: &str, result: &Result<T>) {
    let outcome = match result {
        Ok(_) => "ok",
        Err(error) if error.is_outage() => "outage",
        Err(_) => "fault",
    };
    CALLS.with_label_values(&[call, outcome]).inc();
    UP.set((outcome != "outage").into());
}
