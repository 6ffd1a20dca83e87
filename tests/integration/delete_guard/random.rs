//! Every single delete of the random graphs of both generators.

use harness::protection::trials::{Score, on_graphs, on_situations, seeds};

fn assert_sound(score: &Score) {
    println!("{score}");
    assert!(score.lost.is_empty(), "{score}");
    assert!(score.refused_late.is_empty(), "{score}");
    // One race that ends well is about 2% of a small sample.
    assert!(score.refused_needlessly.len() <= (score.harmless / 50).max(1), "{score}");
    assert!(score.refused_by_lien > 0 && score.harmless > 0, "{score}");
}

#[test]
fn no_delete_in_a_graph_of_owners_takes_a_protected_object() {
    assert_sound(&on_graphs(seeds(2)));
}

#[test]
fn no_delete_in_a_realistic_application_takes_a_protected_object() {
    assert_sound(&on_situations(seeds(1)));
}
