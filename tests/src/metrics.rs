//! Reads Prometheus's text format.

/// One scrape of `/metrics`.
#[derive(Clone, Debug)]
pub struct Metrics(pub String);

impl Metrics {
    /// The sum of the series of `name` that have these labels; `None` if there is none.
    pub fn get(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let value = |line: &str| {
            let (series, value) = line.rsplit_once(' ')?;
            let (found, pairs) = series.split_once('{').unwrap_or((series, ""));
            let pairs = format!(",{pairs}");
            let has =
                |(label, value): &(&str, &str)| pairs.contains(&format!(",{label}={value:?}"));
            (found == name && labels.iter().all(has)).then(|| value.parse::<f64>().ok())?
        };
        self.0.lines().filter_map(value).reduce(|sum, value| sum + value)
    }
}
