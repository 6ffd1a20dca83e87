//! The benchmark's baselines. It is built as the controllers are, on the same client library, and
//! has no queue, cache, plan, live read or log. It parses nothing that it can skip.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use clap::Parser;
use futures::{Stream, TryStreamExt};
use http::{Method, Request, header};
use http_body_util::BodyExt;
use kube::{Client, client::Body};

const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

#[derive(Parser)]
enum Work {
    /// Page through the metadata of each collection on standard input, in pages like `check`'s
    Pages { concurrency: usize },
    /// Send a JSON Patch to each path on standard input
    Patch { concurrency: usize, patch: String },
    /// Print a line once the watch is open, and answer its first event with a patch or a delete
    React { watch: String, path: String, patch: Option<String> },
    /// Read one cache line for each object in a random order, as often as there are orders
    Walk { objects: usize, orders: usize },
}

fn main() -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        match Work::parse() {
            Work::Pages { concurrency } => {
                let client = Client::try_default().await?;
                let read = async |collection: String| page(&client, &collection).await;
                paths().try_for_each_concurrent(concurrency, read).await
            }
            Work::Patch { concurrency, patch } => {
                let client = Client::try_default().await?;
                let send = async |path: String| write(&client, &path, Some(&patch)).await;
                paths().try_for_each_concurrent(concurrency, send).await
            }
            Work::React { watch, path, patch } => {
                let client = Client::try_default().await?;
                let mut events = open(&client, Method::GET, &watch, METADATA, "").await?;
                // A running controller has a second connection open, too.
                whole(open(&client, Method::GET, &path, METADATA, "").await?).await?;
                println!("watching");
                events.frame().await.context("the watch ended")??;
                write(&client, &path, patch.as_deref()).await
            }
            Work::Walk { objects, orders } => {
                std::hint::black_box(walk(objects, orders));
                Ok(())
            }
        }
    })
}

/// Each line names the next, and all of them make one cycle.
fn walk(objects: usize, orders: usize) -> usize {
    let mut lines = Vec::from_iter((0..objects).map(|place| [place; 8]));
    (1..objects).rev().for_each(|place| lines.swap(place, fastrand::usize(..place)));
    (0..objects * orders).fold(0, |place, _| lines[place][0])
}

fn paths() -> impl Stream<Item = Result<String>> {
    futures::stream::iter(std::io::stdin().lines()).err_into()
}

async fn page(client: &Client, collection: &str) -> Result<()> {
    let mut token = String::new();
    loop {
        let url = format!("{collection}?limit=1000&continue={token}");
        let page = whole(open(client, Method::GET, &url, METADATA_LIST, "").await?).await?;
        // The list's own metadata comes first.
        let head = String::from_utf8_lossy(&page[..page.len().min(1024)]);
        match head.split_once(r#""continue":""#).and_then(|(_, rest)| rest.split_once('"')) {
            Some((next, _)) => next.clone_into(&mut token),
            None => return Ok(()),
        }
    }
}

async fn write(client: &Client, path: &str, patch: Option<&str>) -> Result<()> {
    let method = if patch.is_some() { Method::PATCH } else { Method::DELETE };
    whole(open(client, method, path, METADATA, patch.unwrap_or_default()).await?).await.map(drop)
}

async fn open(client: &Client, verb: Method, url: &str, accept: &str, body: &str) -> Result<Body> {
    let request = Request::builder().method(verb).uri(url).header(header::ACCEPT, accept);
    let request = request.header(header::CONTENT_TYPE, "application/json-patch+json");
    let response = client.send(request.body(body.as_bytes().to_vec().into())?).await?;
    ensure!(response.status().is_success(), "{url}: {}", response.status());
    Ok(response.into_body())
}

async fn whole(body: Body) -> Result<Bytes> {
    Ok(body.collect().await?.to_bytes())
}
