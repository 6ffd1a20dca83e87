//! The operators' rules, held to deletes that were recorded beside the real operators.

use harness::predictions::{Score, replay};

#[test]
fn impact_predicts_what_the_real_operators_did() {
    let fixtures = replay();
    assert!(!fixtures.is_empty());
    for (name, runs) in fixtures {
        let score = Score::of(&runs);
        let faults = Vec::from_iter(score.faults());
        assert!(faults.is_empty(), "{name}: {faults:#?}");
        assert!(score.right > 0 && score.unknown == 0, "{name}: {score}");
    }
}
