//! `/healthz`, `/readyz` and `/metrics`.

use std::{net::SocketAddr, sync::Arc};

use api_client::{Sources, Task};
use api_types::{Error, Result, text::printable};
use axum::{
    Router,
    http::{StatusCode, header},
    routing::get,
};
use tokio::net::TcpListener;

use crate::metrics;

/// `refresh` sets the gauges that are only worked out when somebody asks.
pub async fn start(
    address: SocketAddr,
    sources: Sources,
    refresh: impl Fn() + Send + Sync + 'static,
) -> Result<Task> {
    let failed = |error| Error::new("CannotListen", format!("cannot listen on {address}: {error}"));
    let listener = TcpListener::bind(address).await.map_err(failed)?;
    tracing::info!(address = %listener.local_addr().map_err(failed)?, "listening");

    let refresh = Arc::new(refresh);
    let ready = async move || match &sources.missing()[..] {
        [] => (StatusCode::OK, "ok\n".to_string()),
        missing => {
            let lines = missing.iter().map(|why| format!("{}\n", printable(why)));
            (StatusCode::SERVICE_UNAVAILABLE, lines.collect())
        }
    };
    let scrape = move || {
        refresh();
        std::future::ready(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], metrics::render()))
    };
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape));
    Ok(Task::spawn(async move {
        if let Err(error) = axum::serve(listener, routes).await {
            tracing::error!("the health and metrics server has stopped: {error}");
        }
    }))
}
