//! Watches and reads, turned into a snapshot for one key.

mod ages;
mod caches;
mod deletes;
mod group;
mod needs;
mod request;
mod rival;
mod watches;

use std::{hash::Hash, sync::Arc};

use api_client::Task;
use api_types::{Error, Meta, Resource, Result, Target};
use caches::Caches;
use common::{Context, Mode};
use deletes::DeletedChildren;
use rival::Rival;

use crate::{
    Args, Key,
    api::{IMAGE_REGISTRY, Phase, VM_OPERATOR, has_upstream_finalizer},
    settings::{Role, Settings},
    snapshot::{Snapshot, Subject},
    vcenter::Vcenter,
};

pub struct Observer {
    pub settings: Settings,
    caches: Caches,
    context: Context<Key>,
    vcenter: Option<Vcenter>,
    rival: Rival,
    deleted: DeletedChildren,
    watches: Vec<Task>,
}

impl Observer {
    pub async fn start(args: Args, context: Context<Key>) -> Result<Self> {
        let settings = Settings::new(&args, context.scope(args.scope.clone()), context.mode);
        let client = args.vcenter.client().map_err(|error| Error::usage(error.to_string()))?;
        // `plan` starts no upload, and shows every one that `run` would start in its turn.
        let slots = if context.mode == Mode::Run { args.max_uploads.into() } else { usize::MAX };
        let vcenter = client.map(|client| Vcenter::new(client, slots, &context.queue));
        context.cluster.expect_crds(&[VM_OPERATOR, IMAGE_REGISTRY]);
        let (caches, (rival, deleted, watches)) = (Caches::new(&settings), Default::default());
        let mut observer = Self { settings, caches, context, vcenter, rival, deleted, watches };
        observer.watches = observer.watch();
        observer.check_vcenter().await;
        Ok(observer)
    }

    /// Finds a wrong password or a missing privilege before any request does.
    async fn check_vcenter(&self) {
        let Some(Vcenter { client, .. }) = &self.vcenter else { return };
        let (context, caches) = (self.context.clone(), self.caches.clone());
        match context.mode {
            Mode::Run => self.context.spawn(
                client.clone().keep_alive(move || context.is_working(), move || needs::of(&caches)),
            ),
            Mode::Plan => {
                context.sources.settled().await;
                if let Err(error) = client.check_access(&needs::of(&caches)).await {
                    context.fail_plan(&Error::new("VCenterFailed", error.to_string()));
                }
            }
            Mode::Uninstall => {}
        }
    }

    pub fn vcenter(&self) -> Result<&Vcenter> {
        self.vcenter.as_ref().ok_or_else(|| Error::new("Companion", "there is no --vcenter-url"))
    }

    /// A request that went while this process stood by may still hold an upload slot here.
    pub fn keys(&self) -> Vec<Key> {
        let remembered = self.vcenter.iter().flat_map(|vcenter| vcenter.calls.requests());
        self.caches.keys().into_iter().chain(remembered.map(Key::Request)).collect()
    }

    pub async fn observe(&self, key: &Key) -> Result<Snapshot> {
        let snapshot = match key {
            Key::Request(name) => self.request(name).await,
            Key::Group(name) => self.group(name).await,
        };
        if let Ok(Snapshot::Nothing) = snapshot {
            self.context.restart_grace(key);
        }
        self.vcenter.iter().for_each(|vcenter| vcenter.slots.pass_on());
        snapshot
    }

    /// `step` tells apart the stretches of one phase that are each timed from their own start.
    fn subject(
        &self,
        key: Key,
        resource: &Arc<Resource>,
        meta: &Meta,
        phase: Phase,
        step: impl Hash,
    ) -> Result<Subject> {
        let rival = self.rival.recall(&self.settings, &self.caches.requests)?;
        let role = self.settings.role(meta, rival.is_some());
        let is_timed = match role {
            Role::Bystander | Role::Leaver => false,
            Role::Companion => phase == Phase::Torn,
            Role::Publisher => phase != Phase::Complete,
        };
        let state = (&meta.uid, phase, step, meta.is_deleting(), has_upstream_finalizer(meta));
        let age = self.context.seen_for(&key, is_timed.then_some(state));
        Ok(Subject { target: Target::new(resource, meta), role, age, rival })
    }
}
