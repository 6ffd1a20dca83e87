//! Notices that etcd has been restored from a backup.
//!
//! The API server accepts a watch from a revision that it has not reached, and sends nothing until
//! it gets there. So a watch that resumes has to check that its revision is still part of the
//! cluster's history.

use api_types::{Category, Meta, Name, Query, Result};
use tokio::sync::watch::Receiver;

use super::{Cluster, Item, Page, Request, pages::METADATA_LIST, question::Question};

/// The newest object that a watch has seen. A restore undoes the newest changes first.
#[derive(Default)]
pub(super) struct Newest(Option<(Name, u64)>);

impl Newest {
    pub(super) fn applied(&mut self, meta: &Meta) {
        let Ok(revision) = meta.resource_version.parse() else { return };
        if self.0.as_ref().is_none_or(|(_, newest)| revision > *newest) {
            self.0 = Some((meta.key(), revision));
        }
    }

    pub(super) fn deleted(&mut self, meta: &Meta) {
        self.0.take_if(|(name, _)| *name == meta.key());
    }
}

impl Cluster {
    /// How many rollbacks of etcd this process has noticed.
    pub fn rollbacks(&self) -> u64 {
        *self.rollbacks.borrow()
    }

    pub(super) fn on_rollback(&self) -> Receiver<u64> {
        self.rollbacks.subscribe()
    }

    /// Makes every watch of this cluster list again. `known` is [`Cluster::rollbacks`] as of the
    /// read that has proved to be undone, so that one rollback is counted once.
    pub fn report_rollback(&self, known: u64, evidence: &str) {
        let is_news = self.rollbacks.send_if_modified(|count| {
            let is_news = *count == known;
            *count += u64::from(is_news);
            is_news
        });
        if is_news {
            tracing::warn!(
                reason = "EtcdRestored",
                "etcd seems to have been restored, so everything is listed again: {evidence}"
            );
        }
    }

    /// Returns the evidence, if the history that a watch has followed up to `version` has been
    /// undone. It reads one object, or two if that has changed meanwhile.
    pub(super) async fn find_rollback(
        &self,
        watched: &Query,
        version: &str,
        Newest(newest): &Newest,
    ) -> Result<Option<String>> {
        let Ok(seen) = version.parse::<u64>() else { return Ok(None) };
        let query = match newest {
            Some((name, _)) => Query::one(&watched.resource, name.namespace(), name.name()),
            // With a selector, the API server would search the whole type for one match.
            None => watched.clone().labels(""),
        };
        let page = self.first_of(&query, "").await?;
        let Ok(now) = page.resource_version.parse::<u64>() else { return Ok(None) };
        if now < seen {
            return Ok(Some(format!("the revision of {watched} went back from {seen} to {now}")));
        }
        let Some((name, revision)) = newest else { return Ok(None) };
        let found = |page: &Page| {
            let item = page.items.iter().find(|item| Question::new(&query).is_about(item));
            item.and_then(|item: &Item| item.outline().ok()?.resource_version.parse::<u64>().ok())
        };
        let is_undone = match found(&page) {
            Some(current) if current <= seen => current != *revision,
            _ => {
                let then = format!("{seen}&resourceVersionMatch=Exact");
                match self.first_of(&query, &then).await {
                    Ok(page) => page.resource_version == version && found(&page) != Some(*revision),
                    // The watch itself will be refused if it cannot replay that much.
                    Err(error) if error.is(Category::Expired) || error.is(Category::Refused) => {
                        false
                    }
                    Err(error) => return Err(error),
                }
            }
        };
        let resource = &watched.resource;
        Ok(is_undone.then(|| format!("{resource} {name} no longer has its revision {revision}")))
    }

    /// An empty `version` asks for the present.
    async fn first_of(&self, query: &Query, version: &str) -> Result<Page> {
        let url = query.url(&format!("limit=1&resourceVersion={version}"));
        Page::parse(&self.call(Request::get(&url, METADATA_LIST)).await?)
    }
}
