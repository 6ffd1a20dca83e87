//! Reads what a cluster serves.

use std::{collections::HashMap, sync::Arc, time::Duration};

use api_client::Cluster;
use api_types::{Crd, CrdSpec, CrdStatus, Meta, Name, Query, Result};
use ownership::{
    catalog::{Catalog, Type},
    discovery::{DiscoveredGroup, Discovery},
};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::{sync::Notify, time::timeout};

/// CRDs carry their schemas, which can run to a megabyte each.
pub const CRD_PAGE: u32 = 10;

/// Says when a controller should read discovery again.
#[derive(Default)]
pub struct Refreshes(usize);

impl Refreshes {
    /// Discovery lags behind a CRD's change, so it is read again after each of these pauses, in
    /// seconds. The last one repeats, for what no watch announces.
    const PAUSES: [u64; 5] = [1, 2, 5, 20, 300];

    /// Waits for a change, or for the next pause to end.
    pub async fn next(&mut self, changed: &Notify) {
        let pause = Duration::from_secs(Self::PAUSES[self.0.min(Self::PAUSES.len() - 1)]);
        self.0 = if timeout(pause, changed.notified()).await.is_ok() { 0 } else { self.0 + 1 };
    }

    /// Keeps the next pause short, as after a failure.
    pub fn hasten(&mut self) {
        self.0 = self.0.min(2);
    }
}

/// Reads discovery and the CRDs.
pub async fn load(cluster: &Cluster) -> Result<Catalog> {
    let (groups, crds) = tokio::join!(discover(cluster), list_crds(cluster));
    Ok(match crds {
        Ok((crds, conversions)) => {
            Catalog::new(groups?, &crds).with_conversions(conversions).with_listed_crds(crds)
        }
        Err(error) => Catalog::new(groups?, &[]).without_crds(Some(error)),
    })
}

/// Reads discovery again, and the CRDs only if the types have changed.
pub async fn reload(cluster: &Cluster, catalog: &Catalog) -> Result<Catalog> {
    match catalog.rediscovered(discover(cluster).await?) {
        Some(catalog) => Ok(catalog),
        None => load(cluster).await,
    }
}

pub async fn discover(cluster: &Cluster) -> Result<Vec<DiscoveredGroup>> {
    let (core, named) = documents::<Discovery>(cluster).await?;
    Ok(core.items.into_iter().chain(named.items).collect())
}

async fn documents<T: DeserializeOwned>(cluster: &Cluster) -> Result<(T, T)> {
    let read = |path| cluster.document(path, Discovery::ACCEPT);
    tokio::try_join!(read("/api"), read("/apis"))
}

/// The types in one of kubectl's categories, such as `all`.
pub async fn category<'a>(
    cluster: &Cluster,
    catalog: &'a Catalog,
    name: &str,
) -> Result<Vec<&'a Type>> {
    use serde_json::Value;
    fn list<'a>(value: &'a Value, field: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
        value[field].as_array().into_iter().flatten()
    }
    let (core, named) = documents::<Value>(cluster).await?;
    let is_member = |ty: &&Type| {
        let resource = ty.current();
        let groups = list(&core, "items").chain(list(&named, "items"));
        let groups =
            groups.filter(|it| it["metadata"]["name"].as_str().unwrap_or("") == resource.group);
        let entries =
            groups.flat_map(|it| list(it, "versions")).flat_map(|it| list(it, "resources"));
        let entries = entries.filter(|entry| entry["resource"] == *resource.plural);
        entries.flat_map(|entry| list(entry, "categories")).any(|category| category == name)
    };
    Ok(catalog.types().filter(is_member).collect())
}

/// Also gives the Service of each conversion webhook, by the name of its CRD.
async fn list_crds(cluster: &Cluster) -> Result<(Vec<Arc<Crd>>, HashMap<String, Name>)> {
    let query = Query { page_size: CRD_PAGE, ..Query::all(&Crd::resource(), "") };
    let (mut pages, mut crds, mut conversions) =
        (cluster.pages(&query).filling(), Vec::new(), HashMap::new());
    while let Some(page) = pages.next().await? {
        for item in page.items {
            let (crd, conversion) = item.parse::<WholeCrd>()?.split();
            conversions.extend(conversion.map(|service| (crd.metadata.name.clone(), service)));
            crds.push(crd);
        }
    }
    Ok((crds, conversions))
}

#[derive(Deserialize)]
pub(crate) struct WholeCrd {
    metadata: Meta,
    spec: Spec,
    status: Option<CrdStatus>,
}

/// Not flattened around a `CrdSpec`, which would hold every schema in memory.
#[derive(Deserialize)]
struct Spec {
    group: String,
    names: api_types::CrdNames,
    versions: Vec<api_types::CrdVersion>,
    #[serde(default)]
    conversion: serde_json::Value,
}

impl WholeCrd {
    /// The CRD, and the Service of its conversion webhook.
    pub(crate) fn split(self) -> (Arc<Crd>, Option<Name>) {
        let Self { metadata, spec: Spec { group, names, versions, conversion }, status } = self;
        let service = &conversion["webhook"]["clientConfig"]["service"];
        let service = service["namespace"].as_str().zip(service["name"].as_str());
        let crd = Crd { metadata, spec: CrdSpec { group, names, versions }, status };
        (Arc::new(crd), service.map(|(namespace, name)| Name::new(namespace, name)))
    }
}
