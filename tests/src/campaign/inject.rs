//! How each fault is brought about. A trap holds the call at the schedule's point, and the run
//! strikes from its own thread while the script waits.

use std::collections::{BTreeSet, HashSet};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use super::run::{REQUEST_TIMEOUT, Run};
use super::schedule::{Fault, Signature, Strike};
use super::state::{self, Observed};
use crate::{
    Call, Controller, Fate, Kind, Object, Plane, Rule, eventually, eventually_some, workloads,
};

/// How long a lag, an outage or a stale view lasts.
const SPELL: Duration = Duration::from_millis(1200);
/// Longer than the first back-off, so that the retry falls into the same stage.
const RETRY: Duration = Duration::from_millis(300);

/// Longer than a step's facts may wait for each other, and shorter than a request may take.
const SLOW: Duration = Duration::from_millis(700);

/// The progress of a run's faults.
#[derive(Default)]
pub struct Injection<'a> {
    strikes: &'a [Strike],
    traps: Vec<(&'a Strike, Rule)>,
    /// When the latest fault was over.
    pub ended: Option<Instant>,
    /// The resourceVersion that a restart will go back to.
    past: Option<String>,
    /// A frozen leader, and the call that it was making.
    frozen: Option<(Controller, Rule)>,
    /// That leader once it is awake again, since when, and its [`Call::caller`].
    pub woken: Option<(Controller, Instant, u64)>,
    lasting: Vec<Rule>,
}

impl<'a> Injection<'a> {
    pub fn new(strikes: &'a [Strike]) -> Self {
        Self { strikes, ..Self::default() }
    }

    pub fn is_idle(&self) -> bool {
        self.traps.iter().all(|(_, trap)| trap.caught().is_none())
    }

    pub fn end(&mut self) {
        *self = Self::default();
    }

    fn has(&self, fault: Fault) -> bool {
        self.strikes.iter().any(|strike| strike.fault == fault)
    }
}

impl Run<'_> {
    pub(super) fn before_start(&mut self) {
        if self.record.elects || self.injection.has(Fault::FrozenLeader) {
            state::erase(self.plane, &self.lease());
            self.flags.extend(["--leader-elect", "--lease-duration=3s"].map(str::to_owned));
        }
        if self.injection.has(Fault::CrdReinstall) {
            self.reinstall_crds();
        }
    }

    /// Sets a trap for each point that lies in this stage. Of two at one point, the second catches
    /// the next such call.
    pub(super) fn arm(&mut self, stage: usize) {
        for strike in self.injection.strikes {
            let Some(point) = strike.point.clone().filter(|point| point.stage == stage) else {
                continue;
            };
            let (place, blur, mut seen) = (point.signature.proxy, self.blur.clone(), 0);
            let trap = self.proxies[place].trap(move |call| {
                let is_such = Signature::of(call, place, &blur).as_ref() == Some(&point.signature);
                seen += usize::from(is_such);
                is_such && seen >= point.nth
            });
            self.injection.traps.push((strike, trap));
        }
    }

    /// Brings a fault about if a trap has caught its call, and says whether it did.
    pub(super) fn strike(&mut self) -> bool {
        let caught =
            self.injection.traps.extract_if(.., |(_, trap)| trap.caught().is_some()).next();
        let Some((strike, trap)) = caught else { return false };
        let (call, fault) = (trap.wait(), strike.fault);
        self.record.struck += 1;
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
            Fault::EtcdRollback => self.roll_back(trap),
            Fault::CrdRemoved => self.remove_crd(strike, trap),
            Fault::SlowType => {
                let slow = self.for_its_type(strike, &call, Fate::Delay(SLOW), &["list"]);
                self.injection.lasting.push(slow);
                trap.release(Fate::Delay(SLOW));
            }
            Fault::IgnoredSelector => {
                self.spell(strike, &call, trap, Fate::IgnoreSelectors, &["list", "watch"])
            }
            Fault::EndlessReply => {
                self.spell(strike, &call, trap, Fate::Endless, &["list", "watch"])
            }
            Fault::EndlessPages => self.spell(strike, &call, trap, Fate::Circle, &["list"]),
            Fault::DeadWebhook => self.kill_webhook(&call, trap),
            Fault::CrdReinstall => unreachable!("it has no point"),
        }
        let lag =
            if matches!(fault, Fault::Lag | Fault::SlowType) { SPELL } else { Duration::ZERO };
        self.injection.ended = self.injection.ended.max(Some(Instant::now() + lag));
        true
    }

    /// A frozen leader wakes once its successor has done the stage's work, and must write no more.
    pub(super) fn after_stage(&mut self) {
        if let Some((leader, trap)) = self.injection.frozen.take() {
            let (woken, caller) = (Instant::now(), trap.wait().caller);
            leader.thaw();
            drop(trap);
            sleep(RETRY);
            self.injection.woken = Some((leader, woken, caller));
        }
        if let Some((leader, woken, caller)) = &self.injection.woken {
            // On a busy machine its successor can lose the Lease to it in turn.
            let leads_again = || leader.logged(&[("message", "became the leader")]).len() > 1;
            let calls = self.proxies[0].calls();
            let is_its = |call: &&Call| call.caller == *caller && call.at > *woken;
            let write = calls.iter().filter(is_its).find(|call| call.is_write());
            assert!(write.is_none() || leads_again(), "a deposed leader wrote: {write:?}");
        }
    }

    /// Ends the faults that last. For [`Fault::StaleRestart`], restarts the controller onto caches that
    /// show the past, while live reads show the present. Returns whether it did.
    pub(super) fn before_last_stage(&mut self) -> bool {
        self.injection.lasting.clear();
        let Some(past) = self.injection.past.take() else { return false };
        if self.protects_in_doubt {
            // A trap that is left over would hold that protection back until the last stage.
            self.injection.traps.clear();
        }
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
        drop(rules);
        // The watches catch up one by one.
        sleep(SPELL);
        true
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
        self.record.struck -= usize::from(remade.is_none());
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

    /// Gives these verbs on the call's type a fate, at the proxy that the call came through.
    fn for_its_type(
        &self,
        strike: &Strike,
        call: &Call,
        fate: Fate,
        verbs: &'static [&str],
    ) -> Rule {
        let (place, resource) =
            (strike.point.as_ref().map_or(0, |it| it.signature.proxy), call.resource.clone());
        self.proxies[place]
            .rule(fate, move |call| call.resource == resource && verbs.contains(&&*call.verb))
    }

    fn spell(&self, strike: &Strike, call: &Call, trap: Rule, fate: Fate, verbs: &'static [&str]) {
        let _spell = self.for_its_type(strike, call, fate.clone(), verbs);
        trap.release(fate);
        sleep(SPELL);
    }

    /// The webhook refuses the garbage collector too, and only spares the script.
    fn kill_webhook(&self, call: &Call, trap: Rule) {
        let namespaces = BTreeSet::from_iter(
            self.observed.iter().map(|of| &*of.namespace).filter(|it| !it.is_empty()),
        );
        let namespaces = Vec::from_iter(namespaces.into_iter().chain([&*self.namespace]));
        let resources = [call.resource.clone(), format!("{}/status", call.resource)];
        let webhook = json!({
            "name": "dead.example.com",
            "clientConfig": {"url": format!("https://127.0.0.1:{}", crate::process::free_port())},
            "rules": [{"apiGroups": [call.group], "apiVersions": ["*"], "resources": resources, "operations": ["*"]}],
            "namespaceSelector": {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces}]},
            "matchConditions": [{"name": "not-the-script", "expression": "request.userInfo.username != 'admin'"}],
            "failurePolicy": "Fail",
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        });
        let dead = self.plane.create(
            &workloads::WEBHOOKS.named("", &self.namespace).with(json!({"webhooks": [webhook]})),
        );
        sleep(RETRY);
        drop(trap);
        sleep(SPELL);
        self.plane.delete(&dead);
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

    /// Undoes the write and all that follows it for a while. Other writes come before it, so that
    /// the restored cluster stays behind the revisions that the controller's watches have reached.
    fn roll_back(&mut self, trap: Rule) {
        self.plane.stop_collector();
        // vCenter is not restored, so the writes that will be undone must have no effect there. On
        // a busy machine they begin before the trap is opened, as the held call times out.
        let changes_vcenter = |call: &Call| call.is_to_vcenter() && call.is_write();
        let cut = Vec::from_iter(self.proxies.iter().map(|it| it.rule(Fate::Cut, changes_vcenter)));
        let (backup, revision) = self.at_once(|| {
            let now = self.plane.raw("GET", "/api/v1/namespaces?limit=1", None);
            (self.plane.back_up(), state::revision(&now.expect("the API server answers")))
        });
        let namespace = Kind::NAMESPACE.named("", &self.namespace);
        for day in 0..300 {
            self.plane.merge(&namespace, json!({"metadata": {"labels": {"day": day.to_string()}}}));
        }
        drop(trap);
        sleep(SPELL);
        let paused: Vec<_> = self.proxies.iter().map(|proxy| proxy.pause()).collect();
        self.stop_watching();
        self.forget_after(revision);
        self.plane.restore(&backup);
        self.watch(None);
        drop((cut, paused));
        self.plane.start_collector();
    }

    /// One type is away for a while, and then back with the same objects. The collector is kept out
    /// of it, as it would take them for gone.
    fn remove_crd(&mut self, strike: &Strike, trap: Rule) {
        let resource = strike.crd.as_deref();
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
        (self.controller, self.record.struck) = (Some(controller), 1);
    }

    fn lease(&self) -> serde_json::Value {
        Kind::LEASE.named(self.release.namespace(), self.release.name())
    }
}
