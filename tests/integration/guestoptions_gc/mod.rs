//! guestoptions-gc, under its chart's rights, beside the real garbage collector.

mod absence;
mod companion;
mod discovery;
mod guards;
mod schema;
mod standalone;

use std::{ops::Deref, sync::Arc};

use harness::{Controller, Plane, Release, Shared, eventually, guestoptions::*};
use parking_lot::{Mutex, MutexGuard};

/// The shared plane, emptied. Its objects are cluster-scoped, so tests take turns.
struct Turn {
    plane: Arc<Plane>,
    _turn: MutexGuard<'static, ()>,
}

fn turn() -> Turn {
    static PLANE: Shared<Plane> = Shared::new(plane);
    static TURN: Mutex<()> = Mutex::new(());
    let turn = Turn { plane: PLANE.get(), _turn: TURN.lock() };
    for kind in [GUEST, VERSION, TARGET] {
        turn.list(kind, "").iter().for_each(|object| force_delete(&turn, object));
    }
    turn
}

impl Deref for Turn {
    type Target = Plane;

    fn deref(&self) -> &Plane {
        &self.plane
    }
}

fn companion(plane: &Plane) -> Release<'_> {
    plane.release(NAME).install()
}

/// Waits until the controller has planned every key of a quiet cluster at least once.
fn wait_idle(controller: &Controller, keys: usize) {
    controller.wait_metric("kinship_reconciles_total", &[], |count| count >= keys as f64);
    eventually("an empty queue", || controller.metric("kinship_queue_depth", &[]) == 0.0);
}

fn deletes(release: &Release) -> Vec<String> {
    let writes = release.writes().into_iter();
    writes.filter(|write| write.verb == "delete" && write.succeeded()).map(|w| w.name).collect()
}
