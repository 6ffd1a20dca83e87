//! One run of a scenario, as its script sees it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::inject::Injection;
use super::schedule::{LEASES, Signature, Strike};
use super::state::{self, Blur, Objects, Observed};
use crate::binary::overridden;
use crate::vcenter::Site;
use crate::wait::limit;
use crate::{Call, Controller, Kind, Object, Plane, Proxy, Release, Revision, Watch, eventually};

/// Short, so that a hang or a silent watch costs a run seconds.
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
/// A controller that has made no call for this long has done what it means to do for now.
const QUIET: Duration = Duration::from_millis(300);

/// What a run has left behind.
#[derive(Default)]
pub struct Record {
    pub stages: Vec<Stage>,
    /// The resources whose objects may be deleted and made again under a write.
    pub remakable: Vec<String>,
    /// The observed resources that have a CRD.
    pub custom: Vec<String>,
    /// Whether the Lease's calls are its points, and no others.
    pub elects: bool,
    /// How many of the schedule's faults came about.
    pub struck: usize,
    /// How many keys and sources the controller counted as failing at the end.
    failing: f64,
}

pub struct Stage {
    pub calls: Vec<(Signature, Call)>,
    state: Objects,
    /// What the audit log shows deleted, by anyone but the script.
    deleted: BTreeSet<String>,
}

/// A script starts the controller, then acts and awaits the outcome in stages, and finishes.
pub struct Run<'a> {
    pub plane: &'a Plane,
    /// New for this run. The controller works in it alone.
    pub namespace: String,
    pub(super) blur: Blur,
    pub(super) release: &'a Release<'a>,
    /// The first is the controller's way to the API server.
    pub(super) proxies: Vec<Arc<Proxy>>,
    pub(super) flags: Vec<String>,
    pub(super) controller: Option<Controller>,
    pub(super) observed: Vec<Observed>,
    pub(super) injection: Injection<'a>,
    pub(super) record: Record,
    /// `None` in the clean run.
    clean: Option<&'a Record>,
    stage_began: Instant,
    audit_offset: u64,
    deleted: BTreeSet<String>,
    watches: Vec<Watch>,
    history: Vec<Revision>,
    invariants: Vec<(&'static str, Invariant)>,
    pub(super) protects_in_doubt: bool,
    is_finished: bool,
}

type Invariant = fn(&Objects) -> bool;

impl<'a> Run<'a> {
    pub(super) fn play(
        plane: &'a Plane,
        release: &'a Release<'a>,
        scenario: &super::Scenario,
        trial: Option<(&'a [Strike], &'a Record)>,
    ) -> Record {
        let namespace = plane.namespace(scenario.name);
        let scope = (!scenario.cluster_scoped).then(|| format!("--namespace={namespace}"));
        let timeout = format!("--request-timeout={}s", REQUEST_TIMEOUT.as_secs());
        let mut run = Self {
            plane,
            blur: Blur { namespace: namespace.clone(), numbers: false, alike: |_| false },
            namespace,
            release,
            proxies: vec![Arc::new(Proxy::plain(plane))],
            flags: scope.into_iter().chain([timeout]).collect(),
            controller: None,
            observed: Vec::new(),
            injection: Injection::new(trial.map_or(&[], |(strikes, _)| strikes)),
            record: Record::default(),
            clean: trial.map(|(_, clean)| clean),
            stage_began: Instant::now(),
            audit_offset: plane.audit_end(),
            deleted: BTreeSet::new(),
            watches: Vec::new(),
            history: Vec::new(),
            invariants: Vec::new(),
            protects_in_doubt: false,
            is_finished: false,
        };
        (scenario.play)(&mut run);
        assert!(run.is_finished, "the script does not call `finish`");
        std::mem::take(&mut run.record)
    }

    /// Makes a kind's objects in `namespace`, or cluster-wide, part of the run's state.
    pub fn observe(&mut self, kind: Kind<'static>, namespace: &str) {
        let observed = Observed::new(self.plane, kind, namespace);
        self.record.custom.extend(observed.crd().map(|_| observed.resource.clone()));
        self.observed.push(observed);
    }

    /// As [`Run::observe`], for objects that own nothing, so that one can be deleted and made again
    /// without changing the story.
    pub fn observe_leaves(&mut self, kind: Kind<'static>, namespace: &str) {
        self.observe(kind, namespace);
        self.record.remakable.extend(self.observed.last().map(|of| of.resource.clone()));
    }

    /// Leaves numbers, hashes and UUIDs out when names and texts are compared between runs.
    pub fn ignore_numbers(&mut self) {
        self.blur.numbers = true;
    }

    /// Takes the calls for which `alike` holds, such as the lists of a scan over every type, for one
    /// call that is repeated. Only the first in a stage is a point.
    pub fn fold(&mut self, alike: fn(&Call) -> bool) {
        self.blur.alike = alike;
    }

    /// Demands that `holds` after every single change to the observed objects.
    pub fn always(&mut self, what: &'static str, holds: Invariant) {
        self.invariants.push((what, holds));
    }

    /// Says that the script ends in a state which a stale cache makes the controller protect, as it
    /// rightly needs no live read for that. It must take that protection off again.
    pub fn protects_in_doubt(&mut self) {
        self.protects_in_doubt = true;
    }

    /// Also injects faults into what passes this proxy, such as the way to a guest cluster.
    pub fn also_through(&mut self, proxy: &Arc<Proxy>) {
        self.proxies.push(proxy.clone());
    }

    /// Points the controller at this vCenter, through a proxy that injects faults too.
    pub fn use_vcenter(&mut self, site: &Site) {
        let proxy = Proxy::to_vcenter(site);
        let timeout = format!("--vcenter-timeout={}s", REQUEST_TIMEOUT.as_secs());
        self.flags
            .extend(overridden(site.args(), &[format!("--vcenter-url={}", proxy.url()), timeout]));
        self.proxies.push(proxy.into());
    }

    /// Runs the controller under leader election, and strikes only at its Lease.
    pub fn elect(&mut self) {
        self.record.elects = true;
    }

    /// The controller's way to the API server, for a script that staggers what it sees.
    pub fn proxy(&self) -> Arc<Proxy> {
        self.proxies[0].clone()
    }

    /// Makes the first objects with `set_up`, and starts the controller. The first stage begins.
    pub fn start<T>(&mut self, flags: &[&str], set_up: impl FnOnce() -> T) -> T {
        self.flags.extend(flags.iter().map(ToString::to_string));
        self.before_start();
        self.watch(None);
        let made = self.at_once(set_up);
        self.begin_stage();
        if self.controller.is_none() {
            self.controller = Some(self.launch());
        }
        made
    }

    /// Makes several changes with no moment between them at which the controller could read.
    pub fn at_once<T>(&self, changes: impl FnOnce() -> T) -> T {
        let _paused: Vec<_> = self.proxies.iter().map(|proxy| proxy.pause()).collect();
        changes()
    }

    /// Ends a stage: waits until `holds` and the controller is quiet. In a run with a fault, the
    /// state must then be the clean run's, and nothing else may have been deleted on the way.
    pub fn until(&mut self, what: &str, mut holds: impl FnMut() -> bool) {
        let (number, entered) = (self.record.stages.len() + 1, Instant::now());
        let clean = self.clean.map(|clean| &clean.stages[number - 1]);
        let mut patience = entered;
        let state = loop {
            if self.strike() {
                patience = Instant::now();
            }
            self.check_deletes(clean);
            let lack = match self.settled(entered, &mut holds, clean) {
                Ok(state) => break state,
                Err(lack) => lack,
            };
            assert!(patience.elapsed() < limit(), "stage {number}, until {what}: {lack}");
            std::thread::sleep((patience.elapsed() / 20).clamp(QUIET / 4, QUIET));
        };
        self.after_stage();
        self.check_deletes(clean);
        let (calls, deleted) =
            (self.calls_since(self.stage_began), std::mem::take(&mut self.deleted));
        self.record.stages.push(Stage { calls, state, deleted });
        self.begin_stage();
    }

    /// A last stage, in which nothing may change, and then the checks on the run as a whole.
    pub fn finish(&mut self) {
        let at_rest = self.record.stages.last().expect("a script has a stage").state.clone();
        let is_stale = self.before_last_stage();
        if is_stale && self.protects_in_doubt {
            let is_at_rest = || {
                let state = state::read(self.plane, &self.observed, &self.blur);
                state::difference(&at_rest, &state).is_empty()
            };
            let is_quiet =
                || self.calls_since(Instant::now() - QUIET).iter().all(|it| !it.1.is_write());
            eventually("it has caught up", || is_quiet() && is_at_rest());
            self.audit_offset = self.plane.audit_end();
            self.begin_stage();
        }
        let struck = self.record.struck;
        self.until("it rests", || true);
        let last = self.record.stages.last().expect("that was a stage");
        let moved = state::difference(&at_rest, &last.state);
        assert!(moved.is_empty(), "the state moved after the last stage: {moved}");
        // A poll of vCenter can fall into this stage. If a fault hits it, a status has to say so.
        let has_polled = last.calls.iter().any(|(_, call)| call.is_to_vcenter());
        let poll_was_hit = has_polled && self.record.struck > struck;
        let reports_fault = |call: &Call| poll_was_hit && call.subresource == "status";
        let mut writes = last.calls.iter().filter(|(_, call)| call.is_write() && call.succeeded());
        let write = writes.find(|(_, call)| !reports_fault(call));
        assert!(write.is_none(), "it wrote while at rest: {write:?}");
        self.check_health();
        self.check_preconditions();
        self.check_history();
        let log = self.controller.as_ref().map(|it| it.stderr()).unwrap_or_default();
        assert!(!log.contains(r#""reason":"Panic""#), "the controller panicked");
        self.is_finished = true;
    }

    pub(super) fn launch(&self) -> Controller {
        let flags = self.release.flags(&self.flags.iter().map(String::as_str).collect::<Vec<_>>());
        let binary =
            self.release.binary().kubeconfig(self.release.kubeconfig_via(self.proxy().url()));
        binary.run_unready(&flags.iter().map(String::as_str).collect::<Vec<_>>())
    }

    fn begin_stage(&mut self) {
        self.stage_began = Instant::now();
        self.arm(self.record.stages.len() + 1);
    }

    /// The state, or what is still lacking. The cheapest checks come first.
    fn settled(
        &self,
        entered: Instant,
        holds: &mut impl FnMut() -> bool,
        clean: Option<&Stage>,
    ) -> Result<Objects, String> {
        let controller = self.controller.as_ref().expect("the script has called `start`");
        assert!(controller.exited().is_none(), "the controller has ended");
        let lack = |is_so: bool, lack: &str| is_so.then_some(()).ok_or_else(|| lack.to_owned());
        // An Event, a renewal, a poll or a watch that is opened again is no sign of work in hand.
        let is_work = |call: &Call| match call.is_to_vcenter() {
            true => call.is_write(),
            false => {
                !["watch", "probe"].contains(&&*call.verb)
                    && !["events", LEASES].contains(&&*call.resource)
            }
        };
        let calls = self.calls_since(self.stage_began);
        let work = calls.iter().map(|(_, call)| call).filter(|call| is_work(call));
        let busy = work.map(|call| call.at).chain([entered]).chain(self.injection.ended).max();
        lack(busy.is_some_and(|at| at.elapsed() > QUIET), "the controller does not fall silent")?;
        lack(self.injection.is_idle(), "the fault is still under way")?;
        lack(holds(), "it never came about")?;
        lack(controller.ready() && self.is_led(controller), "nobody works")?;
        // A retry that waits out its back-off is silent too, and must not fall into the rest.
        let rest_is_next = |clean: &&Record| self.record.stages.len() + 2 == clean.stages.len();
        let is_healthy = |clean: &Record| failing(controller) <= clean.failing;
        lack(self.clean.filter(rest_is_next).is_none_or(is_healthy), "something still fails")?;
        let state = state::read(self.plane, &self.observed, &self.blur);
        let difference = clean.map(|clean| state::difference(&clean.state, &state));
        difference.filter(|lines| !lines.is_empty()).map_or(Ok(state), Err)
    }

    fn is_led(&self, controller: &Controller) -> bool {
        let mut replicas = self.injection.woken.iter().map(|(woken, ..)| woken).chain([controller]);
        replicas.any(|replica| replica.metric("kinship_leader", &[]) == 1.0)
    }

    pub(super) fn calls_since(&self, moment: Instant) -> Vec<(Signature, Call)> {
        let of = |(place, proxy): (usize, &Arc<Proxy>)| {
            let calls = proxy.calls_since(moment).into_iter();
            calls.filter_map(move |call| Some((Signature::of(&call, place, &self.blur)?, call)))
        };
        self.proxies.iter().enumerate().flat_map(of).collect()
    }

    /// The audit log shows no delete in this stage that the clean run's lacks.
    fn check_deletes(&mut self, clean: Option<&Stage>) {
        for request in self.plane.deletes_since(&mut self.audit_offset) {
            let is_its = |of: &Observed| {
                of.resource == request.resource && of.namespace == request.namespace
            };
            let Some(place) = self.observed.iter().position(is_its) else { continue };
            let deleted = format!("{} {place}/{}", request.resource, self.blur.text(&request.name));
            assert!(
                clean.is_none_or(|it| it.deleted.contains(&deleted)),
                "wrong delete: {deleted}"
            );
            self.deleted.insert(deleted);
        }
    }

    /// With the last fault over, the controller must cease to count anything more as failing.
    fn check_health(&mut self) {
        let controller = self.controller.as_ref().expect("the script has called `start`");
        if let Some(clean) = self.clean {
            eventually("nothing more fails than in the clean run", || {
                failing(controller) <= clean.failing
            });
        }
        self.record.failing = failing(controller);
    }

    /// Safety rule 3: every write names the UID and resourceVersion that it saw.
    fn check_preconditions(&self) {
        let calls = self.proxies.iter().flat_map(|proxy| proxy.calls());
        for call in calls.filter(|call| call.is_write() && call.verb != "create") {
            let names = |field: &str| {
                let path = format!("/metadata/{field}");
                let in_patch =
                    call.body.items("").iter().any(|operation| operation["path"] == *path);
                in_patch || call.body["preconditions"][field].is_string()
            };
            assert!(names("uid") && names("resourceVersion"), "a write is not pinned: {call:?}");
        }
    }

    /// Starts recording changes, keeping what has been recorded so far.
    pub(super) fn watch(&mut self, except: Option<&str>) {
        self.stop_watching();
        if !self.invariants.is_empty() {
            let served = self.observed.iter().filter(|of| Some(&*of.resource) != except);
            self.watches = served.map(|of| self.plane.watch(of.kind, &of.namespace)).collect();
        }
    }

    pub(super) fn stop_watching(&mut self) {
        self.history.extend(self.watches.drain(..).flat_map(|watch| watch.revisions()));
    }

    /// Forgets the changes after this revision, which a restore of etcd has undone.
    pub(super) fn forget_after(&mut self, revision: u64) {
        self.history.retain(|it| state::revision(&it.object) <= revision);
    }

    /// Replays every change. One etcd numbers them all, so their order holds across kinds.
    fn check_history(&mut self) {
        self.stop_watching();
        self.history.sort_by_key(|revision| state::revision(&revision.object));
        let mut objects = Objects::new();
        for Revision { change, object, .. } in &self.history {
            match change.as_str() {
                "DELETED" => objects.remove(&object.title()),
                _ => objects.insert(object.title(), object.clone()),
            };
            for (what, holds) in &self.invariants {
                assert!(holds(&objects), "it did not always hold that {what}: {change} {object}");
            }
        }
    }
}

/// How many keys and sources the controller counts as failing.
fn failing(controller: &Controller) -> f64 {
    let metrics = controller.metrics();
    let names = ["kinship_keys_failing", "kinship_sources_failing"];
    names.iter().flat_map(|name| metrics.get(name, &[])).sum()
}

impl Drop for Run<'_> {
    /// Leaves nothing that the next run could see, or that would keep the collector busy.
    fn drop(&mut self) {
        self.controller = None;
        self.injection.end();
        for of in self.observed.iter().rev() {
            let list = self.plane.raw("GET", &self.plane.collection(of.kind, &of.namespace), None);
            for object in list.unwrap_or_default().items("/items") {
                state::erase(self.plane, &object.clone().with(of.kind.named("", object.name())));
            }
        }
    }
}
