//! `delete` on the random graphs and situations. `KINSHIP_SEED`, `KINSHIP_GRAPHS` and
//! `KINSHIP_DELETES` choose other samples.

use harness::deletes::{Score, in_the_model, on_graphs, on_situations};
use harness::graphs::{Graph, seeds};
use harness::situations::sample;

#[track_caller]
fn assert_good(score: &Score) {
    println!("{score}");
    assert!(score.faults.is_empty() && !score.reordered.is_empty(), "{score}");
    // One refusal is more than 5% of a small sample.
    assert!(score.acceptance() >= 0.95 || score.missed.len() <= 1, "{score}");
}

#[test]
fn the_model_finds_an_order_where_there_is_one() {
    assert_good(&in_the_model(seeds(100).map(Graph::new)));
}

#[test]
fn a_few_graphs_go_as_planned() {
    assert_good(&on_graphs(seeds(12).map(Graph::new).collect(), false));
}

#[test]
fn a_few_situations_go_as_planned() {
    assert_good(&on_situations(sample(6), false));
}

#[test]
#[ignore = "it takes minutes"]
fn sweep_of_the_model() {
    assert_good(&in_the_model(seeds(2000).map(Graph::new)));
}

#[test]
#[ignore = "it takes minutes"]
fn sweep_of_graphs() {
    let score = on_graphs(seeds(180).map(Graph::new).collect(), true);
    assert_good(&score);
    assert!(
        score.plain.is_some_and(|(hung, _)| hung > 0),
        "the operators work without their parts"
    );
}

#[test]
#[ignore = "it takes minutes"]
fn sweep_of_situations() {
    let score = on_situations(sample(120), true);
    assert_good(&score);
    assert!(
        score.plain.is_some_and(|(hung, _)| hung > 0),
        "the operators work without their parts"
    );
}
