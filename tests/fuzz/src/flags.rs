//! What people type.

use api_types::{Pairs, Resource, Selector, text};
use bmh_ownerref::api::Consumer;
use common::cli;
use guestoptions_gc::guest_name;
use reader::filter::Glob;

use crate::Target;

pub const SELECTOR: Target = Target {
    name: "selector",
    seeds: &[b"tier=web, example.com/zone in (a, b),!old,x!=y", b"a==b,c notin (),d"],
    check: selector,
};

pub const WORDS: Target = Target {
    name: "words",
    seeds: &[b"1h30m", b"*.cluster.x-k8s.io", b"Metal3Machine.x-k8s.io", b"rhel9_64Guest", b"0.5"],
    check: words,
};

/// We match a selector ourselves and also send it to the API server, so both must mean the same.
fn selector(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let Ok(selector) = text.parse::<Selector>() else { return false };
    assert_eq!(selector.is_empty(), text.trim().is_empty(), "a typo selects everything");
    let sent = selector.to_string();
    assert!(sent.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=!,() ".contains(c)));
    let again: Selector = sent.parse().expect("what we send is a selector");
    assert_eq!(again.to_string(), sent);
    let labels = Pairs::from_iter([("tier", "web"), ("a", "")]);
    assert_eq!(again.matches(&labels), selector.matches(&labels));
    true
}

/// Durations, rates, names and globs, and the escapes that keep text as text.
fn words(input: &[u8]) -> bool {
    let word = String::from_utf8_lossy(input);
    assert!(!text::printable(&word).contains(char::is_control));
    assert!(text::shorten(&word, 10).len() <= 10);
    assert!(!text::url_part(&word).to_string().contains(['/', '?', '&', '#', '=', ' ']));
    if let Some(name) = guest_name(&word) {
        assert_eq!(cli::dns_label(&name).as_ref(), Ok(&name));
        assert_eq!(guest_name(&name), Some(name));
    }
    if let Ok(consumer) = word.parse::<Consumer>() {
        let name = consumer.crd_name();
        assert_eq!(text::url_part(&name).to_string(), name);
    }
    if let Ok(glob) = word.parse::<Glob>() {
        let pods = Resource::namespaced("v1", "Pod", "pods");
        let again: Glob = glob.to_string().parse().expect("a glob prints as a glob");
        assert_eq!(again.matches(&pods), glob.matches(&pods));
    }
    if let Ok(rate) = cli::rate(&word) {
        api_client::RateLimit::new(rate, u32::MAX);
    }
    let Ok(duration) = cli::duration(&word) else { return false };
    assert_eq!(cli::duration(&text::duration(duration)), Ok(duration));
    true
}
