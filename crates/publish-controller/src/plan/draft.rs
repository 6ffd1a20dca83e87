//! A plan in the making, with the status as its steps will leave it.

use std::time::Duration;

use api_types::{Condition, Meta, Target, text::shorten};
use common::{Note, Patch};
use jiff::Timestamp;
use serde_json::Value;

use super::{
    PRIVILEGED, Plan, Step,
    diff::{difference, document},
};
use crate::{
    api::{GroupStatus, Reason, RequestStatus, Stage, Status, UPSTREAM_FINALIZERS},
    history::{self, History},
    settings::Settings,
    snapshot::Subject,
};

const MESSAGE_BYTES: usize = 1024;

pub struct Draft<'a, S> {
    pub settings: &'a Settings,
    pub subject: &'a Subject,
    pub meta: &'a Meta,
    /// In whole seconds, as the API keeps times.
    pub now: Timestamp,
    pub status: S,
    pub plan: Plan,
    saved: Value,
}

/// Only [`Draft`] changes conditions, and only its `complete` functions make `Complete` true.
pub trait Writable: Status {
    fn conditions_mut(&mut self) -> &mut Vec<Condition>;
}

/// A condition that can be made true by itself, as `Complete` cannot.
#[derive(Clone, Copy)]
pub enum Passed {
    Source,
    Target,
    Upload,
    Image,
}

impl<'a, S: Writable> Draft<'a, S> {
    pub fn new(
        settings: &'a Settings,
        subject: &'a Subject,
        meta: &'a Meta,
        status: Option<&S>,
        now: Timestamp,
    ) -> Self {
        let now = Condition::time(now);
        let (saved, status) = (document(&status), status.cloned().unwrap_or_default());
        Self { settings, subject, meta, now, status, plan: Plan::new(), saved }
    }

    pub fn target(&self) -> &'a Target {
        &self.subject.target
    }

    pub fn deny(&mut self, reason: Reason, message: &str) {
        let (stage, message) = (reason.stage().name(), shorten(message, MESSAGE_BYTES));
        Condition::set(
            self.status.conditions_mut(),
            stage,
            false,
            reason.name(),
            &message,
            self.now,
        );
    }

    fn affirm(&mut self, stage: Stage) {
        if !self.status.says(stage) {
            Condition::set(self.status.conditions_mut(), stage.name(), true, "True", "", self.now);
        }
    }

    /// Plans every change to the status so far as one write.
    pub fn save(&mut self, reason: &'static str, message: impl Into<String>) {
        self.save_as(reason, message, |step, _| step);
    }

    /// Like [`Self::save`], with an Event if there is anything to write.
    pub fn announce(&mut self, reason: &'static str, message: impl Into<String>) {
        self.save_as(reason, message, Step::event);
    }

    pub fn announce_fault(&mut self, reason: &'static str, message: impl Into<String>) {
        self.save_as(reason, message, Step::warning_event);
    }

    fn save_as(
        &mut self,
        reason: &'static str,
        message: impl Into<String>,
        tell: fn(Step, &Target) -> Step,
    ) {
        let status = document(&self.status);
        let patch = difference(Patch::new(), "/status", &self.saved, &status);
        self.plan.step(tell(Step::status(self.target(), patch, reason, message), self.target()));
        self.saved = status;
    }

    /// Says why nothing more is done for now.
    pub fn note(&mut self, reason: &'static str, message: impl Into<String>) {
        self.plan.note(Note::info(self.target(), reason, message));
    }

    /// Tells a person of something that needs them.
    pub fn warn(&mut self, reason: &'static str, message: impl Into<String>) {
        self.plan.note(Note::warning(self.target(), reason, message).event(self.target()));
    }

    /// Whether the present state has lasted this long. If not, the plan wakes when it has.
    pub fn has_waited(&mut self, period: Duration) -> bool {
        let left = period.saturating_sub(self.subject.age);
        if !left.is_zero() {
            self.plan.wake_in(left);
        }
        left.is_zero()
    }

    pub fn edit(&mut self, patch: Patch, reason: &'static str, message: impl Into<String>) {
        self.plan.step(Step::patch(self.target(), patch, reason, message).if_refused(PRIVILEGED));
    }

    /// Takes our finalizer off an object that we do not publish.
    pub fn let_go(&mut self, why: &str) {
        let advice = match self.settings.standalone {
            true => PRIVILEGED,
            false => {
                "if VM Operator's webhook refused this, keep this controller's service account in \
                 VM Operator's PRIVILEGED_USERS until its finalizers are gone, or run \
                 `publish-controller uninstall` as one of those users"
            }
        };
        let (patch, message) =
            (self.settings.scope.let_go(self.meta), format!("remove the finalizer: {why}"));
        self.plan.step(
            Step::patch(self.target(), patch, "FinalizerRemoved", message).if_refused(advice),
        );
    }

    /// Takes our finalizer off an object that we publish, and any that it has from VM Operator.
    pub fn release(&self, reason: &'static str, message: impl Into<String>) -> Step {
        let mut rest = self.meta.clone();
        let is_upstreams = |name: &str| UPSTREAM_FINALIZERS.contains(&name);
        rest.finalizers = rest.finalizers.into_iter().filter(|name| !is_upstreams(name)).collect();
        let patch = Patch::new().remove_finalizers(self.meta, is_upstreams);
        let patch = patch.then(self.settings.scope.let_go(&rest));
        Step::patch(self.target(), patch, reason, message).if_refused(PRIVILEGED)
    }

    /// When a torn status was completed, as far as it tells.
    pub fn said_complete_at(&self) -> Timestamp {
        let complete = self.status.condition(Stage::Complete);
        let since = complete.and_then(|condition| condition.last_transition_time);
        since.filter(|since| *since > Timestamp::UNIX_EPOCH).unwrap_or(self.now)
    }
}

impl Draft<'_, RequestStatus> {
    pub fn pass(&mut self, passed: Passed) {
        self.affirm(match passed {
            Passed::Source => Stage::SourceValid,
            Passed::Target => Stage::TargetValid,
            Passed::Upload => Stage::Uploaded,
            Passed::Image => Stage::ImageAvailable,
        });
    }

    /// A request whose first attempt goes well has no history.
    pub fn record(&mut self, history: &History) {
        let record = history.to_string();
        if !record.is_empty() {
            let conditions = &mut self.status.conditions;
            Condition::set(conditions, history::CONDITION, true, "Recorded", &record, self.now);
        }
    }

    /// Makes `Complete` true together with all that it promises.
    pub fn complete(&mut self, image: &str, at: Timestamp) {
        let status = &mut self.status;
        status.image_name = image.into();
        status.ready = true;
        status.completion_time = status.completed_at().or(Some(at)).max(status.start_time);
        self.affirm(Stage::Complete);
    }
}

impl Draft<'_, GroupStatus> {
    /// Makes `Complete` true together with its time. Every image must have its name by now.
    pub fn complete(&mut self, at: Timestamp) {
        let status = &mut self.status;
        status.completion_time = status.completed_at().or(Some(at)).max(status.start_time);
        self.affirm(Stage::Complete);
    }
}

impl Writable for RequestStatus {
    fn conditions_mut(&mut self) -> &mut Vec<Condition> {
        &mut self.conditions
    }
}

impl Writable for GroupStatus {
    fn conditions_mut(&mut self) -> &mut Vec<Condition> {
        &mut self.conditions
    }
}
