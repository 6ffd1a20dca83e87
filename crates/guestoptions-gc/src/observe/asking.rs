//! What to ask vCenter, and when.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use api_types::{Category, Error, Name, Result};
use vsphere::{MoRef, Need, Needs};

use super::{Observer, discovery};
use crate::{
    answer::Answers,
    api::{self, ConfigOptions, ConfigTarget},
    snapshot::{Report, Source},
    vcenter::{Question, Vcenter},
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
        // One answer can raise another question.
        while let Some(question) = self.questions().into_iter().find(|it| !vcenter.was_asked(it)) {
            vcenter.ask(question).await;
        }
        // With no grace period, `run` would have its second answers at once.
        if self.args.grace.is_zero() {
            for question in self.questions() {
                vcenter.ask(question).await;
            }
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
        let of_versions =
            ours.flat_map(|it| self.questions_about(&it.options).unwrap_or_default().0);
        of_targets.chain(of_versions).collect()
    }

    /// What the clusters that own a version have said about it.
    pub(super) fn source(&self, vcenter: &Vcenter, options: &ConfigOptions) -> Source {
        let (questions, missing) = match self.questions_about(options) {
            Ok(found) => found,
            Err(error) if error.is(Category::FieldMissing) => return Source::Nowhere,
            Err(error) => return Source::Failed(api::QUERY_FAILED, error.to_string()),
        };
        let mut answers = Answers { is_confirmed: true, ..Answers::default() };
        for question in &questions {
            match vcenter.options(question) {
                None => return Source::NotAskedYet,
                Some(Err(why)) => answers.failures.push((api::QUERY_FAILED, why)),
                Some(Ok((answer, is_confirmed))) => {
                    answers.given.push(answer);
                    answers.is_confirmed &= is_confirmed;
                }
            }
        }
        answers.failures.extend(missing.iter().map(|name| {
            (api::TARGET_NOT_FOUND, format!("its owner, the ConfigTarget {name}, is missing"))
        }));
        match answers.failures.first() {
            Some((reason, why)) if !answers.is_found() => Source::Failed(reason, why.clone()),
            None if questions.is_empty() => {
                Source::Failed(api::TARGET_NOT_FOUND, "no ConfigTarget owns it".into())
            }
            _ => Source::Vcenter(answers),
        }
    }

    /// A question for each cluster that owns a version, in the order of their IDs, and the names of
    /// the owners that do not exist.
    fn questions_about(&self, options: &ConfigOptions) -> Result<(Vec<Question>, Vec<String>)> {
        let (meta, version) = (&options.metadata, &options.spec.hardware_version);
        let question = |target: &ConfigTarget| Question {
            uid: meta.uid.clone(),
            cluster: target.spec.id.id.clone(),
            hardware_version: Some(version.clone()),
        };
        let (mut questions, mut missing) = (BTreeSet::new(), Vec::new());
        for owner in meta.owner_references.iter().filter(|it| api::is_to_target(it)) {
            match self.targets.get(&Name::new("", &owner.name))? {
                Some(it) if it.metadata.uid == owner.uid => drop(questions.insert(question(&it))),
                _ => missing.push(owner.name.clone()),
            }
        }
        if let Some(discovery) = self.discovery()?.filter(|_| !questions.is_empty()) {
            // A cluster that has the version is about to become an owner. One whose versions are
            // not known matters once all the others have dropped it.
            questions.extend(discovery.whose(|it| it.has(version) == Some(true)).map(question));
            let lacks_it = |question: &Question| {
                let outcome = self.vcenter.as_ref().and_then(|vcenter| vcenter.options(question));
                matches!(outcome, Some(Ok((answer, _))) if !answer.found)
            };
            if questions.iter().all(lacks_it) {
                questions.extend(discovery.whose(Report::is_awaited).map(question));
            }
        }
        Ok((questions.into_iter().collect(), missing))
    }
}
