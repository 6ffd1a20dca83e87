//! The object name of a guest OS. VM Operator's webhook insists on exactly this one.

const LONGEST: usize = 63;

/// The name for a guest ID, if it gives one. Two IDs can share a name.
pub fn guest_name(id: &str) -> Option<String> {
    let lower: String = id.chars().filter_map(|c| c.to_lowercase().next()).collect();
    let words = lower.split(|c| !matches!(c, 'a'..='z' | '0'..='9' | '-'));
    let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    let trimmed = joined.trim_matches('-');
    let name = trimmed[..trimmed.len().min(LONGEST)].trim_end_matches('-');
    (!name.is_empty()).then(|| name.into())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn names_follow_upstreams_rule() {
        let long = "a".repeat(62);
        for (id, name) in [
            ("ubuntu64Guest", Some("ubuntu64guest")),
            ("rhel9_64Guest", Some("rhel9-64guest")),
            ("a _.b", Some("a-b")),
            ("a-_b--c", Some("a--b--c")),
            ("_-a-_", Some("a")),
            ("\u{212a}\u{130}\u{e9}x", Some("ki-x")),
            (&format!("{long}_b"), Some(&long)),
            ("_-_", None),
            ("", None),
        ] {
            assert_eq!(guest_name(id).as_deref(), name, "{id}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_name_is_a_dns_label_and_its_own_name(id in "[-_aZ9 .\u{e9}]{0,150}") {
            if let Some(name) = guest_name(&id) {
                prop_assert!(name.len() <= 63 && !name.starts_with('-') && !name.ends_with('-'));
                prop_assert!(name.chars().all(|c| "-az9".contains(c)));
                prop_assert_eq!(guest_name(&name), Some(name));
            }
        }
    }
}
