//! Turns a step into its request, with the preconditions of safety rule 3.

use std::{
    collections::VecDeque,
    hash::{BuildHasher, RandomState},
    time::{Duration, Instant},
};

use http::Method;
use ownership::collector::{Propagation, orphans_by_default};
use parking_lot::Mutex;
use serde_json::json;

use super::Stop;
use crate::{
    Action, Cluster, Error, Fact, Target,
    read::{Item, METADATA, Request},
};

/// A delete's policy replaces the finalizers `orphan` and `foregroundDeletion`, so `Background` would
/// delete dependents that the object asks to keep. With no policy they stand, but a Job would orphan
/// its pods, so such an object is read. The delete names the resourceVersion, so that cannot grow old.
pub async fn policy<E>(
    cluster: &Cluster,
    target: &Target,
    action: &Action<E>,
) -> Result<Option<Propagation>, Stop> {
    match action {
        Action::Delete { foreground: true } => Ok(Some(Propagation::Foreground)),
        Action::Delete { foreground: false } if orphans_by_default(&target.resource) => {
            for item in &*cluster.read(&target.query().metadata()).await? {
                let meta = item.outline()?;
                if meta.uid == target.uid {
                    return Ok(Some(Propagation::of(&meta.finalizers)));
                }
            }
            Err(Stop::Stale(format!("{target} has changed or gone")))
        }
        _ => Ok(None),
    }
}

/// `policy` counts only for a delete.
pub async fn send<E>(
    cluster: &Cluster,
    target: &Target,
    action: &Action<E>,
    policy: Option<Propagation>,
) -> Result<Option<Target>, Stop> {
    let Target { resource, name, uid, resource_version, .. } = target;
    let path = resource.object_path(name.namespace(), name.name());
    let (method, url, body) = match action {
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
        Action::Delete { .. } => {
            let preconditions = json!({"uid": uid, "resourceVersion": resource_version});
            let options = json!({"preconditions": preconditions, "propagationPolicy": policy});
            (Method::DELETE, path, options.to_string())
        }
        Action::Effect(_) => return Ok(None),
    };
    let is_delete = method == Method::DELETE;
    let request = Request { method, url: &url, accept: METADATA, body: body.into() };
    match cluster.call(request).await {
        Ok(_) if is_delete => Ok(None),
        Ok(reply) => {
            let written = Target::new(resource, &Item::Json(reply).outline()?);
            Ok(Some(Target { cluster: target.cluster.clone(), ..written }))
        }
        Err(error) => Err(explain(cluster, target, error).await),
    }
}

async fn explain(cluster: &Cluster, target: &Target, mut error: Error) -> Stop {
    if matches!(error.category, "Conflict" | "NotFound") {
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
    /// Not for ever: restoring etcd from a backup brings old revisions back.
    const LIFE: Duration = Duration::from_secs(60);

    pub fn contains(&self, target: &Target) -> bool {
        let wanted = self.hasher.hash_one(target);
        let is_it =
            |(revision, at): &(u64, Instant)| *revision == wanted && at.elapsed() < Self::LIFE;
        !target.uid.is_empty() && self.revisions.lock().iter().any(is_it)
    }

    pub fn insert(&self, target: &Target) {
        let mut revisions = self.revisions.lock();
        revisions.truncate(Self::REMEMBERED - 1);
        revisions.push_front((self.hasher.hash_one(target), Instant::now()));
    }
}
