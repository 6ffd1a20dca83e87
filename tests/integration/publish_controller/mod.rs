//! publish-controller, under its chart's RBAC, against the fake vCenter.

mod access;
mod attempts;
mod commands;
mod deletion;
mod groups;
mod healing;
mod once;
mod races;
mod requests;
mod restores;
mod schemas;
mod upstream;

use std::ops::Deref;

use harness::publish::{self, GROUP, REQUEST, Studio, is_torn};
use harness::{Controller, Object, Plane, Release, Shared, Value, Watch, json};

static PLANE: Shared<Plane> = Shared::new(publish::plane);

/// Short waits, for tests that are not about them.
const BRISK: [&str; 2] = ["--task-wait=2s", "--retry-delay=100ms"];

/// A studio with a standalone release. It watches every revision of every request and group, and
/// when the test ends, checks that none that began whole was ever torn.
struct Watched<'a> {
    studio: Studio<'a>,
    release: Release<'a>,
    watches: [Watch; 2],
}

impl<'a> Watched<'a> {
    fn new(plane: &'a Plane) -> Self {
        let studio = Studio::new(plane);
        let watches = [REQUEST, GROUP].map(|kind| plane.watch(kind, &studio.namespace));
        Self { release: studio.standalone(), studio, watches }
    }

    /// Starts the controller with [`BRISK`] waits, except where `flags` say otherwise.
    #[track_caller]
    fn start(&self, flags: &[&str]) -> Controller {
        let is_given =
            |brisk: &str| flags.iter().any(|f| f.split('=').next() == brisk.split('=').next());
        let brisk = BRISK.into_iter().filter(|brisk| !is_given(brisk));
        self.run(&self.release, &brisk.chain(flags.iter().copied()).collect::<Vec<_>>())
    }

    /// A request as [`Studio::publish`] makes it, with `patch` merged in.
    #[track_caller]
    fn publish_with(&self, name: &str, library: &str, patch: Value) -> Value {
        self.plane.create(&publish::request(&self.namespace, name, "web", library).with(patch))
    }
}

impl<'a> Deref for Watched<'a> {
    type Target = Studio<'a>;

    fn deref(&self) -> &Studio<'a> {
        &self.studio
    }
}

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        for (kind, watch) in [REQUEST, GROUP].into_iter().zip(&self.watches) {
            // Once this has come through, so has everything before it.
            let ignored = json!({"metadata": {"annotations": {"kinship.dev/ignore": "true"}}});
            let last = self.plane.create(&kind.named(&self.namespace, "the-end").with(ignored));
            watch.wait("the watch has caught up", |revision| revision.object.uid() == last.uid());
            for revision in watch.revisions() {
                let is_planted = revision.object.name().starts_with("torn");
                assert!(is_planted || !is_torn(&revision.object), "torn: {}", revision.object);
            }
        }
    }
}

fn message<'a>(object: &'a Value, condition: &str) -> &'a str {
    object.condition(condition).map_or("", |condition| condition.text("/message"))
}

fn ttl(seconds: i64) -> Value {
    json!({"spec": {"ttlSecondsAfterFinished": seconds}})
}

/// The key by which the log names a request.
fn key(request: &Value) -> String {
    format!("request {}/{}", request.namespace(), request.name())
}
