//! The conditions of a status.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub last_transition_time: Option<Timestamp>,
}

impl Condition {
    /// The condition of this type in a list.
    pub fn find<'a>(conditions: &'a [Self], r#type: &str) -> Option<&'a Self> {
        conditions.iter().find(|condition| condition.r#type == r#type)
    }

    /// A time as the API server stores it: in whole seconds.
    pub fn time(now: Timestamp) -> Timestamp {
        Timestamp::from_second(now.as_second()).unwrap_or(now)
    }

    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    /// Sets a condition in a list. Its transition time moves only when its truth changes.
    pub fn set(
        conditions: &mut Vec<Self>,
        r#type: &str,
        is_true: bool,
        reason: &str,
        message: &str,
        now: Timestamp,
    ) {
        let status = if is_true { "True" } else { "False" };
        let [r#type, status, reason, message] = [r#type, status, reason, message].map(String::from);
        let new = Self { r#type, status, reason, message, last_transition_time: Some(now) };
        match conditions.iter_mut().find(|old| old.r#type == new.r#type) {
            Some(old) => {
                let since = old.last_transition_time.filter(|_| old.status == new.status);
                *old = Self { last_transition_time: since.or(Some(now)), ..new };
            }
            None => conditions.push(new),
        }
    }
}
