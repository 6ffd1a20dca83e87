//! How each fault is brought about. A trap holds the call at the schedule's point, and the run
//! strikes from its own thread while the script waits.

use std::collections::HashSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::run::{REQUEST_TIMEOUT, Run};
use super::schedule::{Fault, Schedule, Signature};
use super::state::{self, Observed};
use crate::{Call, Controller, Fate, Kind, Object, Plane, Rule, eventually, eventually_some};

/// How long a lag, an outage or a stale view lasts.
const SPELL: Duration = Duration::from_millis(1200);
/// Longer than the first back-off, so that the retry falls into the same stage.
const RETRY: Duration = Duration::from_millis(300);

/// The progress of a run's one fault.
#[derive(Default)]
pub struct Injection<'a> {
    schedule: Option<&'a Schedule>,
    trap: Option<Rule>,
    /// When the fault was over.
    pub ended: Option<Instant>,
    /// The resourceVersion that a restart will go back to.
    past: Option<String>,
    /// A frozen leader, and the call that it was making.
    frozen: Option<(Controller, Rule)>,
    /// That leader once it is awake again, and since when.
    pub woken: Option<(Controller, Instant)>,
    lasting: Vec<Rule>,
}

impl<'a> Injection<'a> {
    pub fn new(schedule: Option<&'a Schedule>) -> Self {
        Self { schedule, ..Self::default() }
    }

    pub fn is_idle(&self) -> bool {
        self.trap.as_ref().is_none_or(|trap| trap.caught().is_none())
    }

    pub fn end(&mut self) {
        *self = Self::default();
    }

    fn fault(&self) -> Option<Fault> {
        self.schedule.map(|schedule| schedule.fault)
    }
}

impl Run<'_> {
    pub(super) fn before_start(&mut self) {
        if self.record.elects || self.injection.fault() == Some(Fault::FrozenLeader) {
            state::erase(self.plane, &self.lease());
            self.flags.extend(["--leader-elect", "--lease-duration=3s"].map(str::to_owned));
        }
        if self.injection.fault() == Some(Fault::CrdReinstall) {
            self.reinstall_crds();
        }
    }

    /// Sets the trap, if the schedule's point lies in this stage.
    pub(super) fn arm(&mut self, stage: usize) {
        let point = self.injection.schedule.and_then(|schedule| schedule.point.clone());
        let Some(point) = point.filter(|point| point.stage == stage) else { return };
        let (place, blur, mut seen) = (point.signature.proxy, self.blur.clone(), 0);
        self.injection.trap = Some(self.proxies[place].trap(move |call| {
            let signature = Signature::of(call, place, &blur);
            seen += usize::from(signature.as_ref() == Some(&point.signature));
            seen == point.nth
        }));
    }

    /// Brings the fault about if the trap has caught its call, and says whether it did.
    pub(super) fn strike(&mut self) -> bool {
        let caught = self.injection.trap.as_ref().and_then(Rule::caught);
        let Some((call, fault)) = caught.zip(self.injection.fault()) else { return false };
        let trap = self.injection.trap.take().expect("it has just caught a call");
        self.record.struck = true;
        match fault {
            Fault::KillBefore => self.restart(|| trap.release(Fate::Cut)),
            Fault::KillAfter => self.restart(|| trap.release(Fate::Pass)),
            Fault::LostReply => trap.release(Fate::LoseReply),
            Fault::Status(code) => {
                trap.release(Fate::Refuse(code));
                sleep(if code == 429 { SPELL } else { RETRY });
            }
            Fault::Hang => {
                trap.release(Fate::Hang);
                sleep(REQUEST_TIMEOUT + RETRY);
            }
            Fault::Lag => trap.release(Fate::Delay(SPELL)),
            // The script goes on, so the silence can reach into later stages.
            Fault::Silence => trap.release(Fate::Hang),
            Fault::Expiry => trap.release(Fate::Refuse(410)),
            Fault::StaleRestart => {
                let now = self.plane.raw("GET", "/api/v1/namespaces?limit=1", None);
                let now = now.expect("the API server answers");
                self.injection.past = Some(now.text("/metadata/resourceVersion").to_owned());
            }
            Fault::Remade => self.remake(&call, trap),
            Fault::Outage => self.outage(trap),
            Fault::Unserved => self.unserve(&call, trap),
            Fault::FrozenLeader => self.freeze(trap),
            Fault::ServerRestart => self.restart_server(trap),
            Fault::CrdRemoved => self.remove_crd(trap),
            Fault::CrdReinstall => unreachable!("it has no point"),
        }
        let lag = if fault == Fault::Lag { SPELL } else { Duration::ZERO };
        self.injection.ended = Some(Instant::now() + lag);
        true
    }

    /// A frozen leader wakes once its successor has done the stage's work, and must write no more.
    pub(super) fn after_stage(&mut self) {
        if let Some((leader, trap)) = self.injection.frozen.take() {
            let woken = Instant::now();
            leader.thaw();
            drop(trap);
            sleep(RETRY);
            self.injection.woken = Some((leader, woken));
        }
        if let Some((leader, woken)) = &self.injection.woken {
            // On a busy machine its successor can lose the Lease to it in turn.
            let leads_again = || leader.logged(&[("message", "became the leader")]).len() > 1;
            let calls = self.proxies[0].calls();
            let is_its = |call: &&Call| call.caller == calls[0].caller && call.at > *woken;
            let write = calls.iter().filter(is_its).find(|call| call.is_write());
            assert!(write.is_none() || leads_again(), "a deposed leader wrote: {write:?}");
        }
    }

    /// Restarts the controller onto caches that show the past, while live reads show the present.
    pub(super) fn before_last_stage(&mut self) {
        let Some(past) = self.injection.past.take() else { return };
        let subject = |call: &Call| {
            [&call.resource, &call.namespace, &call.name, &call.labels].map(String::clone)
        };
        self.controller = None;
        let mut rules = Vec::new();
        for proxy in &self.proxies {
            let watches = proxy.calls().into_iter().filter(|call| call.verb == "watch");
            let mut cached: HashSet<_> = watches.map(|call| subject(&call)).collect();
            let fills_a_cache =
                move |call: &Call| call.verb == "list" && cached.remove(&subject(call));
            rules.extend([
                proxy.rule(Fate::AsOf(past.clone()), fills_a_cache),
                proxy.hold(Call::is_event),
            ]);
        }
        let controller = self.launch();
        controller.wait_ready();
        self.controller = Some(controller);
        sleep(SPELL);
    }

    fn restart(&mut self, meanwhile: impl FnOnce()) {
        self.controller = None;
        meanwhile();
        self.controller = Some(self.launch());
    }

    /// Puts a namesake in the place of the write's object. The write must not land on it.
    fn remake(&mut self, call: &Call, trap: Rule) {
        let is_its = |of: &&Observed| of.resource == call.resource;
        let of = self.observed.iter().rfind(is_its).expect("the resource is observed");
        let remade = self.at_once(|| {
            let old = self.plane.find(&of.kind.named(&of.namespace, &call.name))?;
            let old = Some(old).filter(|old| !old.terminating())?;
            state::erase(self.plane, &old);
            let new = state::unborn(old);
            Some(match new["status"].is_object() {
                true => self.plane.create_with_status(&new),
                false => self.plane.create(&new),
            })
        });
        drop(trap);
        self.record.struck = remade.is_some();
        let answered = eventually_some("the held write is answered", || {
            let mut calls = self.proxies.iter().flat_map(|proxy| proxy.calls_since(call.at));
            calls.find(|other| other.at == call.at && other.code.is_some())
        });
        assert!(remade.is_none() || !answered.succeeded(), "a write landed on a namesake");
    }

    /// A restart as a client sees it: the reply is lost, nothing connects, and watches expire.
    fn outage(&mut self, trap: Rule) {
        let down: Vec<_> =
            self.proxies.iter().map(|proxy| proxy.rule(Fate::Cut, |_| true)).collect();
        trap.release(Fate::LoseReply);
        self.proxies.iter().for_each(|proxy| proxy.sever());
        sleep(SPELL);
        drop(down);
        for proxy in &self.proxies {
            let mut expired = HashSet::new();
            let is_first_watch = move |call: &Call| {
                call.verb == "watch" && expired.insert((call.resource.clone(), call.name.clone()))
            };
            self.injection.lasting.push(proxy.rule(Fate::Refuse(410), is_first_watch));
        }
    }

    /// The call's API group answers as if it had no CRD, for a while.
    fn unserve(&self, call: &Call, trap: Rule) {
        let group = call.group.clone();
        let _unserved = self.proxies[0].rule(Fate::Refuse(404), move |call| call.group == group);
        trap.release(Fate::Refuse(404));
        sleep(RETRY);
        self.proxies[0].sever();
        sleep(SPELL);
    }

    fn freeze(&mut self, trap: Rule) {
        // A write that has passed the leader check but not left the process cannot be called back,
        // so let those of the other keys go out first.
        sleep(RETRY);
        let leader = self.controller.take().expect("the controller runs");
        leader.freeze();
        self.controller = Some(self.launch());
        self.injection.frozen = Some((leader, trap));
    }

    fn restart_server(&mut self, trap: Rule) {
        self.plane.stop_collector();
        trap.release(Fate::LoseReply);
        sleep(RETRY);
        self.unwatched(None, |plane| plane.restart_api_server());
        self.plane.start_collector();
    }

    /// One type is away for a while, and then back with the same objects. The collector is kept out
    /// of it, as it would take them for gone.
    fn remove_crd(&mut self, trap: Rule) {
        let resource = self.injection.schedule.and_then(|schedule| schedule.crd.as_deref());
        let of = self.observed.iter().find(|of| Some(&*of.resource) == resource);
        let crd = self.plane.get(&of.and_then(Observed::crd).expect("the schedule names a CRD"));
        self.plane.stop_collector();
        self.unwatched(resource, |plane| plane.uproot(&crd));
        drop(trap);
        sleep(RETRY);
        // The API server would end the type's watches only seconds later.
        self.proxies[0].sever();
        sleep(SPELL);
        self.unwatched(None, |plane| plane.wait_served(&plane.create(&state::unborn(crd))));
        self.plane.start_collector();
    }

    /// Makes a change that would break the run's own watches. The controller stands still while
    /// they are down, so that none of its writes is missed.
    fn unwatched(&mut self, unserved: Option<&str>, change: impl FnOnce(&Plane)) {
        let _paused: Vec<_> = self.proxies.iter().map(|proxy| proxy.pause()).collect();
        sleep(RETRY);
        self.stop_watching();
        change(self.plane);
        self.watch(unserved);
    }

    /// Starts the controller early, and takes its CRDs away and back before the story begins.
    fn reinstall_crds(&mut self) {
        let controller = self.launch();
        controller.wait_ready();
        let crds = self.observed.iter().filter_map(Observed::crd);
        let crds: Vec<_> = crds.map(|crd| self.plane.get(&crd)).collect();
        for of in self.observed.iter().filter(|of| of.crd().is_some()) {
            self.plane.list(of.kind, "").iter().for_each(|left| state::erase(self.plane, left));
        }
        crds.iter().for_each(|crd| self.plane.delete(crd));
        crds.iter().for_each(|crd| self.plane.wait_gone(crd));
        sleep(SPELL);
        for crd in crds {
            self.plane.wait_served(&self.plane.create(&state::unborn(crd)));
        }
        self.plane.start_collector();
        eventually("it is ready again", || controller.ready());
        (self.controller, self.record.struck) = (Some(controller), true);
    }

    fn lease(&self) -> serde_json::Value {
        Kind::LEASE.named(self.release.namespace(), self.release.name())
    }
}
