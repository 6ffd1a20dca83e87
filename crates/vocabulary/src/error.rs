//! The one error type. Its category doubles as the reason of the Event that reports it.

use std::{fmt::Display, time::Duration};

pub type Result<T, E = Error> = std::result::Result<T, E>;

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
}

impl Error {
    pub const USAGE: &str = "Usage";
    pub const NOT_SERVED: &str = "NotServed";

    pub fn new(category: &'static str, message: impl Into<String>) -> Self {
        Self { category, message: message.into(), code: None, retry_after: None }
    }

    /// Wrong usage that only shows after parsing; the process exits with status 2.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Self::USAGE, message)
    }

    /// An error with its whole chain of causes, since the last one usually names the fault.
    pub fn from_chain(category: &'static str, error: &dyn std::error::Error) -> Self {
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
            401 => "Unauthorized",
            403 => "Forbidden",
            404 => Self::NOT_SERVED,
            409 => "Conflict",
            410 => "Expired",
            429 => "Throttled",
            400..500 => "Refused",
            _ => "ServerError",
        };
        Self { code: Some(code), ..Self::new(category, message) }
    }

    /// Puts what was being done in front of the message.
    #[must_use]
    pub fn context(mut self, doing: impl Display) -> Self {
        self.message = format!("{doing}: {}", self.message);
        self
    }
}
