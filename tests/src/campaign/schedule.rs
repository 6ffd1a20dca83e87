//! The faults, and the points of a clean run at which each can strike.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use super::run::Record;
use super::state::Blur;
use crate::Call;

/// Stands for the resources of [`Run::fold`](super::Run::fold).
const FOLDED: &str = "others";
pub const LEASES: &str = "leases";

/// What goes wrong. `inject` has the details.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillBefore,
    KillAfter,
    LostReply,
    Status(u16),
    Hang,
    Lag,
    Silence,
    Expiry,
    StaleRestart,
    Remade,
    Outage,
    FrozenLeader,
    Unserved,
    /// A real restart of the API server, of which [`Fault::Outage`] is the cheap likeness.
    ServerRestart,
    /// etcd is restored from a backup that was taken just before the write.
    EtcdRollback,
    /// A real removal of one CRD, of which [`Fault::Unserved`] is the cheap likeness.
    CrdRemoved,
    /// All CRDs are deleted with their objects, and installed again, before the story begins.
    CrdReinstall,
    /// Every list of the call's type is slow, until the story is over.
    SlowType,
    /// For a while, lists and watches of the call's type ignore their selectors.
    IgnoredSelector,
    /// For a while, replies about the call's type never end.
    EndlessReply,
    /// For a while, lists of the call's type never reach their last page.
    EndlessPages,
    /// For a while, a real fail-closed webhook on the call's type does not answer.
    DeadWebhook,
}

/// A call, told apart from others in a way that holds from one run to the next.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    /// Which of the run's proxies it passes.
    pub proxy: usize,
    pub verb: String,
    pub group: String,
    pub resource: String,
    pub name: String,
}

impl Signature {
    /// `None` for what is not this run's business: the events of other runs' objects.
    pub fn of(call: &Call, proxy: usize, blur: &Blur) -> Option<Self> {
        if (blur.alike)(call) {
            let (verb, resource, (group, name)) =
                (call.verb.clone(), FOLDED.into(), Default::default());
            return Some(Self { proxy, verb, group, resource, name });
        }
        let place = if call.resource == "namespaces" { &call.name } else { &call.namespace };
        let is_ours = proxy > 0 || place.is_empty() || place.starts_with(&blur.namespace);
        let is_foreign = call.is_event() && (!is_ours || call.group.ends_with(".k8s.io"));
        (!is_foreign).then(|| Self {
            proxy,
            verb: call.verb.clone(),
            group: call.group.clone(),
            resource: [&*call.resource, &call.subresource].join("/").trim_matches('/').to_owned(),
            // Each plane has its own release, and so its own name for the Lease.
            name: if call.resource == LEASES { String::new() } else { blur.text(&call.name) },
        })
    }
}

/// The `nth` such call in a stage. Stages and calls count from 1.
#[derive(Clone, Debug)]
pub struct Point {
    pub stage: usize,
    pub signature: Signature,
    pub nth: usize,
    pub is_write: bool,
}

/// One fault at one point, or before the first stage where there is none.
#[derive(Clone, Debug)]
pub struct Strike {
    pub fault: Fault,
    pub point: Option<Point>,
    /// The resource of [`Fault::CrdRemoved`].
    pub crd: Option<String>,
}

impl Strike {
    /// Whether it would upset every other run on its plane.
    pub fn needs_the_plane(&self) -> bool {
        use Fault::*;
        matches!(self.fault, ServerRestart | EtcdRollback | CrdRemoved | CrdReinstall)
    }

    /// Whether its run elects a leader.
    pub fn needs_the_lease(&self) -> bool {
        let at_lease = self.point.as_ref().is_some_and(|it| it.signature.resource == LEASES);
        at_lease || self.fault == Fault::FrozenLeader
    }
}

impl fmt::Display for Strike {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", self.fault)?;
        self.crd.iter().try_for_each(|crd| write!(f, "({crd})"))?;
        let Some(Point { stage, signature, nth, .. }) = &self.point else { return Ok(()) };
        let Signature { verb, group, resource, name, .. } = signature;
        let what = if resource.is_empty() { group } else { resource };
        write!(f, " at {} #{nth} of stage {stage}", format!("{verb} {what} {name}").trim_end())
    }
}

/// Two of these strikes, in the order of their stages. Every other pair lies in one stage, where the
/// second fault can meet the recovery from the first.
pub fn pair(strikes: &[Strike], rng: &mut fastrand::Rng) -> Vec<Strike> {
    let stage = |strike: &Strike| strike.point.as_ref().map(|point| point.stage);
    let mut draw = |fits: &dyn Fn(&Strike) -> bool| {
        let fitting = Vec::from_iter(strikes.iter().filter(|it| !it.needs_the_plane() && fits(it)));
        // The kind of fault first, or the many refusals would crowd out all else.
        let faults = BTreeSet::from_iter(fitting.iter().map(|it| it.fault));
        let fault = rng.choice(faults).expect("a strike fits");
        let of_fault = Vec::from_iter(fitting.into_iter().filter(|it| it.fault == fault));
        (rng.choice(of_fault).expect("a strike has that fault").clone(), rng.bool())
    };
    let (first, is_close) = draw(&|_| true);
    let (second, _) = draw(&|second| {
        let both_freeze = [first.fault, second.fault] == [Fault::FrozenLeader; 2];
        !both_freeze && (!is_close || stage(second) == stage(&first))
    });
    let mut pair = vec![first, second];
    pair.sort_by_key(stage);
    pair
}

/// Every strike of a clean run.
pub fn all(record: &Record) -> Vec<Strike> {
    let (mut strikes, mut writes) = (Vec::new(), Vec::new());
    for (stage, calls) in (1..).zip(record.stages.iter().map(|stage| &stage.calls)) {
        let mut counts = HashMap::<_, usize>::new();
        for (signature, call) in calls {
            let nth = *counts.entry(signature).and_modify(|nth| *nth += 1).or_insert(1);
            // How often a call is repeated can depend on the clock alone.
            let repeats = match &*signature.resource {
                FOLDED => 1,
                LEASES => 2,
                _ if record.elects => 0,
                _ if call.is_to_vcenter() => 3,
                _ => usize::MAX,
            };
            if nth > repeats {
                continue;
            }
            let (signature, is_write) = (signature.clone(), call.is_write());
            let point = Some(Point { stage, signature, nth, is_write });
            let at_it = |fault| Strike { fault, point: point.clone(), crd: None };
            strikes.extend(faults_at(call, stage, record).into_iter().map(at_it));
            writes.extend(point.filter(|_| is_write && !call.is_to_vcenter()));
        }
    }
    if record.elects {
        return strikes;
    }
    assert!(!writes.is_empty(), "the controller wrote nothing, so the scenario shows nothing");
    // Each CRD at some write, and some CRD at each write.
    let pairs = writes.iter().cycle().zip(record.custom.iter().cycle());
    for (point, crd) in pairs.take(writes.len().max(record.custom.len())) {
        let (point, crd) = (Some(point.clone()), Some(crd.clone()));
        strikes.push(Strike { fault: Fault::CrdRemoved, point, crd });
    }
    strikes.push(Strike { fault: Fault::CrdReinstall, point: None, crd: None });
    strikes
}

fn faults_at(call: &Call, stage: usize, record: &Record) -> Vec<Fault> {
    use Fault::*;
    if call.is_event() {
        return vec![Lag, Silence, Expiry];
    }
    // When a quiet watch is opened again depends on the clock alone, so no later run could aim at it.
    if call.verb == "probe" || call.verb == "watch" && stage > 1 {
        return Vec::new();
    }
    if call.is_to_vcenter() {
        let at_write = [KillBefore, KillAfter, LostReply].into_iter().filter(|_| call.is_write());
        return at_write.chain([Status(500), Hang]).collect();
    }
    let (is_write, is_live_read) = (call.is_write(), stage > 1 && call.verb == "list");
    let is_read = ["list", "watch"].contains(&&*call.verb);
    let is_custom = call.group.contains('.') && !call.group.ends_with(".k8s.io");
    let can_remake = call.verb != "create" && record.remakable.contains(&call.resource);
    let table: [(bool, &[Fault]); 10] = [
        (true, &[Status(409), Status(429), Status(500), Status(403), Hang]),
        (is_write, &[KillBefore, KillAfter, LostReply, StaleRestart, ServerRestart, EtcdRollback]),
        (
            call.resource == LEASES && call.verb != "get",
            &[KillBefore, KillAfter, LostReply, Outage],
        ),
        (is_write && can_remake, &[Remade]),
        (is_write || is_live_read, &[Outage, FrozenLeader]),
        (is_custom, &[Unserved]),
        (is_live_read, &[SlowType, EndlessPages]),
        (is_read && !(call.name.is_empty() && call.labels.is_empty()), &[IgnoredSelector]),
        (is_read, &[EndlessReply]),
        (is_write, &[DeadWebhook]),
    ];
    table.into_iter().filter(|(fits, _)| *fits).flat_map(|(_, faults)| faults).copied().collect()
}
