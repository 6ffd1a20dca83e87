//! Reads what has become of the objects of a plan.

use std::collections::BTreeMap;

use api_types::{Category, Query, Result, Target};
use futures::{StreamExt, TryStreamExt, stream};
use ownership::{builtin::Builtin, snapshot::Seen};
use reader::lookup;

use crate::{impact::selection::read_all, subject::Place};

const TYPES_AT_ONCE: usize = 4;

#[derive(Clone)]
pub(super) enum Now {
    There(Box<Seen>),
    Gone,
    /// It is gone, and another object has its name.
    Replaced,
}

impl Now {
    pub(super) fn there(self) -> Option<Seen> {
        match self {
            Self::There(object) => Some(*object),
            Self::Gone | Self::Replaced => None,
        }
    }
}

/// What has become of each of the objects, in their order. A read that fails is an error.
pub(super) async fn look(place: &Place, objects: &[Target]) -> Result<Vec<Now>> {
    let mut by_type = BTreeMap::<_, Vec<_>>::new();
    for (index, object) in objects.iter().enumerate() {
        by_type.entry(&object.resource).or_default().push(index);
    }
    let reads = stream::iter(by_type.values()).map(async |indices| {
        let queries = Vec::from_iter(indices.iter().map(|it| objects[*it].query().metadata()));
        match read_all(place, &queries).await {
            Ok(found) => Ok(Vec::from_iter(indices.iter().copied().zip(found))),
            Err(error)
                if error.is(Category::NotServed) && has_no_crd(place, &queries[0]).await? =>
            {
                Ok(Vec::new())
            }
            Err(error) => Err(error),
        }
    });
    let found: Vec<_> = reads.buffered(TYPES_AT_ONCE).try_collect().await?;
    let mut all = vec![Now::Gone; objects.len()];
    for (index, found) in found.into_iter().flatten() {
        for object in found {
            let is_it = object.meta.uid == objects[index].uid;
            all[index] = if is_it { Now::There(object.into()) } else { Now::Replaced };
        }
    }
    Ok(all)
}

/// Those of the objects that are still there, as they are now.
pub(super) async fn still_there(place: &Place, objects: &[Target]) -> Result<Vec<Seen>> {
    Ok(look(place, objects).await?.into_iter().filter_map(Now::there).collect())
}

/// A custom type that is not served has no objects only if its CRD is gone.
async fn has_no_crd(place: &Place, Query { resource, .. }: &Query) -> Result<bool> {
    let crd = Query::one(Builtin::Crd.resource(), "", &resource.to_string());
    Ok(!resource.is_built_in() && lookup::read(&place.source, &crd).await?.is_none())
}
