//! An HTTPS server on loopback that answers with a function.

use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use http::{Request, Response, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::proxy::server::acceptor;
use crate::{Identity, runtime};

type Handler = dyn Fn(&Request<String>) -> (u16, Value) + Send + Sync;

/// A running server. It stops listening when it is dropped.
pub struct Mock {
    pub port: u16,
    listener: JoinHandle<()>,
}

impl Mock {
    /// `handler` gives each request's status and JSON body. It may block.
    pub fn start(
        identity: &Identity,
        handler: impl Fn(&Request<String>) -> (u16, Value) + Send + Sync + 'static,
    ) -> Self {
        let listener = runtime().block_on(TcpListener::bind("127.0.0.1:0")).expect("a free port");
        let port = listener.local_addr().expect("a listener has an address").port();
        let (tls, handler) = (acceptor(identity).expect("a sound identity"), Arc::new(handler));
        let accept = async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (handshake, handler) = (tls.accept(stream), handler.clone());
                tokio::spawn(async move {
                    let service = service_fn(|request| answer(handler.clone(), request));
                    anyhow::Ok(
                        http1::Builder::new()
                            .serve_connection(TokioIo::new(handshake.await?), service)
                            .await?,
                    )
                });
            }
        };
        Self { port, listener: runtime().spawn(accept) }
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }
}

async fn answer(
    handler: Arc<Handler>,
    request: Request<Incoming>,
) -> Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let body = String::from_utf8(body.collect().await?.to_bytes().into())?;
    let (code, body) = spawn_blocking(move || handler(&Request::from_parts(head, body))).await?;
    let response =
        Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    Ok(response.body(format!("{body}\n").into())?)
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.listener.abort();
    }
}
