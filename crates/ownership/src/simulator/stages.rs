//! A person who deletes in stages, and waits after each until nothing moves.

use api_types::Propagation;

use super::World;
use crate::graph::Id;

impl World<'_> {
    /// Plays every stage but the last to its end, and sends the requests of the last.
    pub(crate) fn request_in_stages(&mut self, stages: &[Vec<Id>], policy: Propagation) {
        for (place, stage) in stages.iter().enumerate() {
            if place > 0 {
                self.let_operators_work();
                self.run();
                self.operators_work = false;
            }
            self.request(stage, policy);
            if place == 0 {
                self.resume();
            }
        }
    }

    /// These objects lose their operators' finalizers with no clean-up, as when a person takes
    /// those off because the operators are gone.
    pub(crate) fn skip_clean_up(&mut self, objects: &[Id]) {
        objects.iter().for_each(|id| self.state_mut(*id).foreign = false);
    }
}
