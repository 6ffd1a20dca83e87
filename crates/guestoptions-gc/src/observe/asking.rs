//! What to ask vCenter, and when.

use std::{sync::Arc, time::Duration};

use common::{Error, Name, Result};
use vsphere::{MoRef, Need, Needs};

use super::{Observer, discovery};
use crate::{
    api::{self, ConfigOptions},
    snapshot::{Report, Source},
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
        if let Err(error) = vcenter.client.check_access(&self.needs()).await {
            self.context.fail_plan(&Error::new("VCenterFailed", error.to_string()));
        }
        for question in self.questions() {
            vcenter.ask(question).await;
        }
    }

    /// It only reads each target's cluster.
    pub(super) fn needs(&self) -> Needs {
        let targets = self.targets.list("").unwrap_or_default();
        let targets = targets.iter().filter(|target| !target.metadata.is_ignored());
        let cluster = |id: &str| Some(MoRef::new("ClusterComputeResource", id));
        let need = |on| Need { on, privileges: vec!["System.Read", "System.View"] };
        Needs {
            libraries: false,
            privileges: targets.map(|it| need(cluster(&it.spec.id.id))).collect(),
        }
    }

    fn questions(&self) -> Vec<Question> {
        let targets = self.targets.list("").ok().filter(|_| self.args.discover_versions);
        let of_targets = targets.iter().flatten().filter_map(|target| discovery::question(target));
        let versions = self.all_versions().unwrap_or_default().into_iter();
        let ours = versions.filter(|v| !v.follows_status() && !matches!(v.source, Source::Nowhere));
        let of_versions = ours.flat_map(|it| self.questions_about(&it.options).unwrap_or_default());
        of_targets.chain(of_versions).collect()
    }

    /// The questions about a version, of which the last one counts. With `--discover-versions`, a
    /// cluster that has dropped it does not speak for the others, so the next one is asked.
    pub(super) fn questions_about(&self, options: &ConfigOptions) -> Result<Vec<Question>> {
        let version = &options.spec.hardware_version;
        let mut clusters = self.owning_clusters(options)?;
        match self.discovery()?.filter(|_| !clusters.is_empty()) {
            None => clusters.truncate(1),
            Some(discovery) => {
                let may_have = |it: &Report| it.is_awaited() || it.has(version) == Some(true);
                clusters.extend(discovery.whose(may_have).map(|it| it.spec.id.id.clone()));
            }
        }
        let question = |cluster| Question {
            uid: options.metadata.uid.clone(),
            cluster,
            hardware_version: Some(version.clone()),
        };
        let lacks_it = |question: &Question| {
            let outcome = self.vcenter.as_ref().and_then(|vcenter| vcenter.options(question));
            matches!(outcome, Some(Ok(answer)) if !answer.found)
        };
        let mut questions: Vec<_> = clusters.into_iter().map(question).collect();
        if let Some(last) = questions.iter().position(|question| !lacks_it(question)) {
            questions.truncate(last + 1);
        }
        Ok(questions)
    }

    /// In order. None unless all of its targets are there: without one, the wrong cluster may be asked.
    fn owning_clusters(&self, options: &ConfigOptions) -> Result<Vec<String>> {
        let mut clusters = Vec::new();
        for owner in options.metadata.owner_references.iter().filter(|it| api::is_to_target(it)) {
            match self.targets.get(&Name::new("", &owner.name))? {
                Some(target) if target.metadata.uid == owner.uid => {
                    clusters.push(target.spec.id.id.clone());
                }
                _ => return Ok(Vec::new()),
            }
        }
        clusters.sort_unstable();
        Ok(clusters)
    }
}
