//! An object with references, read in full.

mod packed;

use std::sync::Arc;

use api_client::{Item, Manager};
use api_types::{Meta, OwnerRef, Resource, Result};
use ownership::{
    catalog::Verdict,
    snapshot::{FieldManager, Link, Owner, Seen, Snapshot},
};
pub use packed::Packed;

/// An object as it was listed, before its owners are looked up.
#[derive(Debug, Clone)]
pub struct Child {
    pub object: Seen,
    /// One for each reference.
    pub writers: Vec<Option<FieldManager>>,
}

impl Child {
    /// `None` if the object asks to be ignored.
    pub fn read(resource: &Arc<Resource>, item: &Item) -> Result<Option<Self>> {
        let meta = item.meta()?;
        if meta.is_ignored() {
            return Ok(None);
        }
        let writers = writers(&meta, &item.managers()?);
        let (labels, annotations) = Default::default();
        let object =
            Seen { resource: resource.clone(), meta: Meta { labels, annotations, ..meta } };
        Ok(Some(Self { object, writers }))
    }

    /// `judge` gives each reference's verdict and owner.
    pub fn snapshot(&self, mut judge: impl FnMut(&OwnerRef) -> (Verdict, Owner)) -> Snapshot {
        let link = |(reference, writer): (&OwnerRef, &Option<FieldManager>)| {
            let (verdict, owner) = judge(reference);
            Link { writer: writer.clone(), ..Link::new(reference, verdict, owner) }
        };
        let links = self.object.meta.owner_references.iter().zip(&self.writers).map(link).collect();
        Snapshot { object: self.object.clone(), links, collecting: None }
    }
}

/// The field manager that last wrote each of the object's references.
pub(crate) fn writers(meta: &Meta, managers: &[Manager]) -> Vec<Option<FieldManager>> {
    let writer = |reference: &OwnerRef| {
        let key = format!("k:{}", serde_json::json!({"uid": reference.uid}));
        let owns =
            |fields: &serde_json::Value| !fields["f:metadata"]["f:ownerReferences"][&key].is_null();
        let writers = managers.iter().filter(|manager| owns(&manager.fields));
        let writers = writers
            .map(|m| FieldManager { name: m.manager.clone(), applies: m.operation == "Apply" });
        writers.max_by_key(|writer| writer.applies)
    };
    meta.owner_references.iter().map(writer).collect()
}
