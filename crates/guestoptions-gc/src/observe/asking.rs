//! What to ask vCenter, and when.

use std::{sync::Arc, time::Duration};

use common::{Name, Result};

use super::Observer;
use crate::{
    api::{self, ConfigOptions},
    snapshot::Source,
    vcenter::Question,
};

/// How often to look for a question that has come due.
const TICK: Duration = Duration::from_millis(500);

impl Observer {
    /// A standby asks nothing and forgets what it knew, so that a new leader starts fresh.
    pub(super) async fn keep_asking(self: Arc<Self>) {
        let Some(vcenter) = &self.vcenter else { return };
        loop {
            let open = if self.context.is_leader() { self.questions() } else { Vec::new() };
            match vcenter.next(open) {
                Some(question) => {
                    if vcenter.ask(question).await {
                        self.context.queue.extend(self.keys());
                    }
                }
                None => drop(tokio::time::timeout(TICK, self.new_questions.notified()).await),
            }
        }
    }

    /// For `plan`, which needs the answers before it can know its keys.
    pub(super) async fn ask_all(&self) {
        let Some(vcenter) = &self.vcenter else { return };
        self.context.sources.settled().await;
        for question in self.questions() {
            vcenter.ask(question).await;
        }
    }

    fn questions(&self) -> Vec<Question> {
        let versions = self.all_versions().unwrap_or_default().into_iter();
        let ours = versions.filter(|v| !v.follows_status() && !matches!(v.source, Source::Nowhere));
        ours.filter_map(|version| self.question(&version.options).ok()?).collect()
    }

    /// `None` unless all of its targets are there: without one, the wrong cluster may be asked.
    pub(super) fn question(&self, options: &ConfigOptions) -> Result<Option<Question>> {
        let mut clusters = Vec::new();
        for owner in &options.metadata.owner_references {
            if owner.is(api::GROUP, api::CONFIG_TARGET) {
                let target = self.targets.get(&Name::new("", &owner.name))?;
                let target = target.filter(|target| target.metadata.uid == owner.uid);
                clusters.push(target.map(|target| target.spec.id.id.clone()));
            }
        }
        Ok(clusters.into_iter().min().flatten().map(|cluster| Question {
            uid: options.metadata.uid.clone(),
            cluster,
            hardware_version: options.spec.hardware_version.clone(),
        }))
    }
}
