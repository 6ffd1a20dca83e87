//! What `--discover-versions` adds to the snapshots.

use api_types::{Name, Result};

use super::Observer;
use crate::{
    api::{ConfigTarget, GuestOptions},
    snapshot::{Discovery, Report},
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
            let report = question(&target).map_or(Report::Never, |it| vcenter.report(&it));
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

    /// A target that may yet bring a version for one of these entries, or for a guest that has none.
    pub(super) fn awaited_by(
        &self,
        guest: &GuestOptions,
        strays: &[&str],
        discovery: &Discovery,
    ) -> Option<String> {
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
