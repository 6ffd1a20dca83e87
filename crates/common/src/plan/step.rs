//! One write, with its reason and the facts that it rests on.

use std::{convert::Infallible, sync::Arc};

use api_types::{Name, Propagation, Resource, Target};
use serde_json::Value;

use crate::{Fact, Patch};

#[derive(Debug, Clone)]
#[must_use]
pub struct Step<E = Infallible> {
    pub target: Target,
    pub action: Action<E>,
    /// One CamelCase word: the metric's label and the Event's reason.
    pub reason: &'static str,
    /// What the write does and why, for the log line and for `plan`.
    pub message: String,
    pub facts: Vec<Fact>,
    pub announcement: Option<Announcement>,
    /// Added to the warning when the server refuses the write: what a person can do about it.
    pub if_refused: Option<&'static str>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action<E> {
    Create(Value),
    Patch(Patch),
    /// A patch to the status subresource. Its paths start with `/status`.
    Status(Patch),
    /// Unless `foreground`, as the object's own `orphan` or `foregroundDeletion` finalizer asks, and
    /// else in the background.
    Delete {
        foreground: bool,
    },
    /// A delete with the policy that a person has chosen, which replaces those finalizers.
    DeleteWith {
        policy: Propagation,
        /// Whether that takes the object's last finalizer off. The API server then finds a
        /// conflict with every resourceVersion, so only the UID is a precondition.
        strips_last_finalizer: bool,
    },
    /// Carried out by [`Controller::perform`](crate::Controller::perform), behind the same guards.
    Effect(E),
}

/// An Event that follows a step once it is done. A failure of the step goes to the same object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Announcement {
    pub on: Target,
    pub warning: bool,
}

impl<E> Action<E> {
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Create(_) => "create",
            Self::Patch(_) => "patch",
            Self::Status(_) => "patch-status",
            Self::Delete { .. } | Self::DeleteWith { .. } => "delete",
            Self::Effect(_) => "call",
        }
    }
}

impl<E> Step<E> {
    pub fn new(
        target: &Target,
        action: Action<E>,
        reason: &'static str,
        message: impl Into<String>,
    ) -> Self {
        let (target, message) = (target.clone(), message.into());
        Self {
            target,
            action,
            reason,
            message,
            facts: Vec::new(),
            announcement: None,
            if_refused: None,
        }
    }

    /// Fills in `apiVersion`, `kind`, and the name and namespace.
    pub fn create(
        resource: &Arc<Resource>,
        name: &Name,
        mut object: Value,
        reason: &'static str,
        message: impl Into<String>,
    ) -> Self {
        object["apiVersion"] = resource.api_version().into();
        object["kind"] = resource.kind.clone().into();
        object["metadata"]["name"] = name.name().into();
        if resource.namespaced {
            object["metadata"]["namespace"] = name.namespace().into();
        }
        Self::new(&Target::unborn(resource, name.clone()), Action::Create(object), reason, message)
    }

    pub fn patch(
        target: &Target,
        patch: Patch,
        reason: &'static str,
        message: impl Into<String>,
    ) -> Self {
        Self::new(target, Action::Patch(patch), reason, message)
    }

    pub fn status(
        target: &Target,
        patch: Patch,
        reason: &'static str,
        message: impl Into<String>,
    ) -> Self {
        Self::new(target, Action::Status(patch), reason, message)
    }

    /// A delete, announced by an Event on the object unless that is in another cluster.
    pub fn delete(target: &Target, reason: &'static str, message: impl Into<String>) -> Self {
        let step = Self::new(target, Action::Delete { foreground: false }, reason, message);
        if target.cluster.is_none() { step.event(target) } else { step }
    }

    /// `target` is the object on whose behalf the effect runs.
    pub fn effect(
        target: &Target,
        effect: E,
        reason: &'static str,
        message: impl Into<String>,
    ) -> Self {
        Self::new(target, Action::Effect(effect), reason, message)
    }

    pub fn given(self, fact: Fact) -> Self {
        self.given_all([fact])
    }

    pub fn given_all(mut self, facts: impl IntoIterator<Item = Fact>) -> Self {
        self.facts.extend(facts);
        self
    }

    pub fn event(self, on: &Target) -> Self {
        Self { announcement: Some(Announcement { on: on.clone(), warning: false }), ..self }
    }

    pub fn warning_event(self, on: &Target) -> Self {
        Self { announcement: Some(Announcement { on: on.clone(), warning: true }), ..self }
    }

    pub fn if_refused(self, advice: &'static str) -> Self {
        Self { if_refused: Some(advice), ..self }
    }
}
