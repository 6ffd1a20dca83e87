//! The paths under which this crate released what now lives in `ownership` and `inventory`.

/// The built-in types and names that the migrator reads.
pub mod api {
    pub use inventory::guards::{all_guards, guards};
    pub use ownership::{
        discovery::{DiscoveredGroup, DiscoveredResource, DiscoveredVersion, Discovery},
        finalizers::{FOREGROUND, ORPHAN, blocks, in_foreground_deletion},
        guard::LABEL as GUARD,
    };

    pub fn api_services() -> std::sync::Arc<common::Resource> {
        ownership::builtin::Builtin::ApiService.resource().clone()
    }
}

/// What a cluster serves, and what that means for a reference's `apiVersion` and `kind`.
pub mod catalog {
    use std::{ops::Deref, sync::Arc};

    use common::{Cluster, Error, OwnerRef, Result, api::Crd};
    use inventory::discovery;
    pub use inventory::discovery::{CRD_PAGE, discover};
    pub use ownership::catalog::{Type, Verdict, dead_group};
    use ownership::discovery::DiscoveredGroup;

    /// The model's catalog, with the methods that read one from a cluster.
    #[derive(Debug, Clone, Default)]
    pub struct Catalog(ownership::catalog::Catalog);

    impl Deref for Catalog {
        type Target = ownership::catalog::Catalog;

        fn deref(&self) -> &Self::Target {
            &self.0
        }
    }

    impl Catalog {
        pub async fn load(cluster: &Cluster) -> Result<Self> {
            discovery::load(cluster).await.map(Self)
        }

        pub async fn rediscover(&self, cluster: &Cluster) -> Result<Self> {
            discovery::reload(cluster, self).await.map(Self)
        }

        pub fn new(groups: Vec<DiscoveredGroup>, crds: &[Arc<Crd>]) -> Self {
            Self(ownership::catalog::Catalog::new(groups, crds))
        }

        pub fn types(&self) -> impl Iterator<Item = &Type> {
            self.0.types()
        }

        pub fn of_kind<'a>(&'a self, kind: &str) -> impl Iterator<Item = &'a Type> {
            self.0.of_kind(kind)
        }

        pub fn find(&self, group: &str, kind: &str) -> Option<&Type> {
            self.0.find(group, kind)
        }

        pub fn verdict(&self, reference: &OwnerRef) -> Verdict {
            self.0.verdict(reference)
        }

        pub fn judge(&self, api_version: &str, kind: &str) -> Verdict {
            self.0.judge(api_version, kind)
        }

        pub fn gaps(&self, matters: impl Fn(&str) -> bool) -> Vec<Error> {
            self.0.gaps(matters)
        }

        pub fn named(&self, text: &str) -> Option<&Type> {
            self.0.named(text)
        }
    }
}

/// Which types, objects and references are in scope.
pub mod filter {
    pub use inventory::filter::{Filter, FilterArgs, Glob};
}

/// What is wrong with a reference, what follows from it, and what to do about it.
pub mod findings {
    pub use ownership::findings::{Class, Finding, Level, cycle, of, of_link, stuck};
}

/// One object, its owner references, and what a live look-up found behind each.
pub mod snapshot {
    pub use inventory::Child;
    pub use ownership::snapshot::{Collecting, FieldManager, Link, Owner, Search, Seen, Snapshot};
}
