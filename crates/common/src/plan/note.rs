//! Why something is kept, held or skipped.

use std::fmt::Display;

use api_types::Target;

/// Logged when it is new, and counted in `kinship_notes` while a key's plan has it.
/// A changed message makes it new, so keep times and counts out of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Note {
    /// What the note is about.
    pub subject: String,
    /// One CamelCase word: the metric's label and the Event's reason.
    pub reason: &'static str,
    pub message: String,
    pub warning: bool,
    /// The object that gets an Event when the note is new.
    pub event: Option<Target>,
}

impl Note {
    pub fn info(subject: impl Display, reason: &'static str, message: impl Into<String>) -> Self {
        let (subject, message) = (subject.to_string(), message.into());
        Self { subject, reason, message, warning: false, event: None }
    }

    pub fn warning(
        subject: impl Display,
        reason: &'static str,
        message: impl Into<String>,
    ) -> Self {
        Self { warning: true, ..Self::info(subject, reason, message) }
    }

    /// Also tells a person, by an Event on an object of our own cluster.
    #[must_use]
    pub fn event(self, on: &Target) -> Self {
        Self { event: Some(on.clone()), ..self }
    }
}
