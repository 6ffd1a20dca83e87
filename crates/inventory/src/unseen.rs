//! What could not be read.

use std::collections::HashSet;

use common::Error;

use crate::dump::is_not_gathered;

/// Each cause once. One forbidden type fails every look-up in it, and is still one cause. What a
/// dump has not gathered is no failure, and is left out.
pub fn distinct(mut errors: Vec<Error>) -> Vec<Error> {
    let mut causes = HashSet::new();
    errors.retain(|error| {
        !is_not_gathered(error) && causes.insert((error.category, subject(error).to_owned()))
    });
    errors
}

/// Whether it is the failure of this API group's discovery, or of a list of this `resource.group`.
pub fn is_about(error: &Error, name: &str) -> bool {
    subject(error) == name || *error == ownership::catalog::dead_group(name)
}

/// A failed list's type, without the name of the object that was asked for.
fn subject(error: &Error) -> &str {
    let resource =
        error.message.strip_prefix("listing ").and_then(|rest| rest.split([' ', ':']).next());
    resource.unwrap_or(&error.message)
}
