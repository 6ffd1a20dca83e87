//! Turns a step into its request, with the preconditions of safety rule 3.

use std::{
    collections::VecDeque,
    hash::{BuildHasher, RandomState},
    time::{Duration, Instant},
};

use api_client::{Cluster, METADATA};
use api_types::{Category, Error, Propagation, Target, orphans_by_default};
use http::Method;
use kube::api::{DeleteParams, Preconditions, PropagationPolicy};
use parking_lot::Mutex;
use serde_json::json;

use super::Stop;
use crate::{Action, Fact};

/// A step that is ready to go.
pub enum Prepared<'a, E> {
    Request(Write),
    Effect(&'a E),
}

pub struct Write {
    method: Method,
    url: String,
    body: String,
}

pub async fn prepare<'a, E>(
    cluster: &Cluster,
    target: &Target,
    action: &'a Action<E>,
    dry_run: bool,
) -> Result<Prepared<'a, E>, Stop> {
    let Target { resource, name, uid, resource_version, .. } = target;
    let path = resource.object_path(name.namespace(), name.name());
    let is_by_uid_alone = matches!(action, Action::DeleteWith { strips_last_finalizer: true, .. });
    let options = |policy: Option<Propagation>| {
        let preconditions = Preconditions {
            uid: Some(uid.clone()),
            resource_version: (!is_by_uid_alone).then(|| resource_version.clone()),
        };
        let options = DeleteParams {
            preconditions: Some(preconditions),
            propagation_policy: policy.map(|policy| match policy {
                Propagation::Orphan => PropagationPolicy::Orphan,
                Propagation::Foreground => PropagationPolicy::Foreground,
                Propagation::Background => PropagationPolicy::Background,
            }),
            // A delete that has a body takes no options from its URL.
            dry_run,
            ..DeleteParams::default()
        };
        json!(options).to_string()
    };
    let (method, url, body) = match action {
        Action::Effect(effect) => return Ok(Prepared::Effect(effect)),
        Action::Create(object) => {
            (Method::POST, resource.path(name.namespace()), object.to_string())
        }
        // An empty precondition would be none at all.
        _ if uid.is_empty() || resource_version.is_empty() => {
            return Err(Error::new("Unpinned", "the step names no UID or resourceVersion").into());
        }
        Action::Patch(patch) => (Method::PATCH, path, patch.pinned(uid, resource_version)),
        Action::Status(patch) => {
            (Method::PATCH, path + "/status", patch.pinned(uid, resource_version))
        }
        Action::Delete { foreground } => {
            (Method::DELETE, path, options(policy(cluster, target, *foreground).await?))
        }
        Action::DeleteWith { policy, .. } => (Method::DELETE, path, options(Some(*policy))),
    };
    let url = if dry_run { url + "?dryRun=All" } else { url };
    Ok(Prepared::Request(Write { method, url, body }))
}

/// A delete's policy replaces the finalizers `orphan` and `foregroundDeletion`, so `Background` would
/// delete dependents that the object asks to keep. With no policy they stand, but a Job would orphan
/// its pods, so such an object is read. The delete names the resourceVersion, so that cannot grow old.
async fn policy(
    cluster: &Cluster,
    target: &Target,
    foreground: bool,
) -> Result<Option<Propagation>, Stop> {
    if foreground || !orphans_by_default(&target.resource) {
        return Ok(foreground.then_some(Propagation::Foreground));
    }
    for item in &*cluster.read(&target.query().metadata()).await? {
        let meta = item.outline()?;
        if meta.uid == target.uid {
            return Ok(Some(Propagation::of(&meta.finalizers)));
        }
    }
    Err(Stop::Stale(format!("{target} has changed or gone")))
}

impl Write {
    /// Returns the object as the write left it, unless that was a delete.
    pub async fn send(self, cluster: &Cluster, target: &Target) -> Result<Option<Target>, Stop> {
        let Self { method, url, body } = self;
        let is_delete = method == Method::DELETE;
        match cluster.write(method, &url, METADATA, body).await {
            Ok(_) if is_delete => Ok(None),
            Ok(reply) => {
                let written = Target::new(&target.resource, &reply.outline()?);
                Ok(Some(Target { cluster: target.cluster.clone(), ..written }))
            }
            Err(error) => Err(explain(cluster, target, error).await),
        }
    }
}

async fn explain(cluster: &Cluster, target: &Target, mut error: Error) -> Stop {
    if matches!(error.kind(), Some(Category::Conflict | Category::NotFound)) {
        return Stop::Stale(format!("{target} has changed or gone"));
    }
    // A patch that no longer fits its object is refused with the same status as an invalid one.
    if error.code == Some(422) && !target.uid.is_empty() {
        let fact = Fact::unchanged(target);
        if cluster.read(&fact.query).await.and_then(|found| fact.holds(&found)) == Ok(false) {
            return Stop::Stale(format!("{target} has changed or gone"));
        }
    }
    if let Some(code) = error.code.filter(|_| target.resource.is_secret()) {
        error.message = format!(
            "the API server answered {code}; its words are withheld, as they can quote the Secret"
        );
    }
    Stop::Failed(error)
}

/// The revisions that our latest writes replaced. A plan made from a cache that still shows one
/// is certain to conflict, so it is not sent.
#[derive(Default)]
pub struct Spent {
    hasher: RandomState,
    revisions: Mutex<VecDeque<(u64, Instant)>>,
}

impl Spent {
    const REMEMBERED: usize = 1024;
    /// A restore of etcd brings old revisions back, and may go unnoticed.
    const LIFE: Duration = Duration::from_secs(60);

    pub fn contains(&self, target: &Target, rollbacks: u64) -> bool {
        let wanted = self.hasher.hash_one((target, rollbacks));
        let is_it =
            |(revision, at): &(u64, Instant)| *revision == wanted && at.elapsed() < Self::LIFE;
        !target.uid.is_empty() && self.revisions.lock().iter().any(is_it)
    }

    pub fn insert(&self, target: &Target, rollbacks: u64) {
        let mut revisions = self.revisions.lock();
        revisions.truncate(Self::REMEMBERED - 1);
        revisions.push_front((self.hasher.hash_one((target, rollbacks)), Instant::now()));
    }
}
