//! The ownership model on random graphs: against the real control plane, and against itself.

mod dumps;
mod operators;
mod orders;
mod settled;
mod side_effects;
mod situations;

use harness::graphs::{Graph, differential, seeds};

#[test]
fn impact_predicts_what_the_real_control_plane_does() {
    let score = differential(seeds(60).map(Graph::new));
    println!("{score}");
    // The real order of events varies, so only a large sample can be held to a rate of errors.
    let is_large = score.graphs >= 1000;
    let is_too_often_wrong = is_large && score.wrong * 1000 > score.listed() - score.unknown();
    if score.unannounced + score.unexplained > 0 || is_too_often_wrong {
        panic!("{score}\nThe first of those, shrunk:\n{}", score.shrunk().unwrap_or_default());
    }
    // Races come several objects at a time, so a small sample says little about their share.
    let allowed = if is_large { 0.02 } else { 0.05 };
    assert!(score.unknown() as f64 <= allowed * score.listed() as f64, "{score}");
    if score.graphs >= 60 {
        let kinds = ["deleted", "kept", "leaked", "stuck"];
        assert!(
            kinds.iter().all(|it| score.outcomes.contains_key(*it)) && score.waiting > 0,
            "{score}"
        );
    }
}
