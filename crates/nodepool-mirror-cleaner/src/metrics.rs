//! This controller's own metrics.

use std::sync::LazyLock;

use common::metrics::{self, IntGauge, IntGaugeVec};

use crate::snapshot::Reach;

static GUESTS: LazyLock<IntGaugeVec> =
    LazyLock::new(|| metrics::gauges("guests", "Guest clusters, by connection.", &["state"]));

/// One guest's share of the metric.
pub struct Counted(IntGauge);

impl Counted {
    pub fn new(reach: &Reach) -> Self {
        let gauge = GUESTS.with_label_values(&[match reach {
            Reach::Connecting => "connecting",
            Reach::Connected => "connected",
            Reach::NoKubeconfig(_) | Reach::Failing(_) => "unavailable",
        }]);
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}
