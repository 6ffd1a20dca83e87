//! Watches versions, guests and targets, keeps vCenter's answers fresh, and makes snapshots.

mod asking;
mod deletions;
mod discovery;
mod guest;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use api_client::{Cache, Change, Need, discovery::served};
use api_types::{Error, Name, OwnerRef, Resource, Result};
use common::{Context, Mode};
use parking_lot::Mutex;
use tokio::sync::Notify;

use self::deletions::Deletions;
use crate::{
    Args, Key,
    api::{self, ConfigOptions, ConfigTarget, GuestOptions},
    plan::GUESTS_PER_PAGE,
    snapshot::{Snapshot, Source, Types, Version, VersionView},
    vcenter::Vcenter,
};

/// VM Operator deletes a guest before it takes the guest out of a version's status.
const MISSING_GUEST_WAIT: Duration = Duration::from_secs(10);

pub struct Observer {
    args: Args,
    context: Context<Key>,
    versions: Cache<ConfigOptions>,
    guests: Cache<GuestOptions>,
    targets: Cache<ConfigTarget>,
    /// In standalone mode.
    vcenter: Option<Vcenter>,
    new_questions: Notify,
    /// The UIDs of the versions that we have held alone. If VM Operator's finalizer comes back to
    /// one, it is still running, and to swap again would start a fight.
    held_alone: Mutex<BTreeSet<String>>,
    deletions: Mutex<Deletions>,
}

impl Observer {
    pub async fn start(args: Args, context: Context<Key>) -> Result<Arc<Self>> {
        let client = match context.mode {
            Mode::Uninstall => None,
            _ => args.vcenter.client().map_err(|error| Error::usage(error.to_string()))?,
        };
        context.cluster.expect_crds(&[api::GROUP]);
        let (mode, is_standalone) = (context.mode, client.is_some());
        let mut versions = Cache::new(api::kind(api::CONFIG_OPTIONS))
            .may_be_uninstalled("virtualmachineconfigoptions", mode.uninstall_grace());
        let mut guests = Cache::new(api::kind(api::GUEST_OPTIONS))
            .page_size(GUESTS_PER_PAGE)
            .may_be_uninstalled("virtualmachineguestoptions", mode.uninstall_grace());
        // Uninstalling uses only metadata.
        if mode != Mode::Uninstall {
            versions = versions.reads(ConfigOptions::fields(is_standalone));
            guests = guests.reads(GuestOptions::fields(is_standalone));
        }
        let observer = Arc::new(Self {
            vcenter: client.map(|client| Vcenter::new(client, args.refresh, args.grace)),
            args,
            context: context.clone(),
            versions,
            guests,
            targets: Cache::new(api::kind(api::CONFIG_TARGET))
                .may_be_uninstalled("configtargets", mode.uninstall_grace())
                .reads(ConfigTarget::fields()),
            new_questions: Notify::new(),
            held_alone: Mutex::default(),
            deletions: Mutex::default(),
        });
        // A standby remembers deletes too, so that it need not wait if it takes over.
        let this = observer.clone();
        context.follow(Need::Required, &observer.versions, move |change| {
            if let Change::Object { old, new, .. } = change {
                let was_deleted = change.deleted().is_some();
                let guests = this.guests.list("").unwrap_or_default();
                this.deletions.lock().on_version(old, new, was_deleted, &guests);
            }
            if this.context.queue.is_open() {
                this.context.queue.extend(this.on_version(&change));
            }
        });
        let this = observer.clone();
        context.follow(Need::Required, &observer.guests, move |change| {
            if let Change::Object { old, new, .. } = change {
                this.deletions.lock().on_guest(old, new);
            }
            if this.context.queue.is_open() {
                this.context.queue.extend(this.on_guest(&change));
            }
        });
        if let Some(vcenter) = &observer.vcenter {
            let this = observer.clone();
            context.watch(&observer.targets, move |_| this.on_question());
            match context.mode {
                Mode::Run => {
                    let (this, of) = (observer.clone(), context.clone());
                    context.spawn(
                        vcenter
                            .client
                            .clone()
                            .keep_alive(move || of.is_working(), move || this.needs()),
                    );
                    context.spawn(observer.clone().keep_asking());
                }
                _ => observer.ask_all().await,
            }
        }
        Ok(observer)
    }

    pub fn is_standalone(&self) -> bool {
        self.vcenter.is_some()
    }

    pub async fn stop(&self) {
        if let Some(vcenter) = &self.vcenter {
            vcenter.client.logout().await;
        }
    }

    /// Guests and versions that vCenter reports need not exist yet.
    pub fn keys(&self) -> Vec<Key> {
        let versions = self.all_versions().unwrap_or_default();
        let offered = versions.iter().filter_map(Version::answers).flat_map(|it| it.names());
        let offered = BTreeSet::from_iter(offered).into_iter().map(|name| Name::new("", name));
        let guests = self.guests.names().into_iter().chain(offered).map(Key::Guest);
        let mut keys = Vec::from_iter(self.versions.names().into_iter().map(Key::Version));
        if let Ok(Some(discovery)) = self.discovery() {
            keys.extend(
                self.unborn(&discovery).into_iter().map(Key::Version).chain([Key::discovery()]),
            );
        }
        keys.into_iter().chain(guests).collect()
    }

    fn on_version(&self, change: &Change<'_, ConfigOptions>) -> Vec<Key> {
        match change {
            Change::Object { new: Some(ConfigOptions { metadata, .. }), .. }
                if metadata.has_finalizer(api::FINALIZER)
                    && !metadata.has_finalizer(api::UPSTREAM_FINALIZER) =>
            {
                self.held_alone.lock().insert(metadata.uid.clone());
            }
            Change::Object { old: Some(old), new: None, .. } => {
                self.held_alone.lock().remove(&old.metadata.uid);
            }
            _ => {}
        }
        let mut keys = self.on_question();
        keys.extend(change.name().cloned().map(Key::Version));
        keys
    }

    /// Any version can hold any guest, and planning a few hundred from memory costs little.
    fn on_question(&self) -> Vec<Key> {
        self.new_questions.notify_one();
        self.keys()
    }

    fn on_guest(&self, change: &Change<'_, GuestOptions>) -> Vec<Key> {
        // The guests that were passed over while a CRD was gone.
        let Change::Object { name, old, new, .. } = change else { return self.keys() };
        let came_or_went = old.is_some() != new.is_some();
        let is_concerned = |version: &&Arc<ConfigOptions>| {
            version.metadata.is_deleting()
                || came_or_went
                    && version.metadata.has_finalizer(api::UPSTREAM_FINALIZER)
                    && version.listed.contains(name.name())
        };
        let versions = self.versions.list("").unwrap_or_default();
        let versions = versions.iter().filter(is_concerned);
        let versions = versions.map(|version| Key::Version(version.metadata.key()));
        versions.chain([Key::Guest((*name).clone())]).collect()
    }

    fn all_versions(&self) -> Result<Vec<Version>> {
        Ok(self.versions.list("")?.into_iter().map(|options| self.version(options)).collect())
    }

    fn version(&self, options: Arc<ConfigOptions>) -> Version {
        let meta = &options.metadata;
        let upstreams = meta.has_finalizer(api::UPSTREAM_FINALIZER);
        let again = self.args.take_over && upstreams && self.held_alone.lock().contains(&meta.uid);
        let taken_over = self.args.take_over && !again;
        let source = match &self.vcenter {
            _ if meta.is_deleting() || meta.is_ignored() => Source::Nowhere,
            None => Source::Status,
            Some(_) if upstreams && !taken_over => Source::Upstream { again },
            Some(vcenter) => self.source(vcenter, &options),
        };
        Version { options, source, taken_over }
    }

    pub async fn observe(&self, key: &Key) -> Result<Snapshot> {
        let types = Types { versions: self.versions.resource()?, guests: self.guests.resource()? };
        let is_uninstalled = self.versions.uninstalled().or(self.guests.uninstalled()).is_some();
        match key {
            // No guest is made without its CRD, and none is pruned because the versions' CRD is gone.
            Key::Guest(_) if is_uninstalled && self.context.mode != Mode::Uninstall => {
                self.context.restart_grace(key);
                Ok(Snapshot::Nothing)
            }
            Key::Guest(name) => self.guest(key, name, types).await,
            _ if *key == Key::discovery() => {
                Ok(self.discovery()?.map_or(Snapshot::Nothing, Snapshot::Discovery))
            }
            Key::Version(name) => self.one_version(key, name, types).await,
        }
    }

    async fn one_version(&self, key: &Key, name: &Name, types: Types) -> Result<Snapshot> {
        let Some(options) = self.versions.get(name)? else {
            self.context.restart_grace(key);
            let discovery = self.discovery()?.filter(|_| self.versions.uninstalled().is_none());
            return Ok(
                discovery.map_or(Snapshot::Nothing, |it| Snapshot::Unborn(types, name.clone(), it))
            );
        };
        // A deleted version is let go even while the targets cannot be read.
        let mut discovery = if options.metadata.is_deleting() { None } else { self.discovery()? };
        if let Some(discovery) = &mut discovery {
            discovery.served =
                self.served(&discovery.resource, &options.metadata.owner_references).await?;
        }
        let version = self.version(options);
        let has_twin = self.versions.list("")?.iter().any(|other| {
            other.spec.hardware_version == version.hardware_version()
                && !other.metadata.is_deleting()
                && other.metadata.name != version.name()
        });
        let (guests, uninstalling) = (self.guests.list("")?, self.context.mode == Mode::Uninstall);
        let no_guests = self.guests.uninstalled().map(common::Fact::absent);

        let options = &version.options;
        let is_upstreams = version.follows_status()
            && options.is_answered()
            && options.metadata.has_finalizer(api::UPSTREAM_FINALIZER)
            && no_guests.is_none();
        let is_missing = |name: &&String| matches!(self.guests.get(&Name::new("", name)), Ok(None));
        let listed = options.listed.iter().filter(|_| is_upstreams);
        let missing = Vec::from_iter(listed.filter(is_missing).cloned());
        let dropped_by = discovery.iter().flat_map(|it| it.dropped_by(options));
        let dropped_by = Vec::from_iter(dropped_by.map(|owner| owner.uid.clone()));
        let uid = &options.metadata.uid;
        let states = [(uid, "dropped", &dropped_by), (uid, "missing", &missing)];
        let (ages, grace) = (self.context.seen_each_for(key, states), self.args.grace);
        Ok(Snapshot::Version(VersionView {
            types,
            uninstalling,
            version,
            has_twin,
            guests,
            no_guests,
            discovery: discovery.map(Box::new),
            lacking: (api::DESCRIPTIVE_FIELDS.into_iter())
                .filter(|name| self.versions.lacks(&format!("status.{name}")))
                .collect(),
            dropped_for: grace.saturating_sub(ages[0]),
            missing_guests: (missing, grace.min(MISSING_GUEST_WAIT).saturating_sub(ages[1])),
        }))
    }

    /// The API versions of a type. Discovery is asked only if a reference has another than ours.
    async fn served(&self, resource: &Resource, references: &[OwnerRef]) -> Result<Vec<String>> {
        let mut versions = vec![resource.api_version()];
        if references
            .iter()
            .any(|it| it.is(api::GROUP, &resource.kind) && it.api_version != versions[0])
        {
            let all = served(&self.context.cluster, api::GROUP, &resource.kind).await?;
            versions.extend(all.iter().map(|resource| resource.api_version()));
        }
        Ok(versions)
    }
}
