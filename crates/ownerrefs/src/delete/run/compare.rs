//! Holds what went against the plan.

use std::collections::HashSet;

use api_types::text::count;
use common::cli::Exit;
use ownership::{impact::Outcome, snapshot::Seen};

use super::{
    Run, Stop,
    live::{Now, look, still_there},
    several, targets,
};

impl Run<'_> {
    /// `gone` has the UIDs that were seen to go. Gives the last line.
    pub(super) async fn compare(&self, gone: &HashSet<String>) -> Result<String, Stop> {
        self.left().await?;
        let entries = || self.plan.impact.entries.iter();
        let mut going = targets(self.plan, entries().filter(|it| it.must_go).map(|it| it.id));
        let total = going.len();
        going.retain(|it| !gone.contains(&it.uid));
        let stayed =
            Vec::from_iter(still_there(self.place, &going).await?.iter().map(Seen::target));

        let kept = entries().filter(|it| it.outcome == Outcome::Kept && !it.is_doomed());
        let left_by_helm = self.plan.left_by_helm.iter().map(|(node, _)| node.id);
        let kept = targets(self.plan, kept.map(|it| it.id).chain(left_by_helm));
        let went = kept.iter().zip(look(self.place, &kept).await?);
        let went = went.filter(|(_, now)| !matches!(now, Now::There(it) if !it.meta.is_deleting()));
        let went = Vec::from_iter(went.map(|(it, _)| it.clone()));

        let differences =
            [(went, "should have stayed, and went"), (stayed, "should have gone, and stayed")];
        let differences = differences.iter().filter(|(objects, _)| !objects.is_empty());
        let differences =
            Vec::from_iter(differences.map(|(it, how)| format!("{} {how}.", several(it))));
        if !differences.is_empty() {
            return Err(Stop(Exit::Failed, differences.join(" ")));
        }
        let kept =
            if kept.is_empty() { String::new() } else { format!(" and kept {}", kept.len()) };
        Ok(format!("Deleted {}{kept}, as planned.", count(total, "object")))
    }
}
