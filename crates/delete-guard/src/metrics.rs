//! This controller's own metrics.

use std::sync::LazyLock;

use common::metrics::{IntGauge, gauge};

pub static PROTECTED: LazyLock<IntGauge> =
    LazyLock::new(|| gauge("protected_objects", "Objects that the label protects."));

pub static LIENS: LazyLock<IntGauge> = LazyLock::new(|| {
    gauge("liens", "Objects whose delete is refused, as it would take a protected one along.")
});
