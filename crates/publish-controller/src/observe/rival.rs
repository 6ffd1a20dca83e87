//! Notices that VM Operator's publish controllers are running too.

use std::sync::{Arc, OnceLock};

use common::{Cache, Meta, Name, Result};

use crate::{
    api::{By, Request, has_upstream_finalizer},
    settings::Settings,
};

/// The first object that gave VM Operator away. Its falling silent proves nothing, so this stays.
#[derive(Clone, Default)]
pub struct Rival(Arc<OnceLock<Name>>);

impl Rival {
    /// Judges a change after the first list. A finalizer that was there before it may be a relic.
    pub fn notice(&self, old: Option<&Meta>, new: Option<&Meta>) {
        let Some(new) = new.filter(|new| has_upstream_finalizer(new)) else { return };
        if !old.is_some_and(|old| old.uid == new.uid && has_upstream_finalizer(old)) {
            self.0.get_or_init(|| {
                let key = new.key();
                tracing::warn!(
                    %key,
                    reason = "VMOperatorPublishing",
                    "VM Operator's finalizer has appeared, so no more uploads start"
                );
                key
            });
        }
    }

    /// What this process has noticed, or an earlier one has left in a waiting request's status.
    /// `--take-over` is the user's word that what an earlier one saw is over.
    pub fn recall(&self, settings: &Settings, requests: &Cache<Request>) -> Result<Option<Name>> {
        if self.0.get().is_none()
            && settings.standalone
            && !settings.take_over
            && !requests.indexed(&By::Rivalled.within(""))?.is_empty()
        {
            let claimed = requests.indexed(&By::UpstreamFinalizer.within(""))?;
            if let Some(newest) = claimed.iter().max_by_key(|r| r.metadata.creation_timestamp) {
                self.0.get_or_init(|| newest.metadata.key());
            }
        }
        Ok(self.0.get().cloned())
    }
}
