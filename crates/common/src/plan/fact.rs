//! What a step rests on. Facts are read live just before the step is sent (safety rule 2).

use std::{fmt, sync::Arc};

use api_client::Item;
use api_types::{Name, Query, Result, Target};
use serde::de::DeserializeOwned;

#[derive(Debug, Clone)]
pub struct Fact {
    /// Another cluster than our own.
    pub cluster: Option<Name>,
    pub query: Query,
    pub expect: Expect,
}

#[derive(Debug, Clone)]
pub enum Expect {
    /// The query finds nothing.
    Nothing,
    /// It finds this UID.
    Uid(String),
    /// It finds nothing, or a namesake.
    NotUid(String),
    /// It finds this UID at this resourceVersion.
    Version {
        uid: String,
        resource_version: String,
    },
    Test(Test),
}

type Predicate = dyn Fn(&[Item]) -> Result<bool> + Send + Sync;

/// A controller's own condition on what a query finds.
#[derive(Clone)]
pub struct Test {
    claim: String,
    holds: Arc<Predicate>,
    /// Whether it holds of a list if it holds of each page.
    by_page: bool,
}

impl fmt::Debug for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.claim)
    }
}

impl Fact {
    /// Nothing matches the query.
    pub fn absent(query: Query) -> Self {
        Self { cluster: None, query: query.metadata(), expect: Expect::Nothing }
    }

    /// The object is there, with this UID.
    pub fn present(query: Query, uid: &str) -> Self {
        Self { expect: Expect::Uid(uid.into()), ..Self::absent(query) }
    }

    /// The object with this UID is gone, though another may have its name.
    pub fn gone(query: Query, uid: &str) -> Self {
        Self { expect: Expect::NotUid(uid.into()), ..Self::absent(query) }
    }

    /// The object is exactly as the plan saw it, or as the plan's earlier steps left it.
    pub fn unchanged(target: &Target) -> Self {
        let Target { cluster, uid, resource_version, .. } = target.clone();
        let expect = Expect::Version { uid, resource_version };
        Self { cluster, expect, ..Self::absent(target.query()) }
    }

    /// `holds` accepts what the query finds. An object that will not parse fails the step.
    /// `claim` finishes a sentence about the query, such as "is not paused".
    pub fn test<T: DeserializeOwned>(
        query: Query,
        claim: impl Into<String>,
        holds: impl Fn(&[T]) -> bool + Send + Sync + 'static,
    ) -> Self {
        let holds = move |items: &[Item]| {
            Ok(holds(&items.iter().map(Item::parse).collect::<Result<Vec<T>>>()?))
        };
        let test = Test { claim: claim.into(), holds: Arc::new(holds), by_page: false };
        Self { cluster: None, query, expect: Expect::Test(test) }
    }

    /// `matches` accepts nothing that the query finds. The list is judged a page at a time, so it
    /// may be of any size.
    pub fn none(
        query: Query,
        claim: impl Into<String>,
        matches: impl Fn(&Item) -> Result<bool> + Send + Sync + 'static,
    ) -> Self {
        let holds = move |items: &[Item]| {
            items.iter().try_fold(true, |none, item| Ok(none && !matches(item)?))
        };
        let test = Test { claim: claim.into(), holds: Arc::new(holds), by_page: true };
        Self { cluster: None, query, expect: Expect::Test(test) }
    }

    /// Whether it may be a long list. One object's answer must be as fresh as any other.
    pub(crate) fn is_by_page(&self) -> bool {
        self.query.name.is_none() && matches!(&self.expect, Expect::Test(test) if test.by_page)
    }

    #[must_use]
    pub fn in_cluster(self, cluster: &Name) -> Self {
        Self { cluster: Some(cluster.clone()), ..self }
    }

    /// Judges the answer to the query.
    pub fn holds(&self, found: &[Item]) -> Result<bool> {
        let has = |uid: &str, version: Option<&str>| {
            found.iter().try_fold(false, |has, item| {
                let meta = item.outline()?;
                Ok(has || meta.uid == uid && version.is_none_or(|v| v == meta.resource_version))
            })
        };
        match &self.expect {
            Expect::Nothing => Ok(found.is_empty()),
            Expect::Uid(uid) => has(uid, None),
            Expect::NotUid(uid) => has(uid, None).map(|has| !has),
            Expect::Version { uid, resource_version } => has(uid, Some(resource_version)),
            Expect::Test(test) => (test.holds)(found),
        }
    }
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.query)?;
        if !self.query.labels.is_empty() {
            write!(f, " with {}", self.query.labels)?;
        }
        match &self.expect {
            Expect::Nothing => write!(f, " is absent"),
            Expect::Uid(uid) => write!(f, " is there with UID {uid}"),
            Expect::NotUid(uid) => write!(f, " with UID {uid} is gone"),
            Expect::Version { .. } => write!(f, " is unchanged"),
            Expect::Test(test) => write!(f, " {}", test.claim),
        }
    }
}
