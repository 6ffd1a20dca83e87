//! Safety rule 12 on realistic applications, beside every controller of kube-controller-manager.

use harness::situations::{differential, sample};

#[test]
fn a_delete_is_called_clean_exactly_when_it_does_no_harm() {
    let score = differential(sample(20));
    println!("{score}");
    assert!(score.unannounced.is_empty() && score.missed.is_empty(), "{score}");
    // One race that ends well is more than 2% of a small sample.
    assert!(score.false_alarms.len() <= (score.harmless / 50).max(1), "{score}");
    if score.deletes >= 20 {
        assert!(score.harmless * 2 > score.deletes && score.harms.contains_key("hung"), "{score}");
    }
}
