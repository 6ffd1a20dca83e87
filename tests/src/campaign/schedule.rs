//! The faults, and the points of a clean run at which each can strike.

use std::collections::HashMap;
use std::fmt;

use super::run::Record;
use super::state::Blur;
use crate::Call;

/// Stands for the resources of [`Run::fold`](super::Run::fold).
const FOLDED: &str = "others";
pub const LEASES: &str = "leases";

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
    /// A real removal of one CRD, of which [`Fault::Unserved`] is the cheap likeness.
    CrdRemoved,
    /// All CRDs are deleted with their objects, and installed again, before the story begins.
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
pub struct Schedule {
    pub fault: Fault,
    pub point: Option<Point>,
    /// The resource of [`Fault::CrdRemoved`].
    pub crd: Option<String>,
}

impl Schedule {
    /// Whether it would upset every other run on its plane.
    pub fn needs_the_plane(&self) -> bool {
        matches!(self.fault, Fault::ServerRestart | Fault::CrdRemoved | Fault::CrdReinstall)
    }

    /// Whether its run elects a leader.
    pub fn needs_the_lease(&self) -> bool {
        let at_lease = self.point.as_ref().is_some_and(|it| it.signature.resource == LEASES);
        at_lease || self.fault == Fault::FrozenLeader
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", self.fault)?;
        self.crd.iter().try_for_each(|crd| write!(f, "({crd})"))?;
        let Some(Point { stage, signature, nth, .. }) = &self.point else { return Ok(()) };
        let Signature { verb, group, resource, name, .. } = signature;
        let what = if resource.is_empty() { group } else { resource };
        write!(f, " at {} #{nth} of stage {stage}", format!("{verb} {what} {name}").trim_end())
    }
}

/// Every schedule of a clean run.
pub fn all(record: &Record) -> Vec<Schedule> {
    let (mut schedules, mut writes) = (Vec::new(), Vec::new());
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
            let at_it = |fault| Schedule { fault, point: point.clone(), crd: None };
            schedules.extend(faults_at(call, stage, record).into_iter().map(at_it));
            writes.extend(point.filter(|_| is_write && !call.is_to_vcenter()));
        }
    }
    if record.elects {
        return schedules;
    }
    assert!(!writes.is_empty(), "the controller wrote nothing, so the scenario shows nothing");
    // Each CRD at some write, and some CRD at each write.
    let pairs = writes.iter().cycle().zip(record.custom.iter().cycle());
    for (point, crd) in pairs.take(writes.len().max(record.custom.len())) {
        let (point, crd) = (Some(point.clone()), Some(crd.clone()));
        schedules.push(Schedule { fault: Fault::CrdRemoved, point, crd });
    }
    schedules.push(Schedule { fault: Fault::CrdReinstall, point: None, crd: None });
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
    if call.is_to_vcenter() {
        let at_write = [KillBefore, KillAfter, LostReply].into_iter().filter(|_| call.is_write());
        return at_write.chain([Status(500), Hang]).collect();
    }
    let (is_write, is_live_read) = (call.is_write(), stage > 1 && call.verb == "list");
    let is_custom = call.group.contains('.') && !call.group.ends_with(".k8s.io");
    let can_remake = call.verb != "create" && record.remakable.contains(&call.resource);
    let table: [(bool, &[Fault]); 6] = [
        (true, &[Status(409), Status(429), Status(500), Status(403), Hang]),
        (is_write, &[KillBefore, KillAfter, LostReply, StaleRestart, ServerRestart]),
        (
            call.resource == LEASES && call.verb != "get",
            &[KillBefore, KillAfter, LostReply, Outage],
        ),
        (is_write && can_remake, &[Remade]),
        (is_write || is_live_read, &[Outage, FrozenLeader]),
        (is_custom, &[Unserved]),
    ];
    table.into_iter().filter(|(fits, _)| *fits).flat_map(|(_, faults)| faults).copied().collect()
}
