//! `kubectl ownerrefs delete` on the random graphs and situations, with operators added to them.
//!
//! `case` draws the operators and `operator` imitates them. `model` gives a case to the ownership
//! model, `orders` searches there for a clean order, and `play` runs the command on a control plane.

mod case;
mod model;
mod operator;
mod orders;
mod play;

use std::fmt;

pub use play::{on_graphs, on_situations};

use crate::graphs::Graph;
use case::Case;
use model::Model;

/// Each list has a description of every delete of its kind.
#[derive(Default)]
pub struct Score {
    pub deletes: usize,
    pub accepted: usize,
    /// The seeds of the accepted deletes that have more than one stage.
    pub reordered: Vec<u64>,
    /// How many of those a plain `kubectl delete` leaves hanging, and how many more it leaves
    /// unfinished as a request is refused. Without a control plane, this is the model's word.
    pub plain: Option<(usize, usize)>,
    /// It was refused, although some order is clean.
    pub missed: Vec<String>,
    /// It was refused, and there were too many orders to try them all.
    pub undecided: Vec<String>,
    /// It left something stuck, took something that it had not listed, or stopped half way.
    pub faults: Vec<String>,
}

impl Score {
    /// The share that is accepted of the deletes that have a clean order.
    pub fn acceptance(&self) -> f64 {
        self.accepted as f64 / (self.accepted + self.missed.len()) as f64
    }

    fn accept(&mut self, case: &Case, stages: usize) {
        (self.deletes, self.accepted) = (self.deletes + 1, self.accepted + 1);
        self.reordered.extend((stages > 1).then_some(case.seed));
    }

    fn refuse(&mut self, case: &Case, model: &Model, said: &str) {
        self.deletes += 1;
        match orders::search(model) {
            orders::Found::Order(order) => {
                self.missed.push(format!("{case}  a clean order begins with {order:?}\n{said}"));
            }
            orders::Found::TooMany => self.undecided.push(format!("{case}{said}")),
            orders::Found::None => {}
        }
    }

    fn add(mut self, other: Self) -> Self {
        self.deletes += other.deletes;
        self.accepted += other.accepted;
        self.reordered.extend(other.reordered);
        self.missed.extend(other.missed);
        self.undecided.extend(other.undecided);
        self.faults.extend(other.faults);
        self
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { deletes, accepted, reordered, plain, .. } = self;
        let (share, reordered) = (100.0 * self.acceptance(), reordered.len());
        writeln!(
            f,
            "{deletes} deletes: {accepted} accepted, {share:.1}% of those with a clean order"
        )?;
        writeln!(f, "{reordered} had more than one stage")?;
        if let Some((hung, refused)) = plain {
            writeln!(
                f,
                "of those, kubectl delete left {hung} hanging, and failed on {refused} more"
            )?;
        }
        let lists = [
            ("went wrong", &self.faults),
            ("were refused although an order is clean", &self.missed),
            ("were refused, and have too many orders to try", &self.undecided),
        ];
        crate::score::write_lists(f, &lists)
    }
}

/// Holds the model's stages against the search of all orders, with no control plane.
pub fn in_the_model(graphs: impl IntoIterator<Item = Graph>) -> Score {
    let mut score = Score::default();
    for graph in graphs {
        let objects = graph.imagined();
        let case = Case::of_graph(&graph, &objects);
        let model = Model::new(&case, &case.imagine(objects.into_values().collect()));
        let (staged, allowed) = (model.stages(), orders::allowed(&model));
        let sent = staged.stages.list.iter().flat_map(|it| &it.objects);
        // A second delete of an object that is terminating changes nothing.
        let mut beyond =
            sent.filter(|id| !allowed.contains(id)).map(|id| model.cluster.graph.node(*id));
        if let Some(object) = beyond.find(|it| it.deleted_at().is_none()) {
            score.faults.push(format!("{case}  the plain delete could leave {object}"));
        }
        match orders::is_clean(&staged) {
            true => {
                score.accept(&case, staged.stages.list.len());
                score.plain.get_or_insert_default().0 += usize::from(model.may_hang());
            }
            false => score.refuse(&case, &model, ""),
        }
    }
    score
}
