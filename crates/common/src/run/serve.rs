//! The `run` command: from start-up to a clean shutdown.

use std::{sync::Arc, time::Duration};

use api_client::Cluster;
use api_types::{Error, Name, Result};

use super::{Context, Controller, Mode, admin, engine::Engine, leader::Elector};
use crate::{
    args::{RunArgs, WriteArgs},
    metrics::SHARED,
    write::WritePermit,
};

/// How long writes in flight may take to finish. With the rest of the shutdown, this fits into a
/// pod's default grace period of 30 seconds.
const DRAIN: Duration = Duration::from_secs(15);

pub async fn serve<C: Controller>(
    cluster: Cluster,
    release: &str,
    run: RunArgs,
    write: WriteArgs,
    args: C::Args,
) -> Result<()> {
    let stop = stop_signal()?;
    // A dry run must not take the Lease from a process that does the work.
    let elect = run.leader_elect && !write.is_dry_run();
    let permit = if elect { WritePermit::standby() } else { WritePermit::unelected() };
    let context = Context::new(
        C::ABOUT,
        Mode::Run,
        write.is_dry_run(),
        cluster.clone(),
        release,
        permit.clone(),
    );
    tracing::info!(
        version = C::ABOUT.version,
        dry_run = write.is_dry_run(),
        "starting {}",
        C::ABOUT.name
    );
    SHARED.build.with_label_values(&[C::ABOUT.name, C::ABOUT.version]).set(1);

    let identity = identity();
    let engine =
        Engine::new(C::start(args, context.clone()).await?, context.clone(), &identity, &write);
    let watched = context.clone();
    let _admin =
        admin::start(run.listen, context.sources.clone(), move || refresh(&watched)).await?;

    let namespace = run.lease_namespace.as_deref().unwrap_or(cluster.default_namespace());
    let lease = Name::new(namespace, release);
    let mut elector =
        elect.then(|| Elector::new(&cluster, lease, &identity, run.lease_duration, &engine.writer));
    let campaign = async {
        // A replica that cannot work yet must not keep the Lease from one that can.
        context.sources.required().await;
        match &mut elector {
            Some(elector) => elector.campaign().await,
            None => std::future::pending().await,
        }
    };
    let until_drained = async {
        tokio::select! {
            () = work(&engine, write.concurrency.into(), elect) => {}
            () = stop => tracing::info!("stopping"),
        }
        permit.stop();
        context.queue.close();
        let drained = tokio::time::timeout(DRAIN, context.queue.drained()).await.is_ok();
        engine.finish().await;
        drained
    };
    let drained = tokio::select! {
        () = campaign => false,
        drained = until_drained => drained,
    };
    // With a write still in flight, let the Lease run out instead.
    if let Some(elector) = elector.as_mut().filter(|_| drained) {
        elector.resign().await;
    }
    Ok(())
}

/// Reconciles whenever this process leads, for ever.
async fn work<C: Controller>(engine: &Arc<Engine<C>>, concurrency: usize, elect: bool) {
    let Context { queue, permit, sources, .. } = &engine.context;
    sources.required().await;
    loop {
        permit.opened().await;
        if elect {
            tracing::info!("became the leader");
        }
        engine.context.forget_states();
        queue.open();
        queue.extend(engine.controller.keys());
        let dispatch = async {
            loop {
                let (key, engine) = (queue.next(concurrency).await, engine.clone());
                tokio::spawn(async move {
                    let report = engine.reconcile(&key).await;
                    engine.context.queue.finish(key, report.again_in);
                });
            }
        };
        tokio::select! {
            biased;
            () = permit.closed() => tracing::warn!("no longer the leader; standing by"),
            () = dispatch => {}
        }
        queue.close();
        engine.memory.clear();
    }
}

fn refresh<K: super::Key>(context: &Context<K>) {
    let (depth, oldest) = context.queue.backlog();
    SHARED.queue_depth.set(depth as i64);
    SHARED.queue_oldest.set(oldest.as_secs() as i64);
    SHARED.leader.set(context.permit.is_open().into());
    SHARED.sources_failing.set(context.sources.failing() as i64);
    SHARED.fields_missing.reset();
    for (crd, count) in context.sources.missing_fields() {
        SHARED.fields_missing.with_label_values(&[crd]).add(count as i64);
    }
    SHARED.ready.set(context.sources.missing().is_empty().into());
}

/// Resolves at SIGTERM or SIGINT. The handlers are in place as soon as this returns.
pub(super) fn stop_signal() -> Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let (term, int) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::terminate()), signal(SignalKind::interrupt()))
    };
    #[cfg(windows)]
    let (term, int) = (tokio::signal::windows::ctrl_break(), tokio::signal::windows::ctrl_c());
    let deaf = |error| Error::from_chain("Signals", &error);
    let (mut term, mut int) = (term.map_err(deaf)?, int.map_err(deaf)?);
    Ok(async move {
        tokio::select! {
            _ = term.recv() => {}
            _ = int.recv() => {}
        }
    })
}

/// The pod's name, and a suffix that tells a restarted container from its former self.
pub(super) fn identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "kinship".into());
    format!("{host}_{:08x}", fastrand::u32(..))
}
