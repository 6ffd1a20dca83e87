//! One costly fixture for many tests.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

/// How many seconds a fixture is kept unused. Tests run in name order, so a module's are adjacent.
const LINGER: u32 = 45;

/// A fixture that is made on first use, and dropped once no test has held it for a while.
///
/// ```text
/// static PLANE: Shared<Plane> = Shared::new(Plane::start);
/// let plane = PLANE.get();
/// let namespace = plane.namespace("rewrite");
/// ```
pub struct Shared<T> {
    make: fn() -> T,
    slot: Mutex<Option<(Arc<T>, u32)>>,
}

impl<T: Send + Sync> Shared<T> {
    /// A fixture that `make` will make.
    pub const fn new(make: fn() -> T) -> Self {
        Self { make, slot: Mutex::new(None) }
    }

    /// The fixture. Hold it for the whole test.
    pub fn get(&'static self) -> Arc<T> {
        let mut slot = self.slot.lock();
        let (fixture, idle) = slot.get_or_insert_with(|| {
            let fixture = Arc::new((self.make)());
            std::thread::spawn(|| self.drop_when_idle());
            (fixture, 0)
        });
        *idle = 0;
        Arc::clone(fixture)
    }

    fn drop_when_idle(&self) {
        let expired = |(fixture, idle): &mut (Arc<T>, u32)| {
            *idle = if Arc::strong_count(fixture) == 1 { *idle + 1 } else { 0 };
            *idle > LINGER
        };
        while self.slot.lock().take_if(expired).is_none() {
            std::thread::sleep(Duration::from_secs(1));
        }
    }
}
