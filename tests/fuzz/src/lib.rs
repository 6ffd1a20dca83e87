//! What must hold of each of our parsers, whatever it is given. `cargo xtask fuzz` searches for an
//! input that breaks it.

mod files;
mod flags;
mod replies;
mod vcenter;

/// One parser, or a few that read the same kind of input.
pub struct Target {
    pub name: &'static str,
    /// Where the search starts. The first must parse.
    pub seeds: &'static [&'static [u8]],
    /// Panics if a property is broken, and says whether the input parsed.
    pub check: fn(&[u8]) -> bool,
}

pub const TARGETS: &[Target] = &[
    flags::SELECTOR,
    flags::WORDS,
    replies::PROTOBUF,
    replies::JSON,
    replies::DISCOVERY,
    files::MANIFEST,
    files::DUMP,
    files::KUBECONFIG,
    vcenter::SOAP,
    vcenter::DESCRIPTOR,
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_seed_holds_whole_and_cut_short_anywhere() {
        for Target { name, seeds, check } in TARGETS {
            assert!(check(seeds[0]), "the first seed of {name} does not parse");
            for seed in *seeds {
                (0..=seed.len()).for_each(|length| _ = check(&seed[..length]));
            }
        }
    }
}
