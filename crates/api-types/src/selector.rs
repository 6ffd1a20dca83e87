//! Label selectors in kubectl's syntax, matched here so that we also see what leaves the scope.

use std::{collections::BTreeSet, fmt, str::FromStr};

use kube_core::{Expression, SelectorExt};

use crate::Pairs;

/// A parsed `--selector`. The default selects everything.
#[derive(Debug, Clone, Default)]
pub struct Selector {
    terms: Vec<Expression>,
}

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    pub fn matches(&self, labels: &Pairs) -> bool {
        if self.is_empty() {
            return true;
        }
        let labels = labels.iter().map(|(key, value)| (key.into(), value.into())).collect();
        self.terms.iter().all(|term| term.matches(&labels))
    }

    /// Whether this label has any bearing on what it matches.
    pub fn reads(&self, label: &str) -> bool {
        use Expression::{DoesNotExist, Equal, Exists, In, NotEqual, NotIn};
        self.terms.iter().any(|term| match term {
            In(key, _) | NotIn(key, _) | Equal(key, _) | NotEqual(key, _) => key == label,
            Exists(key) | DoesNotExist(key) => key == label,
        })
    }

    /// Whether `text` can be a label's value. Check before writing one into a selector.
    pub fn is_value(text: &str) -> bool {
        let edge = |c: char| c.is_ascii_alphanumeric();
        let inner = text.chars().all(|c| edge(c) || "-_.".contains(c));
        text.is_empty()
            || text.len() <= 63 && inner && text.starts_with(edge) && text.ends_with(edge)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.terms.iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let between_terms = |c| {
            in_set = c == '(' || in_set && c != ')';
            c == ',' && !in_set
        };
        Ok(Self { terms: text.split(between_terms).map(term).collect::<Result<_, _>>()? })
    }
}

fn term(text: &str) -> Result<Expression, String> {
    let text = text.trim();
    if let Some((head, rest)) = text.split_once('(') {
        let set = rest.strip_suffix(')').ok_or_else(|| format!("{text:?} lacks a closing ')'"))?;
        let values = set.split(',').map(value).collect::<Result<BTreeSet<_>, _>>()?;
        return match head.split_whitespace().collect::<Vec<_>>()[..] {
            [name, "in"] => Ok(Expression::In(key(name)?, values)),
            [name, "notin"] => Ok(Expression::NotIn(key(name)?, values)),
            _ => Err(format!("{text:?} should read KEY in (...) or KEY notin (...)")),
        };
    }
    if let Some((name, rest)) = text.split_once("!=") {
        Ok(Expression::NotEqual(key(name)?, value(rest)?))
    } else if let Some((name, rest)) = text.split_once('=') {
        Ok(Expression::Equal(key(name)?, value(rest.strip_prefix('=').unwrap_or(rest))?))
    } else if let Some(name) = text.strip_prefix('!') {
        Ok(Expression::DoesNotExist(key(name)?))
    } else {
        Ok(Expression::Exists(key(text)?))
    }
}

fn key(text: &str) -> Result<String, String> {
    let text = text.trim();
    let (prefix, name) = text.split_once('/').unwrap_or(("x", text));
    let valid = prefix.split('.').chain([name]).all(|p| !p.is_empty() && Selector::is_value(p));
    valid.then(|| text.into()).ok_or_else(|| format!("{text:?} is not a label key"))
}

fn value(text: &str) -> Result<String, String> {
    let text = text.trim();
    let valid = Selector::is_value(text);
    valid.then(|| text.into()).ok_or_else(|| format!("{text:?} is not a label value"))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn selects_as_kubectl_does() {
        let labels = Pairs::from_iter([("tier", "web"), ("example.com/zone", "")]);
        for (text, expected) in [
            ("", true),
            ("tier=web", true),
            ("tier == web, example.com/zone=", true),
            ("tier!=web", false),
            ("other!=x", true),
            ("tier in (db, web),!other", true),
            ("tier notin (db,web)", false),
            ("other notin (x)", true),
            ("other", false),
        ] {
            assert_eq!(text.parse::<Selector>().unwrap().matches(&labels), expected, "{text}");
        }
    }

    #[test]
    fn a_typo_is_an_error_and_never_selects_everything() {
        for text in ["a=b,", "a in (b", "a of (b)", "=b", "a=b c", "a/b/c", "a=b&c", "!"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_parses_prints_as_itself(text in r"([ab/.é]|[=!,() ]| in | notin ){0,12}") {
            if let Ok(selector) = text.parse::<Selector>() {
                let again: Selector = selector.to_string().parse().unwrap();
                prop_assert_eq!(again.terms, selector.terms);
            }
        }
    }
}
