//! The snapshot of one guest, with what is left of its grace periods.

use std::time::Duration;

use api_types::{Name, Result};
use common::Mode;

use super::Observer;
use crate::{
    Key,
    api::{self, GuestOptions},
    fields::FIELDS,
    plan::FINALIZER_WAIT,
    snapshot::{Discovery, GuestView, Report, Says, Snapshot, Source, Types, Version},
};

/// What a grace period is counted for.
#[derive(Hash)]
enum Absence<'a> {
    /// The version with this UID does not list the guest.
    Unlisted(&'a str),
    /// No version has the hardware version of this entry.
    Version(&'a str),
    /// The guest has no entry, and nothing reports it.
    Entries,
}

impl Observer {
    pub(super) async fn guest(&self, key: &Key, name: &Name, types: Types) -> Result<Snapshot> {
        let (guest, versions) = (self.guests.get(name)?, self.all_versions()?);
        let (unreadable, uninstalling) =
            (self.versions.unreadable(""), self.context.mode == Mode::Uninstall);
        let references = guest.as_ref().map_or(&[][..], |guest| &guest.metadata.owner_references);
        let entries = || guest.iter().flat_map(|guest| guest.hardware_versions());
        let owners = references.iter().filter(|it| api::is_ours(it)).map(|it| &*it.name);
        for named in owners.chain(entries()).filter(|_| !unreadable.is_empty() && !uninstalling) {
            self.versions.get(&Name::new("", named))?;
        }

        let is_stray = |entry: &&str| versions.iter().all(|it| it.hardware_version() != *entry);
        let strays = Vec::from_iter(entries().filter(is_stray));
        let mut left = self.grace_left(key, guest.as_deref(), &versions, &strays).into_iter();
        let discovery = self.discovery()?;
        if self.is_settling(&versions, discovery.as_ref()) {
            return Ok(Snapshot::Settling);
        }
        let awaited = guest.as_ref().zip(discovery.as_ref());
        let mut reports = discovery.iter().flat_map(|it| it.whose(Report::is_unconfirmed));
        let mut next_left = || left.next().unwrap_or_default();
        Ok(Snapshot::Guest(GuestView {
            awaited: awaited.and_then(|(guest, it)| self.awaited_by(guest, &strays, it)),
            is_confirmed: reports.next().is_none() && !versions.iter().any(Version::is_unconfirmed),
            deletions: guest.as_ref().map(|it| self.deletions.lock().of(it)).unwrap_or_default(),
            versions: versions.iter().map(|version| (version.clone(), next_left())).collect(),
            missing: strays.iter().map(|&entry| (entry.into(), next_left())).collect(),
            bare_for: next_left(),
            served: self.served(&types.versions, references).await?,
            lacking: self.lacking_in_guests(),
            name: name.clone(),
            guest: guest.clone(),
            types,
            uninstalling,
            unreadable,
        }))
    }

    fn lacking_in_guests(&self) -> Vec<&'static str> {
        if !self.guests.lacks("status") {
            return Vec::new();
        }
        let all = FIELDS
            .iter()
            .map(|it| (it.name, it.path()))
            .chain([("family", "status.family".into())]);
        all.filter(|(_, path)| self.guests.lacks(path)).map(|(name, _)| name).collect()
    }

    /// What is left of the grace period for each version, then for each entry that has no version,
    /// and last for the guest's having no entries.
    fn grace_left(
        &self,
        key: &Key,
        guest: Option<&GuestOptions>,
        versions: &[Version],
        strays: &[&str],
    ) -> Vec<Duration> {
        let Some(guest) = guest else {
            self.context.restart_grace(key);
            return Vec::new();
        };
        let says = |version: &Version| version.says(&guest.metadata.name);
        let unlisted = versions.iter().map(|version| {
            let is_so = guest.names(&version.options) && says(version) == Says::NotListed;
            is_so.then_some(Absence::Unlisted(&version.options.metadata.uid))
        });
        let missing = strays.iter().map(|entry| Some(Absence::Version(entry)));
        let is_bare = guest.entries().is_empty()
            && versions.iter().all(|it| matches!(says(it), Says::NotListed | Says::Deleted));
        let states = unlisted.chain(missing).chain([is_bare.then_some(Absence::Entries)]);
        let ages = self.context.seen_each_for(key, states.map(|it| (&guest.metadata.uid, it)));
        ages.into_iter().map(|age| self.args.grace.saturating_sub(age)).collect()
    }

    /// Whether a version is about to be created, or to get our finalizer or its first answer.
    fn is_settling(&self, versions: &[Version], discovery: Option<&Discovery>) -> bool {
        let are_coming = discovery.is_some_and(|discovery| !self.unborn(discovery).is_empty());
        let unheld = versions.iter().filter(|it| {
            !it.options.metadata.has_finalizer(api::FINALIZER)
                && !matches!(it.source, Source::Nowhere)
        });
        let waits =
            unheld.map(|it| Some(&it.options.metadata.uid)).chain(are_coming.then_some(None));
        let waited = self.context.seen_each_for(&Key::discovery(), waits);
        let answers_are_coming = self.vcenter.as_ref().is_some_and(|vcenter| !vcenter.is_down())
            && versions.iter().any(|it| matches!(it.source, Source::NotAskedYet));
        self.context.mode == Mode::Run
            && (answers_are_coming || waited.iter().any(|waited| *waited < FINALIZER_WAIT))
    }
}
