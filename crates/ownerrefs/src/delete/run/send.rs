//! Sends a stage's deletes, as dry runs and for real.

use std::time::{Duration, Instant};

use api_types::{Category, Error, Result, text::printable};
use common::{cli::Exit, output, write::Deleter};
use futures::{StreamExt, TryStreamExt, stream};
use ownership::{builtin::Builtin, impact::stages::Stage, snapshot::Seen};

use super::{
    PROGRESS_EVERY, Progress, Run, Stop,
    live::{Now, look},
    made_again, title,
};

const DRY_RUNS_AT_ONCE: usize = 8;
/// How often a delete is sent for an object that changes between our read and our request.
const ATTEMPTS: usize = 8;
/// How long the API server may go on applying a webhook or a policy that has been deleted.
const ADMISSION_LAG: Duration = Duration::from_secs(10);
const ADMISSION_PAUSE: Duration = Duration::from_millis(250);

/// Why a delete was not taken.
enum Failure {
    MadeAgain,
    Refused(Error),
}

impl Failure {
    fn stop(self, doing: &str, object: &Seen) -> Stop {
        match self {
            Self::MadeAgain => made_again(&object.target()),
            Self::Refused(error) => {
                let (title, cause) = (title(&object.target()), error.to_string());
                let cause = cause.trim_end_matches('.');
                Stop(Exit::Failed, format!("{doing} {title} failed: {cause}."))
            }
        }
    }
}

impl Run<'_> {
    /// Has the API server try every delete of every stage, before the first is sent.
    pub(super) async fn rehearse(&self) -> Result<(), Stop> {
        for (place, objects) in self.left().await?.iter().enumerate() {
            if let Some(Stop(_, why)) = self.try_on_server(place, objects).await? {
                output::say(&printable(&format!(
                    "{why} An earlier stage removes what refuses it."
                )));
            }
        }
        Ok(())
    }

    /// Has the API server try the deletes of a stage whose turn has come.
    pub(super) async fn try_stage(&self, place: usize, objects: &[Seen]) -> Result<(), Stop> {
        let start = Instant::now();
        while let Some(stop) = self.try_on_server(place, objects).await? {
            if start.elapsed() > ADMISSION_LAG {
                return Err(stop);
            }
            tokio::time::sleep(ADMISSION_PAUSE).await;
        }
        Ok(())
    }

    /// Gives the first refusal by something that a stage before this one removes, and fails on any other.
    async fn try_on_server(&self, place: usize, objects: &[Seen]) -> Result<Option<Stop>, Stop> {
        let earlier = &self.plan.impact.stages.list[..place];
        let tries = stream::iter(objects).map(async |object| {
            let Err(failure) = self.send(&self.dry, object).await else { return Ok(None) };
            let is_excused = matches!(&failure, Failure::Refused(error)
                if earlier.iter().any(|stage| removes_refuser(stage, object, error)));
            let stop = failure.stop("The dry run of deleting", object);
            if is_excused { Ok(Some(stop)) } else { Err(stop) }
        });
        tries.buffered(DRY_RUNS_AT_ONCE).try_fold(None, async |first, it| Ok(first.or(it))).await
    }

    /// Sends the deletes one after the other, as the model has played them.
    pub(super) async fn send_all(
        &self,
        objects: &[Seen],
        progress: &mut Progress,
    ) -> Result<(), Stop> {
        let mut last_told = Instant::now();
        for (done, object) in objects.iter().enumerate() {
            if last_told.elapsed() >= PROGRESS_EVERY {
                output::say(&format!("Sent {done} of {} deletes.", objects.len()));
                last_told = Instant::now();
            }
            progress.has_begun = true;
            self.send(&self.real, object).await.map_err(|it| it.stop("Deleting", object))?;
            progress.sent += 1;
        }
        Ok(())
    }

    /// Deletes the object with this UID, unless it is gone.
    async fn send(&self, deleter: &Deleter, object: &Seen) -> Result<(), Failure> {
        let (mut object, mut attempts) = (object.clone(), 1);
        // A second delete changes nothing for a Namespace, and some API servers refuse it.
        while !(Builtin::Namespace.is(&object.resource) && object.meta.is_deleting()) {
            let target = object.target();
            let Err(error) =
                deleter.delete(&target, &object.meta.finalizers, self.plan.question.policy).await
            else {
                break;
            };
            if !matches!(error.kind(), Some(Category::Conflict | Category::NotServed)) {
                return Err(Failure::Refused(error));
            }
            let now = look(self.place, std::slice::from_ref(&target)).await;
            match now.map_err(Failure::Refused)?.remove(0) {
                Now::Gone => break,
                Now::Replaced if self.comes_back(&target) => break,
                Now::Replaced => return Err(Failure::MadeAgain),
                Now::There(_) if attempts == ATTEMPTS => return Err(Failure::Refused(error)),
                Now::There(now) => (object, attempts) = (*now, attempts + 1),
            }
        }
        Ok(())
    }
}

/// Whether the API server's refusal comes from a webhook or a policy that this stage removes.
fn removes_refuser(stage: &Stage, object: &Seen, error: &Error) -> bool {
    // The server's words about a Secret are withheld, so only the status can tell who refused.
    if object.resource.is_secret() {
        return match error.code {
            Some(500) => !stage.webhooks.is_empty(),
            Some(422) => !stage.policies.is_empty(),
            _ => false,
        };
    }
    let webhooks = stage.webhooks.iter().map(|name| format!("webhook \"{name}\""));
    let policies = stage.policies.iter().map(|name| format!("ValidatingAdmissionPolicy '{name}'"));
    webhooks.chain(policies).any(|it| error.message.contains(&it))
}
