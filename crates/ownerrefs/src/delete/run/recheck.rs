//! Asks the model again before a stage.

use api_types::Target;
use common::cli::Exit;
use ownership::{ClusterState, graph::Id, impact::stages, snapshot::Seen};

use super::{Run, Stop, targets};
use crate::{
    conclude,
    delete::{ask, consent, plan, rediscover},
    impact::{
        answer::{Answer, Question},
        helm::Helm,
    },
};

impl Run<'_> {
    /// Judges the stages from `first` on, of which these objects are left, in the cluster as it is
    /// now. Gives the objects that the first of them waits for.
    pub(super) async fn judge_again(
        &self,
        first: usize,
        left: &[Vec<Seen>],
    ) -> Result<Vec<Target>, Stop> {
        let planned = &self.plan.impact.stages.list[first..];
        // Someone else has sent this stage's deletes, and what they take may not have gone yet.
        if left[0].is_empty() {
            return Ok(targets(self.plan, planned[0].awaited.clone()));
        }
        let Question { policy, protect, accept, .. } = self.plan.question;
        let question = Question {
            named: left.concat(),
            helm: Helm::default(),
            policy: *policy,
            is_forced: false,
            protect: protect.clone(),
            accept: accept.clone(),
        };
        let assess = |cluster: &ClusterState, named: &[Id]| {
            let mut named = named.iter().copied();
            let order = planned.iter().zip(left).filter(|(_, objects)| !objects.is_empty());
            let order = order.map(|(stage, objects)| {
                (stage.purpose, named.by_ref().take(objects.len()).collect())
            });
            stages::assess(cluster, &order.collect(), *policy)
        };
        let place = rediscover(self.place).await?;
        let findings = ask(&place, &question, assess).await?;
        let answer = Answer::new(&place, &question, &findings);
        let difference = self.shown.difference(&answer).map(|why| (Exit::Findings, why));
        let Some((exit, why)) = difference.or_else(|| consent::fault(&answer)) else {
            return Ok(targets(&answer, answer.impact.stages.list[0].awaited.clone()));
        };
        if self.is_for_a_person() {
            let text = "\nThe cluster has changed. The rest of the plan would now do this.\n";
            self.printer.tell(text)?;
            plan::print(&answer, self.printer)?;
        }
        conclude(self.program.global, answer.unseen, exit);
        Err(Stop(exit, why))
    }
}
