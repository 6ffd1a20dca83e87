//! `--field-selector`. The API server evaluates it, and a dump can answer only for names.

use std::str::FromStr;

use api_types::{Error, Meta, Result};

const NAME: &str = "metadata.name";
const NAMESPACE: &str = "metadata.namespace";

#[derive(Debug, Clone)]
pub struct FieldSelector {
    pub text: String,
    terms: Vec<Term>,
}

#[derive(Debug, Clone)]
struct Term {
    field: String,
    is_equal: bool,
    value: String,
}

impl FromStr for FieldSelector {
    type Err = String;

    /// A backslash makes the next character a part of the value.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut is_escaped = false;
        let between_terms = |c| {
            let was_escaped = is_escaped;
            is_escaped = c == '\\' && !was_escaped;
            c == ',' && !was_escaped
        };
        let term = |text: &str| {
            let wrong = || format!("{text:?} should read FIELD=VALUE or FIELD!=VALUE");
            let (left, right) =
                text.split_once('=').filter(|it| !it.0.is_empty()).ok_or_else(wrong)?;
            let (field, is_equal) = left.strip_suffix('!').map_or((left, true), |it| (it, false));
            let value = right.strip_prefix('=').filter(|_| is_equal).unwrap_or(right);
            let value = value.replace(r"\,", ",").replace(r"\=", "=").replace(r"\\", r"\");
            Ok(Term { field: field.into(), is_equal, value })
        };
        let terms = text.split(between_terms).filter(|it| !it.is_empty()).map(term);
        match terms.collect::<Result<Vec<_>, String>>()? {
            terms if terms.is_empty() => {
                Err("it is empty; to take every object, give --all".into())
            }
            terms => Ok(Self { text: text.into(), terms }),
        }
    }
}

impl FieldSelector {
    /// Fails if it names a field that [`FieldSelector::matches`] cannot read.
    pub fn check_for_dump(&self) -> Result<()> {
        match self.terms.iter().find(|it| ![NAME, NAMESPACE].contains(&&*it.field)) {
            Some(Term { field, .. }) => Err(Error::usage(format!(
                "only an API server can select by {field}; with --from, select by {NAME}, {NAMESPACE} or labels, or name the objects"
            ))),
            None => Ok(()),
        }
    }

    /// Whether the object passes the terms on its name and namespace.
    pub fn matches(&self, meta: &Meta) -> bool {
        self.terms.iter().all(|term| match &*term.field {
            NAME => (meta.name == term.value) == term.is_equal,
            NAMESPACE => (meta.namespace == term.value) == term.is_equal,
            _ => true,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dump_selects_by_name_and_refuses_the_rest() {
        let meta = Meta { name: "a,b".into(), namespace: "shop".into(), ..Meta::default() };
        let select = |text: &str| {
            let selector: FieldSelector = text.parse().ok()?;
            selector.check_for_dump().ok().map(|()| selector.matches(&meta))
        };
        assert_eq!(select(r"metadata.name==a\,b,metadata.namespace!=blog"), Some(true));
        assert_eq!(select("metadata.namespace!=shop"), Some(false));
        for wrong in ["status.phase=Pending", "", ",", "metadata.name", "=a"] {
            assert_eq!(select(wrong), None, "{wrong}");
        }
    }
}
