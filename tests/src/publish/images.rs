//! Turns library items into `VirtualMachineImage` objects, which is another controller's job.

use std::collections::HashSet;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{IMAGE, ITEM};
use crate::{Client, Object, Verb};

const POLL: Duration = Duration::from_millis(50);

/// A finished library item or template.
#[derive(Clone, Debug)]
pub struct Product {
    /// The name of its `ContentLibrary`.
    pub library: String,
    pub id: String,
    pub name: String,
}

impl Product {
    pub fn new(library: &str, id: &str, name: &str) -> Self {
        Self { library: library.into(), id: id.into(), name: name.into() }
    }

    pub fn image_name(&self) -> String {
        format!("vmi-{}", self.id)
    }

    /// Creates its `ContentLibraryItem` and its image, and gives the image.
    #[track_caller]
    pub fn make_image(&self, client: &Client, namespace: &str) -> Value {
        make_images(std::slice::from_ref(self), client, namespace).remove(0)
    }

    /// As [`Product::make_image`], for an item that is older than any torn request's end.
    #[track_caller]
    pub fn make_old_image(&self, client: &Client, namespace: &str) -> Value {
        let image = self.make_image(client, namespace);
        client.status(&self.item(namespace), json!({"creationTime": "2026-01-01T10:01:00Z"}));
        image
    }

    fn item(&self, namespace: &str) -> Value {
        let spec = json!({"spec": {"id": self.id, "libraryName": self.library}});
        ITEM.named(namespace, &format!("clitem-{}", self.id)).with(spec)
    }

    fn image(&self, item: &Value) -> Value {
        IMAGE.named(item.namespace(), &self.image_name()).with(json!({
            "spec": {"providerRef": {"apiVersion": ITEM.0, "kind": ITEM.1, "name": item.name()}},
            "status": {"name": self.name, "providerItemID": self.id},
        }))
    }
}

/// Several at a time, so as to keep up with a controller that publishes thousands.
#[track_caller]
fn make_images(products: &[Product], client: &Client, namespace: &str) -> Vec<Value> {
    let items = client.create_all(products.iter().map(|product| product.item(namespace)));
    let images = Vec::from_iter(products.iter().zip(&items).map(|(it, item)| it.image(item)));
    client.create_all(images.clone());
    client.bulk(16, images.into_iter().map(|image| (Verb::Status(image["status"].clone()), image)))
}

/// Makes an image of each product, once, until it is dropped.
pub struct ImageMaker(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl ImageMaker {
    pub fn start(
        client: &Client,
        namespace: &str,
        products: impl Fn() -> Vec<Product> + Send + 'static,
    ) -> Self {
        let (client, namespace) = (client.clone(), namespace.to_owned());
        let (stop, stopped) = mpsc::channel();
        let images = client.list(IMAGE, &namespace);
        let mut made: HashSet<_> = images.iter().map(|image| image.name().to_owned()).collect();
        let work = move || {
            let mut pause = POLL;
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let (start, mut new) = (Instant::now(), products());
                new.retain(|product| made.insert(product.image_name()));
                // Asking for thousands of products must not take a core from the controller.
                pause = POLL.max(start.elapsed() * 10);
                make_images(&new, &client, &namespace);
            }
        };
        Self(Some((stop, std::thread::spawn(work))))
    }
}

impl Drop for ImageMaker {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
