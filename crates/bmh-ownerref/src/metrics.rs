//! This controller's own metrics.

use std::sync::LazyLock;

use common::metrics::{self, IntGauge};

pub static GUARD_EFFECTIVE: LazyLock<IntGauge> = LazyLock::new(|| {
    metrics::gauge(
        "guard_effective",
        "1 while the admission policy stops the garbage collector from deleting hosts.",
    )
});
