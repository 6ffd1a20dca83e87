//! Runs the two halves of reading side by side. Another thread unpacks, cuts and parses the files,
//! while the caller's thread shows them to the visitor.

use std::{
    sync::{
        atomic::{AtomicUsize, Ordering},
        mpsc::{self, Receiver},
    },
    thread,
};

use api_types::{Error, Result};

use super::{
    File, Found, Visitor,
    lists::Opener,
    queue::{Batch, Entry, Queue, parser_failed},
};

/// Visits the files that `add_files` puts into the queue.
pub(super) fn run(
    visitor: &mut dyn Visitor,
    add_files: impl FnOnce(&mut Queue<'_>) -> Result<()> + Send,
) -> Result<()> {
    let ((sender, receiver), abandoned) = (mpsc::sync_channel(1), &AtomicUsize::new(0));
    let read = move || {
        let mut queue = Queue::new(sender, abandoned);
        let added = add_files(&mut queue);
        queue.finish().and(added)
    };
    thread::scope(|scope| {
        let reader = thread::Builder::new().spawn_scoped(scope, read);
        let reader = reader.map_err(|error| Error::from_chain("Runtime", &error))?;
        let visited = visit(receiver, visitor, abandoned);
        visited.and(reader.join().unwrap_or_else(|_| Err(parser_failed())))
    })
}

/// It drops the receiver when it fails, which stops the other thread.
fn visit(
    batches: Receiver<Batch>,
    visitor: &mut dyn Visitor,
    abandoned: &AtomicUsize,
) -> Result<()> {
    let (mut file, mut number, mut opener, mut problem) =
        (File::default(), 0, Opener::default(), None);
    for entry in batches.into_iter().flatten() {
        match entry {
            Entry::Start(next) => {
                visitor.start_file(&next);
                (file, number, opener) = (next, number + 1, Opener::default());
            }
            Entry::Content(_) if problem.is_some() => {}
            Entry::Content(pieces) => {
                let visit = &mut |found: Found<'_>| visitor.found(&file, found);
                let open = |piece| opener.open(piece, visit);
                problem = pieces.and_then(|it| it.into_iter().try_for_each(open)).err();
                if problem.is_some() {
                    abandoned.store(number, Ordering::Relaxed);
                }
            }
            Entry::End(cut) => visitor.end_file(&file, problem.take().map_or(cut, Err))?,
        }
    }
    Ok(())
}
