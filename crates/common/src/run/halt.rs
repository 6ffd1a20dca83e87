//! Stops a controller's Deployment, which would otherwise put back what `uninstall` takes off.

use std::time::Duration;

use api_client::{Cluster, Item, JSON};
use api_types::{Category, Error, Name, Query, Resource, Result};
use http::Method;
use serde_json::{Value, json};

use crate::Patch;

/// Several times a pod's grace period.
const PATIENCE: Duration = Duration::from_secs(180);

/// Scales the Deployment to zero and waits for its pods to end. One that is gone is stopped.
pub async fn halt(cluster: &Cluster, deployment: &Name) -> Result<()> {
    let deployments = Resource::namespaced("apps/v1", "Deployment", "deployments");
    let url = deployments.object_path(deployment.namespace(), deployment.name()) + "/scale";
    let body = json!(Patch::new().set("/spec/replicas", 0)).to_string();
    let scale: Value = match cluster.write(Method::PATCH, &url, JSON, body).await {
        Err(error) if error.is(Category::NotFound) => return Ok(()),
        reply => reply.map_err(|error| error.context(format!("stopping {deployment}")))?.parse()?,
    };
    tracing::info!("scaled the Deployment {deployment} to 0; waiting for its pods to end");
    let pods = Query::all(&Resource::namespaced("v1", "Pod", "pods"), deployment.namespace())
        .labels(scale["status"]["selector"].as_str().unwrap_or_default());
    // An evicted pod stays around, and runs nothing.
    let has_ended = |pod: &Item| {
        pod.parse::<Value>().is_ok_and(|pod| {
            matches!(pod["status"]["phase"].as_str(), Some("Failed" | "Succeeded"))
        })
    };
    let ended = async {
        while !cluster.read(&pods).await?.iter().all(has_ended) {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        Ok(())
    };
    let late = |_| {
        Err(Error::new(Category::Timeout, format!("the pods of {deployment} are still running")))
    };
    tokio::time::timeout(PATIENCE, ended).await.unwrap_or_else(late)
}
