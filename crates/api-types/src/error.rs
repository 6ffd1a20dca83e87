//! The one error type. Its category doubles as the reason of the Event that reports it.

use std::{fmt::Display, sync::Arc, time::Duration};

use strum::{EnumString, IntoStaticStr};

use crate::Query;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The categories on which code decides. Each one's name is its [`Error::category`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString, IntoStaticStr)]
pub enum Category {
    /// Wrong usage; the process exits with status 2.
    Usage,
    Unauthorized,
    Forbidden,
    /// A 404 that names the object which was asked for.
    NotFound,
    /// Any other 404, or a kind that discovery lacks.
    NotServed,
    Conflict,
    /// The API server no longer has that resourceVersion.
    Expired,
    Throttled,
    /// Any other 4xx status.
    Refused,
    ServerError,
    Unreachable,
    Timeout,
    /// A reply, an object or a list is larger than we accept.
    TooLarge,
    /// A CRD lacks a field that the controller uses.
    FieldMissing,
    Panic,
}

/// A failure. Whatever its category, it means "not known", never "not there".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// One CamelCase word, such as `Forbidden` or `Timeout`.
    pub category: &'static str,
    pub message: String,
    /// The HTTP status, where the API server answered.
    pub code: Option<u16>,
    /// How long the server asked us to wait.
    pub retry_after: Option<Duration>,
    /// The list that failed, if it was one.
    pub query: Option<Arc<Query>>,
}

impl Error {
    /// `category` is a [`Category`] if code decides on it, and otherwise one CamelCase word.
    pub fn new(category: impl Into<&'static str>, message: impl Into<String>) -> Self {
        let (category, message) = (category.into(), message.into());
        Self { category, message, code: None, retry_after: None, query: None }
    }

    /// `None` for a category that is only reported.
    pub fn kind(&self) -> Option<Category> {
        self.category.parse().ok()
    }

    pub fn is(&self, category: Category) -> bool {
        self.kind() == Some(category)
    }

    /// Wrong usage that only shows after parsing; the process exits with status 2.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Category::Usage, message)
    }

    /// An error with its whole chain of causes, since the last one usually names the fault.
    pub fn from_chain(category: impl Into<&'static str>, error: &dyn std::error::Error) -> Self {
        let mut message = error.to_string();
        let mut source = error.source();
        while let Some(cause) = source {
            let text = cause.to_string();
            if !message.contains(&text) {
                message = format!("{message}: {text}");
            }
            source = cause.source();
        }
        Self::new(category, message)
    }

    /// An answer from the API server.
    pub fn from_status(code: u16, message: impl Into<String>) -> Self {
        let category = match code {
            401 => Category::Unauthorized,
            403 => Category::Forbidden,
            404 => Category::NotServed,
            409 => Category::Conflict,
            410 => Category::Expired,
            429 => Category::Throttled,
            400..500 => Category::Refused,
            _ => Category::ServerError,
        };
        Self { code: Some(code), ..Self::new(category, message) }
    }

    /// Records that this list failed, as a value and in the message.
    #[must_use]
    pub fn listing(self, query: &Query) -> Self {
        Self { query: Some(Arc::new(query.clone())), ..self.context(format!("listing {query}")) }
    }

    /// Puts what was being done in front of the message.
    #[must_use]
    pub fn context(mut self, doing: impl Display) -> Self {
        self.message = format!("{doing}: {}", self.message);
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_released_strings_are_the_names() {
        let names = [401, 403, 404, 409, 410, 429, 422, 500]
            .map(|code| Error::from_status(code, "").category);
        let released =
            "Unauthorized Forbidden NotServed Conflict Expired Throttled Refused ServerError";
        assert_eq!(names.join(" "), released);
        assert_eq!(Error::new("KubeconfigMissing", "").kind(), None);
    }
}
