//! The faults, and the points of a clean run at which each can strike.

use std::collections::HashMap;
use std::fmt;

use super::run::Record;
use super::state::Blur;
use crate::Call;

/// Stands for the resources of [`Run::fold`](super::Run::fold).
const FOLDED: &str = "others";

/// What goes wrong. `inject` has the details.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// A real removal of the CRDs, of which [`Fault::Unserved`] is the cheap likeness.
    CrdReinstall,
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
    /// `None` for what is not this run's business: Leases, and the events of other runs' objects.
    pub fn of(call: &Call, proxy: usize, blur: &Blur) -> Option<Self> {
        if (blur.alike)(call) {
            let (verb, resource, (group, name)) =
                (call.verb.clone(), FOLDED.into(), Default::default());
            return Some(Self { proxy, verb, group, resource, name });
        }
        let place = if call.resource == "namespaces" { &call.name } else { &call.namespace };
        let is_ours = proxy > 0 || place.is_empty() || place.starts_with(&blur.namespace);
        let is_foreign = call.is_event() && (!is_ours || call.group.ends_with(".k8s.io"));
        (!is_foreign && call.resource != "leases").then(|| Self {
            proxy,
            verb: call.verb.clone(),
            group: call.group.clone(),
            resource: [&*call.resource, &call.subresource].join("/").trim_matches('/').to_owned(),
            name: blur.text(&call.name),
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
pub struct Schedule {
    pub fault: Fault,
    pub point: Option<Point>,
}

impl Schedule {
    /// Whether it would upset every other run on its plane.
    pub fn needs_the_plane(&self) -> bool {
        matches!(self.fault, Fault::ServerRestart | Fault::CrdReinstall)
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", self.fault)?;
        let Some(Point { stage, signature, nth, .. }) = &self.point else { return Ok(()) };
        let Signature { verb, group, resource, name, .. } = signature;
        let what = if resource.is_empty() { group } else { resource };
        write!(f, " at {} #{nth} of stage {stage}", format!("{verb} {what} {name}").trim_end())
    }
}

/// Every schedule of a clean run. The costly real restart strikes at one write, which `rng` picks.
pub fn all(record: &Record, rng: &mut fastrand::Rng) -> Vec<Schedule> {
    let (mut schedules, mut writes) = (Vec::new(), Vec::new());
    for (stage, calls) in (1..).zip(record.stages.iter().map(|stage| &stage.calls)) {
        let mut counts = HashMap::<_, usize>::new();
        for (signature, call) in calls {
            let nth = counts.entry(signature).and_modify(|nth| *nth += 1).or_insert(1);
            if signature.resource == FOLDED && *nth > 1 {
                continue;
            }
            let point = Some(Point {
                stage,
                signature: signature.clone(),
                nth: *nth,
                is_write: call.is_write(),
            });
            let faults = faults_at(call, stage, record).into_iter();
            schedules.extend(faults.map(|fault| Schedule { fault, point: point.clone() }));
            writes.extend(point.filter(|_| call.is_write()));
        }
    }
    assert!(!writes.is_empty(), "the controller wrote nothing, so the scenario shows nothing");
    schedules.push(Schedule { fault: Fault::ServerRestart, point: rng.choice(writes) });
    schedules.push(Schedule { fault: Fault::CrdReinstall, point: None });
    schedules
}

fn faults_at(call: &Call, stage: usize, record: &Record) -> Vec<Fault> {
    use Fault::*;
    if call.is_event() {
        return vec![Lag, Silence, Expiry];
    }
    // When a quiet watch is opened again depends on the clock alone, so no later run could aim at it.
    if call.verb == "watch" && stage > 1 {
        return Vec::new();
    }
    let (is_write, is_live_read) = (call.is_write(), stage > 1 && call.verb == "list");
    let is_custom = call.group.contains('.') && !call.group.ends_with(".k8s.io");
    let can_remake = call.verb != "create" && record.remakable.contains(&call.resource);
    let table: [(bool, &[Fault]); 5] = [
        (true, &[Status(409), Status(429), Status(500), Status(403), Hang]),
        (is_write, &[KillBefore, KillAfter, LostReply, StaleRestart]),
        (is_write && can_remake, &[Remade]),
        (is_write || is_live_read, &[Outage, FrozenLeader]),
        (is_custom, &[Unserved]),
    ];
    table.into_iter().filter(|(fits, _)| *fits).flat_map(|(_, faults)| faults).copied().collect()
}
