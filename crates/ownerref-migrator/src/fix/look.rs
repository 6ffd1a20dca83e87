//! One look of `fix`: plans from an audit and prints that plan, a part at a time.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

use api_types::Result;
use audit::Cases;
use common::{
    output::{LINES_AT_ONCE, Printer},
    run::once::{Line, Once, Printout},
};

use super::left;
use crate::{Migrator, key::Key, plan::collect::GRACE};

#[derive(Default)]
pub struct Look {
    /// The objects that the plan writes to.
    pub writing: Vec<Key>,
    /// How many objects could not be planned in full.
    pub unplanned: usize,
    /// Whether `--grace` holds a write back.
    pub is_waiting: bool,
}

/// Prints a line that is no write only in the first look that has it.
pub struct Looks {
    printer: Printer,
    hasher: RandomState,
    shown: HashSet<u64>,
    is_first: bool,
}

impl Looks {
    pub fn new(printer: Printer) -> Self {
        Self { printer, hasher: RandomState::new(), shown: HashSet::new(), is_first: true }
    }

    pub async fn next(&mut self, once: &Once<Migrator>, cases: &Cases) -> Result<Look> {
        // Children of one owner are kept together, so that their writes share the live read of it.
        let mut places = Vec::from_iter(cases.places());
        places.sort_by_key(|place| {
            cases.node(*place).references().next().map(|it| (&it.name, &it.uid))
        });
        let (mut look, mut printout) = (Look::default(), Printout::new(self.printer));
        let mut has_news = std::mem::take(&mut self.is_first);
        for places in places.chunks(LINES_AT_ONCE) {
            let keys = Vec::from_iter(places.iter().map(|place| Key::from(cases.node(*place))));
            let (mut lines, unplanned) = once.lines(keys.clone()).await;
            left::explain(
                &mut lines,
                places.iter().map(|place| cases.get(*place)),
                once.controller(),
            );
            let writes = lines.iter().filter(|line| line.is_write);
            let writing: HashSet<_> = writes.map(|line| &line.key).collect();
            look.writing.extend(keys.into_iter().filter(|key| writing.contains(&key.to_string())));
            look.unplanned += unplanned;
            look.is_waiting |= lines.iter().any(|line| line.reason == GRACE);
            lines.retain(|line| self.is_news(line));
            has_news |= !lines.is_empty();
            once.show(&lines, &mut printout)?;
        }
        if has_news {
            printout.finish()?;
        }
        Ok(look)
    }

    fn is_news(&mut self, line: &Line) -> bool {
        line.is_write || self.shown.insert(self.hasher.hash_one((&line.key, &line.message)))
    }
}
