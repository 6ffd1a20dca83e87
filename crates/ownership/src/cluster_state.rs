//! What was seen of one cluster.

use std::sync::Arc;

use api_types::{Name, Target};

use crate::{
    builtin::Builtin,
    catalog::Catalog,
    details::Details,
    finalizers::is_foreign,
    graph::{Graph, Node},
    snapshot::Link,
};

pub struct ClusterState {
    pub catalog: Arc<Catalog>,
    /// A compact record of every object, and where those records are complete.
    pub graph: Graph,
    /// The few facts that take a whole object, for the objects in question.
    pub details: Details,
    /// The minor version of Kubernetes, if it is known.
    pub minor: Option<u32>,
}

impl ClusterState {
    pub fn new(catalog: Arc<Catalog>, graph: Graph) -> Self {
        Self { catalog, graph, details: Details::default(), minor: None }
    }

    /// Whether the namespace controller deletes pods before all else, as it does from 1.33 on.
    pub(crate) fn pods_go_first(&self) -> bool {
        self.minor.is_none_or(|minor| minor >= 33)
    }

    /// Whether the API server refuses to update an object whose Namespace is gone, as it does up to
    /// 1.36.
    pub(crate) fn updates_need_namespace(&self) -> bool {
        self.minor.is_none_or(|minor| minor <= 36)
    }

    /// Whether the API server deletes a Service's Endpoints itself, with no admission, as it does up
    /// to 1.36. The endpoints controller does it from then on.
    pub(crate) fn api_server_deletes_endpoints(&self) -> bool {
        self.minor.is_none_or(|minor| minor <= 36)
    }

    /// The object with this UID. Where several types serve it, under the one that the garbage
    /// collector uses.
    pub fn find(&self, uid: &str) -> Option<Node<'_>> {
        self.graph.original(&self.catalog, uid)
    }

    /// The object of this name. Its UID is empty if it was not seen.
    pub fn target(&self, builtin: Builtin, name: &Name) -> Target {
        let node = self.graph.named(builtin.resource(), name.namespace(), name.name());
        node.map_or_else(|| Target::unborn(builtin.resource(), name.clone()), Node::target)
    }

    /// Each object once, however many types serve it.
    pub fn objects(&self) -> impl Iterator<Item = Node<'_>> {
        self.graph.originals(&self.catalog)
    }

    /// The object's finalizers that are not Kubernetes' own. A Namespace can have some in its `spec`.
    pub fn foreign_finalizers<'a>(&'a self, node: Node<'a>) -> impl Iterator<Item = &'a str> {
        let namespace = Builtin::Namespace
            .is(node.resource())
            .then(|| self.details.namespaces.get(node.name()));
        let in_spec = namespace.flatten().into_iter().flat_map(|namespace| &namespace.finalizers);
        node.finalizers().iter().chain(in_spec).map(String::as_str).filter(|name| is_foreign(name))
    }

    /// Each of the object's references, with its owner.
    pub fn links(&self, node: Node<'_>) -> Vec<Link> {
        let link = |reference| self.graph.link(&self.catalog, node.namespace(), reference);
        node.references().map(link).collect()
    }
}
