//! YAML manifests as JSON values.

use anyhow::Result;
use serde_json::Value;

/// Every document in `text` that is not empty.
pub fn documents(text: &str) -> Result<Vec<Value>> {
    // Upstream's largest CRDs are past the parser's default limits.
    let options = serde_saphyr::options! { budget: None, strict_booleans: true };
    Ok(serde_saphyr::from_multiple_with_options(text, options)?)
}
