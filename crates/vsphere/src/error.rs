use std::time::Duration;

/// The result of a vCenter call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. No variant holds a credential or a session token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A flag, or a file that one names, cannot be used. Nothing was sent.
    #[error("{0}")]
    Config(String),
    /// An argument cannot be put on the wire. Nothing was sent.
    #[error("cannot send to vCenter: {0}")]
    Unsendable(String),
    /// There is no connection or no session. The call was not sent.
    #[error("cannot reach vCenter: {0}")]
    Unreachable(String),
    /// The call was sent, and may have taken effect.
    #[error("no reply from vCenter: {0}")]
    NoReply(String),
    /// vCenter refused the credentials, and they are not tried again before `retry_in` has passed.
    #[error("vCenter refused the user name or password")]
    LoginRefused { retry_in: Duration },
    /// The session has expired. Callers see this only if a new one is refused as well.
    #[error("vCenter does not accept the session")]
    NotAuthenticated,
    /// vCenter says that an object which the call names does not exist.
    #[error("not found in vCenter: {0}")]
    NotFound(String),
    /// vCenter says that the name is taken.
    #[error("already exists in vCenter: {0}")]
    AlreadyExists(String),
    /// Any other fault of vCenter's, by its type name.
    #[error("vCenter fault {kind}: {message}")]
    Fault { kind: String, message: String },
    /// An HTTP error that carries no fault, such as a proxy's.
    #[error("vCenter answered with HTTP status {0}")]
    Http(u16),
    /// The reply is not what the protocol says.
    #[error("cannot understand vCenter's reply: {0}")]
    Malformed(String),
    /// The reply is longer than this many bytes.
    #[error("vCenter's reply is longer than the limit of {0} bytes")]
    TooLarge(usize),
}

impl Error {
    /// Types a SOAP or REST fault by its name.
    pub(crate) fn fault(kind: &str, message: &str) -> Self {
        let message = printable(message);
        match kind {
            "NotAuthenticated" | "unauthenticated" => Self::NotAuthenticated,
            "ManagedObjectNotFound" | "not_found" => Self::NotFound(message),
            "DuplicateName" | "already_exists" => Self::AlreadyExists(message),
            _ => Self::Fault { kind: printable(kind), message },
        }
    }

    pub(crate) fn malformed(what: impl ToString) -> Self {
        Self::Malformed(printable(&what.to_string()))
    }

    /// Whether a call that changes something may have done so all the same.
    pub fn may_have_happened(&self) -> bool {
        matches!(self, Self::NoReply(_) | Self::Http(_) | Self::Malformed(_) | Self::TooLarge(_))
            || self.is_fault(&["timed_out", "internal_server_error", "Timedout"])
    }

    /// Whether the call was turned away before any work began, for a cause that can be mended.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self,
            Self::Config(_)
                | Self::Unreachable(_)
                | Self::LoginRefused { .. }
                | Self::NotAuthenticated
                | Self::NotFound(_)
                | Self::AlreadyExists(_)
        ) || self.is_fault(&["unauthorized", "NoPermission"])
    }

    /// Whether the arguments themselves are wrong, so that the same call can never succeed.
    pub fn is_invalid(&self) -> bool {
        const REST: [&str; 4] =
            ["invalid_argument", "invalid_request", "unexpected_input", "unsupported"];
        const SOAP: [&str; 4] =
            ["InvalidArgument", "InvalidName", "InvalidRequest", "NotSupported"];
        matches!(self, Self::Unsendable(_)) || self.is_fault(&REST) || self.is_fault(&SOAP)
    }

    pub(crate) fn is_fault(&self, kinds: &[&str]) -> bool {
        matches!(self, Self::Fault { kind, .. } if kinds.contains(&kind.as_str()))
    }

    /// Whether vCenter as a whole is out of our reach, rather than unhappy with one call.
    pub fn is_outage(&self) -> bool {
        matches!(
            self,
            Self::Config(_)
                | Self::Unreachable(_)
                | Self::NoReply(_)
                | Self::LoginRefused { .. }
                | Self::NotAuthenticated
                | Self::Http(500..)
        )
    }
}

/// Makes a peer's text fit for a log line, a condition or an Event.
pub(crate) fn printable(text: &str) -> String {
    text.trim().chars().take(500).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
