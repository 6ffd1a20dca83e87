//! The lists that find the admission policies which guard a resource.

use api_types::{Query, Resource, Selector};
use ownership::guard::{self, LABEL};

pub fn all_guards() -> Query {
    guard::query().metadata()
}

/// The policies that protect one resource.
pub fn guards(resource: &Resource) -> Query {
    let names = guard::label_values(resource);
    let names: Vec<_> = names.into_iter().filter(|name| Selector::is_value(name)).collect();
    all_guards().labels(format!("{LABEL} in ({})", names.join(",")))
}
