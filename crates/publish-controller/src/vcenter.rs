//! Our dealings with vCenter: what we ask it, what we have it do, and the uploads under way.

mod ask;
mod calls;
mod effect;
mod slots;

use std::{fmt::Display, sync::Arc};

use api_types::Name;
pub use calls::Attempt;
use calls::Calls;
use common::Queue;
pub use effect::{Effect, Method};
pub use slots::Slot;
use slots::Slots;

use crate::Key;

/// The extra-config key by which a template names the request that made it.
pub const TEMPLATE_MARKER: &str = "vmservice.vmpub.uuid";

pub struct Vcenter {
    pub client: vsphere::Client,
    queue: Queue<Key>,
    pub slots: Arc<Slots>,
    pub calls: Calls,
}

impl Vcenter {
    pub fn new(client: vsphere::Client, max_uploads: usize, queue: &Queue<Key>) -> Self {
        let waker = queue.clone();
        let slots = Slots::new(max_uploads, move |name: Name| waker.add(Key::Request(name)));
        Self { client, queue: queue.clone(), slots, calls: Calls::default() }
    }
}

/// Makes an error into a sentence that names the call and its object.
trait Named<T> {
    fn named(self, call: &str, object: impl Display) -> Result<T, String>;
}

impl<T> Named<T> for vsphere::Result<T> {
    fn named(self, call: &str, object: impl Display) -> Result<T, String> {
        self.map_err(|error| format!("{call} {object}: {error}"))
    }
}
