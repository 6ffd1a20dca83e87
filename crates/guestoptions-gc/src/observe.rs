//! Watches versions, guests and targets, keeps vCenter's answers fresh, and makes snapshots.

mod asking;
mod discovery;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use common::{
    Cache, Change, Context, Error, Mode, Name, OwnerRef, Resource, Result, Target,
    read::discovery::served,
};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{
    Args, Key,
    api::{self, ConfigOptions, ConfigTarget, GuestOptions},
    plan::{FINALIZER_WAIT, GUESTS_PER_PAGE},
    snapshot::{Discovery, GuestView, Says, Snapshot, Source, Types, Version, VersionView},
    vcenter::Vcenter,
};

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
}

impl Observer {
    pub async fn start(args: Args, context: Context<Key>) -> Result<Arc<Self>> {
        let client = match context.mode {
            Mode::Uninstall => None,
            _ => args.vcenter.client().map_err(|error| Error::usage(error.to_string()))?,
        };
        context.cluster.expect_crds(&[api::GROUP]);
        let mode = context.mode;
        let observer = Arc::new(Self {
            vcenter: client.map(|client| Vcenter::new(client, args.refresh)),
            args,
            context: context.clone(),
            versions: Cache::new(api::kind(api::CONFIG_OPTIONS))
                .may_be_uninstalled("virtualmachineconfigoptions", mode),
            guests: Cache::new(api::kind(api::GUEST_OPTIONS))
                .page_size(GUESTS_PER_PAGE)
                .may_be_uninstalled("virtualmachineguestoptions", mode),
            targets: Cache::new(api::kind(api::CONFIG_TARGET))
                .may_be_uninstalled("configtargets", mode),
            new_questions: Notify::new(),
            held_alone: Mutex::default(),
        });
        let this = observer.clone();
        context.watch(&observer.versions, move |change| this.on_version(&change));
        let this = observer.clone();
        context.watch(&observer.guests, move |change| this.on_guest(&change));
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
        let offered = versions.iter().filter_map(Version::answer).flat_map(|a| a.offers.keys());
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
        if matches!(change, Change::Health) {
            return self.keys();
        }
        let versions = self.versions.list("").unwrap_or_default();
        let leaving = versions.iter().filter(|version| version.metadata.is_deleting());
        let leaving = leaving.map(|version| Key::Version(version.metadata.key()));
        leaving.chain(change.name().cloned().map(Key::Guest)).collect()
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
            Some(vcenter) => {
                match self
                    .questions_about(&options)
                    .map(|all| all.last().map(|q| vcenter.options(q)))
                {
                    Err(error) => Source::Failed(api::QUERY_FAILED, error.to_string()),
                    Ok(None) => Source::Failed(
                        api::TARGET_NOT_FOUND,
                        "no ConfigTarget owns it, or one that does is missing".into(),
                    ),
                    Ok(Some(None)) => Source::NotAskedYet,
                    Ok(Some(Some(Err(why)))) => Source::Failed(api::QUERY_FAILED, why),
                    Ok(Some(Some(Ok(answer)))) => Source::Vcenter(answer),
                }
            }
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
        let no_guests = self.guests.uninstalled();
        Ok(Snapshot::Version(VersionView {
            types,
            uninstalling,
            version,
            has_twin,
            guests,
            no_guests,
            discovery: discovery.map(Box::new),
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

    async fn guest(&self, key: &Key, name: &Name, types: Types) -> Result<Snapshot> {
        let (guest, versions) = (self.guests.get(name)?, self.all_versions()?);
        let (unreadable, uninstalling) =
            (self.versions.unreadable(""), self.context.mode == Mode::Uninstall);
        let references = guest.iter().flat_map(|guest| &guest.metadata.owner_references);
        let references = references.filter(|reference| api::is_ours(reference));
        let entries = guest.iter().flat_map(|guest| guest.entries());
        let named = references.map(|r| &r.name).chain(entries.map(|e| &e.hardware_version));
        for named in named.filter(|_| !unreadable.is_empty() && !uninstalling) {
            self.versions.get(&Name::new("", named))?;
        }

        let mut left = self.grace_left(key, name, guest.as_deref(), &versions);
        let discovery = self.discovery()?;
        if self.is_settling(&versions, discovery.as_ref()) {
            return Ok(Snapshot::Settling);
        }
        if let Some((guest, discovery)) =
            guest.as_ref().filter(|it| !it.metadata.is_ignored()).zip(discovery)
            && let Some(target) = self.awaited_by(guest, &versions, &discovery)
        {
            return Ok(Snapshot::Awaiting {
                guest: Target::new(&types.guests, &guest.metadata),
                target,
            });
        }
        let references = guest.as_ref().map_or(&[][..], |guest| &guest.metadata.owner_references);
        let served = self.served(&types.versions, references).await?;
        let bare_for = left.pop().unwrap_or_default();
        let (name, versions) = (name.clone(), versions.into_iter().zip(left).collect());
        let view =
            GuestView { types, uninstalling, name, guest, versions, unreadable, bare_for, served };
        Ok(Snapshot::Guest(view))
    }

    /// What is left of the grace period for each version, and then for the guest's being bare.
    fn grace_left(
        &self,
        key: &Key,
        name: &Name,
        guest: Option<&GuestOptions>,
        versions: &[Version],
    ) -> Vec<Duration> {
        let Some(guest) = guest else {
            self.context.restart_grace(key);
            return vec![Duration::ZERO; versions.len() + 1];
        };
        let says = |version: &Version| version.says(name.name());
        // A count starts again whenever its state changes.
        let dropped = versions.iter().map(|version| {
            let named = guest.has_entry_for(&version.options) || guest.refers_to(&version.options);
            (&*version.options.metadata.uid, named && says(version) == Says::NotListed)
        });
        let bare = guest.entries().is_empty() && versions.iter().all(|v| says(v) != Says::Listed);
        let states = dropped.chain([("", bare)]).map(|state| (&guest.metadata.uid, state));
        let ages = self.context.seen_each_for(key, states);

        let beside_upstream =
            self.vcenter.is_none() || versions.iter().any(Version::follows_status);
        let graced = versions.iter().map(Version::follows_status).chain([beside_upstream]);
        let left = |(age, graced)| match graced {
            true => self.args.grace.saturating_sub(age),
            false => Duration::ZERO,
        };
        ages.into_iter().zip(graced).map(left).collect()
    }

    fn is_settling(&self, versions: &[Version], discovery: Option<&Discovery>) -> bool {
        let are_coming = discovery.is_some_and(|discovery| !self.unborn(discovery).is_empty());
        let waited = self.context.seen_for(&Key::discovery(), are_coming.then_some(()));
        let are_coming = are_coming && waited < FINALIZER_WAIT;
        let answers_are_coming = self.vcenter.as_ref().is_some_and(|vcenter| !vcenter.is_down());
        let settling = versions.iter().filter(|version| {
            let meta = &version.options.metadata;
            let unheld =
                !meta.has_finalizer(api::FINALIZER) && !matches!(version.source, Source::Nowhere);
            let waited =
                self.context.seen_for(&Key::Version(meta.key()), unheld.then_some(&meta.uid));
            unheld && waited < FINALIZER_WAIT
                || answers_are_coming && matches!(version.source, Source::NotAskedYet)
        });
        // Counted, not searched, so that every version's wait starts now.
        (settling.count() > 0 || are_coming) && self.context.mode == Mode::Run
    }
}
