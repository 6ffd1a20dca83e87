//! Our dealings with vCenter: what we ask it, what we have it do, and the uploads under way.

mod ask;
mod calls;
mod effect;
mod slots;

use std::sync::Arc;

pub use calls::Attempt;
use calls::Calls;
use common::{Name, Queue};
pub use effect::{Effect, Method};
pub use slots::Slot;
use slots::Slots;

use crate::Key;

/// The extra-config key by which a template names the request that made it.
pub const TEMPLATE_MARKER: &str = "vmservice.vmpub.uuid";

pub struct Vcenter {
    client: vsphere::Client,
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

    pub async fn logout(&self) {
        self.client.logout().await;
    }
}
