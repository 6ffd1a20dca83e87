//! delete-guard: its label, its LienSets, and what the API server says to a delete.

pub mod trials;

pub use delete_guard::api::crd;
pub use ownership::protection::PROTECT;
use serde_json::{Value, json};

use crate::{Client, Kind, Object, Propagation, Verb, eventually, eventually_some};

pub const CONTROLLER: &str = "delete-guard";
pub const LIEN_SET: Kind = Kind("kinship.dev/v1alpha1", "LienSet");

/// The merge patch that puts the label on, or takes it off.
pub fn label(is_on: bool) -> Verb<'static> {
    Verb::Merge(json!({"metadata": {"labels": {PROTECT: is_on.then_some("true")}}}))
}

/// The object, with the label.
pub fn protected(object: Value) -> Value {
    object.with(json!({"metadata": {"labels": {PROTECT: "true"}}}))
}

/// Whether an error of the API server is one of delete-guard's refusals.
pub fn is_refusal(message: &str) -> bool {
    message.contains("first remove its label kinship.dev/protect")
}

impl Client {
    /// Puts the label on.
    #[track_caller]
    pub fn protect(&self, object: &Value) -> Value {
        self.attempt(label(true), object).expect("the label is accepted")
    }

    /// Takes the label off.
    #[track_caller]
    pub fn unprotect(&self, object: &Value) -> Value {
        self.attempt(label(false), object).expect("the label is removed")
    }

    /// Why the API server refuses a dry run of this delete, if it does.
    pub fn refusal(&self, object: &Value, policy: Propagation) -> Option<String> {
        let options = json!({"dryRun": ["All"], "propagationPolicy": format!("{policy:?}")});
        self.raw("DELETE", &self.path(object), Some(&options)).err().map(|it| it.message)
    }

    /// Waits until delete-guard refuses the object's delete in the background, and gives its words.
    #[track_caller]
    pub fn wait_refused(&self, object: &Value) -> String {
        let what = format!("the delete of {} is refused", object.title());
        eventually_some(&what, || {
            self.refusal(object, Propagation::Background).filter(|it| is_refusal(it))
        })
    }

    /// Waits until the API server admits the object's delete in the background.
    #[track_caller]
    pub fn wait_admitted(&self, object: &Value) {
        let what = format!("the delete of {} is admitted", object.title());
        eventually(&what, || self.refusal(object, Propagation::Background).is_none());
    }
}
