//! What `--discover-versions` adds to the snapshots.

use common::{Name, Result};

use super::Observer;
use crate::{
    api::{ConfigTarget, GuestOptions},
    snapshot::{Discovery, Report, Version},
    vcenter::Question,
};

pub fn question(target: &ConfigTarget) -> Option<Question> {
    let ConfigTarget { metadata, spec } = target;
    let (uid, cluster) = (metadata.uid.clone(), spec.id.id.clone());
    (!metadata.is_deleting() && !metadata.is_ignored()).then_some(Question {
        uid,
        cluster,
        hardware_version: None,
    })
}

impl Observer {
    /// `None` without the flag, or once the targets' CRD is gone.
    pub(super) fn discovery(&self) -> Result<Option<Discovery>> {
        let is_on = self.args.discover_versions && self.targets.uninstalled().is_none();
        let Some(vcenter) = self.vcenter.as_ref().filter(|_| is_on) else { return Ok(None) };
        let targets = self.targets.list("")?.into_iter().map(|target| {
            let report = match question(&target).map(|question| vcenter.versions(&question)) {
                None => Report::Never,
                Some(None) => Report::NotAskedYet,
                Some(Some(outcome)) => outcome.map_or_else(Report::Failed, Report::Versions),
            };
            (target, report)
        });
        let resource = self.targets.resource()?;
        let (served, unreadable) = (vec![resource.api_version()], self.targets.unreadable(""));
        Ok(Some(Discovery { resource, targets: targets.collect(), unreadable, served }))
    }

    /// The versions that some cluster has, and that have no object.
    pub(super) fn unborn(&self, discovery: &Discovery) -> Vec<Name> {
        let names = discovery.versions().into_iter().map(|version| Name::new("", version));
        names.filter(|name| matches!(self.versions.get(name), Ok(None))).collect()
    }

    /// A target that may yet bring a version for one of the guest's entries, or for a guest that has
    /// none. The clean-up of a deleted version does not wait for that.
    pub(super) fn awaited_by(
        &self,
        guest: &GuestOptions,
        versions: &[Version],
        discovery: &Discovery,
    ) -> Option<String> {
        let mut deleted =
            versions.iter().map(|it| &it.options).filter(|it| it.metadata.is_deleting());
        if deleted.any(|it| guest.has_entry_for(it) || guest.refers_to(it)) {
            return None;
        }
        let entries = guest.entries().iter().map(|entry| &*entry.hardware_version);
        let strays: Vec<_> = entries
            .filter(|entry| versions.iter().all(|it| it.hardware_version() != *entry))
            .collect();
        let (is_bare, unborn) = (guest.entries().is_empty(), self.unborn(discovery));
        let wanted =
            || unborn.iter().map(Name::name).filter(|name| is_bare || strays.contains(name));
        let may_bring = |report: &Report| {
            report.is_awaited() && (is_bare || !strays.is_empty())
                || wanted().any(|version| report.has(version) == Some(true))
        };
        discovery.whose(may_bring).next().map(|target| target.metadata.name.clone())
    }
}
