//! The write path for deletes that a person has asked for, one by one.

use std::convert::Infallible;

use api_client::Cluster;
use api_types::{Category, Error, FOREGROUND, Name, ORPHAN, Propagation, Result, Target};

use super::{Access, Events, Stop, WritePermit, Writer};
use crate::{
    Action, Step,
    args::{DryRun, WriteArgs},
};

/// Sends deletes with no limit on their number or their rate.
pub struct Deleter(Writer);

impl Deleter {
    pub fn new(cluster: &Cluster, program: &'static str, dry_run: DryRun) -> Self {
        let args =
            WriteArgs { dry_run, concurrency: 1, qps: 0.0, burst: 0, max_deletes: usize::MAX };
        let events = Events::start(cluster, program, program);
        Self(Writer::new(cluster, WritePermit::unelected(), events, &args))
    }

    /// Fails with [`Category::Conflict`] if the object has changed or gone.
    pub async fn delete(
        &self,
        target: &Target,
        finalizers: &[String],
        policy: Propagation,
    ) -> Result<()> {
        let strips_last_finalizer = policy == Propagation::Background
            && !finalizers.is_empty()
            && finalizers.iter().all(|it| [ORPHAN, FOREGROUND].contains(&&**it));
        let action = Action::DeleteWith { policy, strips_last_finalizer };
        let mut steps = [Step::new(target, action, "Requested", "deleted")];
        match self.0.carry_out(&mut steps, self).await.1 {
            None => Ok(()),
            Some(Stop::Failed(error)) => Err(error),
            Some(Stop::Stale(why)) => Err(Error::new(Category::Conflict, why)),
            Some(Stop::Braked(_)) => Err(Error::new(Category::Throttled, "too many deletes")),
        }
    }
}

impl Access<Infallible> for Deleter {
    fn cluster(&self, name: &Name) -> Result<Cluster> {
        Err(Error::new("NoSuchCluster", format!("there is no connection to the cluster {name}")))
    }

    fn tenant(&self) -> &str {
        ""
    }

    fn tenants(&self) -> usize {
        1
    }

    async fn perform(&self, effect: &Infallible) -> Result<()> {
        match *effect {}
    }
}
