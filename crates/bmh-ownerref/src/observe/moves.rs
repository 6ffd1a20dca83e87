//! Reads what a move of one namespace depends on, as far as our rights go. The chart's own reach
//! only the Clusters, the machines and the hosts.

use std::{collections::BTreeMap, sync::Arc};

use api_types::{Meta, Name, OwnerRef, Pairs, Query};
use ownership::{
    builtin::Builtin,
    catalog::{Catalog, Type},
    clusterctl::{GROUP, METAL3, Object, Spec, Treatment, is_host},
    snapshot::Seen,
};
use reader::{
    Source,
    filter::Filter,
    moves::{self, Site, placeholder, treatment},
};

use crate::api::{Consumer, Host};

/// The objects, and whether they are exact. `host_crd` has the labels of the hosts' CRD.
pub async fn read(
    source: &Source,
    catalog: &Catalog,
    namespace: &str,
    consumers: &[Arc<Consumer>],
    host_crd: &Pairs,
) -> (Vec<Object>, bool) {
    let (hosts, clusters) = (Host::kind(), catalog.find(GROUP, "Cluster"));
    let knows_crds = clusters.is_some_and(|ty| ty.crd.is_some());
    let types: Vec<_> = if knows_crds {
        moves::types(catalog, &Filter::default())
    } else {
        let machines = consumers.iter().filter_map(|it| catalog.find(&it.group, &it.kind));
        let hosts = catalog.find(&hosts.group, &hosts.kind);
        let hosts = hosts.map(|ty| (ty, Treatment::of_type(ty.current(), Some(host_crd))));
        let clusters = clusters.map(|ty| (ty, Treatment::Root));
        machines.map(|ty| (ty, Treatment::Seen)).chain(hosts).chain(clusters).collect()
    };
    let mut site = Site::read(source, catalog, namespace, types).await;
    let is_cluster_apis = |ty: &Type| {
        ty.current().group.ends_with(GROUP)
            && (!knows_crds || treatment(ty) != Some(Treatment::Unseen))
    };
    site.assume_owners(catalog, is_cluster_apis);
    let is_exact = knows_crds && site.unseen.is_empty();
    if !site.has_all(Builtin::Secret.resource()) {
        site.objects.extend(credentials(&site.objects, namespace));
    }
    if let Some(ty) = catalog.find(METAL3, "HardwareData").filter(|it| !site.has_all(it.current()))
    {
        site.objects.extend(hardware_data(source, ty, &site.objects).await);
    }
    (site.objects, is_exact)
}

/// The bare-metal operator makes one for each host that it has inspected.
async fn hardware_data(source: &Source, ty: &Type, objects: &[Object]) -> Vec<Object> {
    let resource = ty.current();
    let crd = Query::one(Builtin::Crd.resource(), "", &resource.to_string());
    let Ok(Some(crd)) =
        source.one(&crd.metadata()).await.and_then(|it| it.map(|it| it.meta()).transpose())
    else {
        return Vec::new();
    };
    let data = |host: &Seen| {
        let owner_references = [OwnerRef::to(&host.resource, &host.meta)].into();
        let meta = Meta { owner_references, ..placeholder(resource, &host.meta.key()) };
        let treatment = Treatment::of_type(resource, Some(&crd.labels));
        Object::new(Seen { resource: resource.clone(), meta }, Spec::default(), treatment)
    };
    objects.iter().map(|it| &it.seen).filter(|it| is_host(&it.resource)).map(data).collect()
}

/// The bare-metal operator makes every host that uses a Secret an owner of it.
fn credentials(objects: &[Object], namespace: &str) -> Vec<Object> {
    let mut users = BTreeMap::<_, Vec<_>>::new();
    for Object { seen, spec, .. } in objects.iter().filter(|it| !it.spec.credentials.is_empty()) {
        users.entry(&spec.credentials).or_default().push(OwnerRef::to(&seen.resource, &seen.meta));
    }
    let secret = |(name, owners): (&String, Vec<_>)| {
        let meta = placeholder(Builtin::Secret.resource(), &Name::new(namespace, name));
        let meta = Meta { owner_references: owners.into(), ..meta };
        Object::new(
            Seen { resource: Builtin::Secret.resource().clone(), meta },
            Spec::default(),
            Treatment::Seen,
        )
    };
    users.into_iter().map(secret).collect()
}
