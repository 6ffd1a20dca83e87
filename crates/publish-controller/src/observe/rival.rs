//! Notices that VM Operator's publish controllers are running too.

use std::sync::{Arc, OnceLock};

use api_client::Cache;
use api_types::{Meta, Name, Result};
use common::Scope;

use crate::{
    api::{By, Request, has_upstream_finalizer, origin},
    settings::Settings,
};

/// The first object that gave VM Operator away. Its falling silent proves nothing, so this stays.
#[derive(Clone, Default)]
pub struct Rival(Arc<OnceLock<Name>>);

impl Rival {
    /// Judges a change after the first list. A finalizer that was there before it may be a relic,
    /// and so is one that a restored object arrives with.
    pub fn notice(&self, scope: &Scope, old: Option<&Meta>, new: Option<&Meta>) {
        let Some(new) = new.filter(|new| has_upstream_finalizer(new) && scope.contains(new)) else {
            return;
        };
        let has_appeared = match old.filter(|old| old.uid == new.uid) {
            Some(old) => !has_upstream_finalizer(old),
            None => !origin::is_restored(new),
        };
        if has_appeared {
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
        let in_scope = |by: By<'_>| -> Result<Vec<_>> {
            let mut found = requests.indexed(&by.within(""))?;
            found.retain(|request| settings.scope.contains(&request.metadata));
            Ok(found)
        };
        if self.0.get().is_none()
            && settings.standalone
            && !settings.take_over
            && !in_scope(By::Rivalled)?.is_empty()
        {
            let mut claimed = in_scope(By::UpstreamFinalizer)?;
            claimed.retain(|request| !origin::is_restored(&request.metadata));
            if let Some(newest) = claimed.iter().max_by_key(|r| r.metadata.creation_timestamp) {
                self.0.get_or_init(|| newest.metadata.key());
            }
        }
        Ok(self.0.get().cloned())
    }
}
