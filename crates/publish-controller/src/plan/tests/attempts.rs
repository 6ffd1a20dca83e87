//! Every sequence of up to three attempts, with every way to end and a restart at any point.
//!
//! It walks the states that a request, vCenter and our process can reach together. Time moves in
//! ticks of ten seconds, and `--task-wait` is three of them. This vCenter takes a second item of
//! the same name, and an image is ready from the moment that there is any item.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

use vsphere::{Progress, Task, TaskState};

use super::*;
use crate::{
    api::Phase,
    history::{End, History},
    plan::{needs_earlier_tasks, needs_preflight, needs_trail, request::plan, trusts_call},
    snapshot::{Call, Trail},
    vcenter::Effect,
};

const ATTEMPTS: i64 = 3;
const BACKOFF_LIMIT: u8 = 2;
const OVERDUE: u8 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Work {
    None,
    Done,
    Fails,
    FailsAndLeavesItem,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Reply {
    Refused,
    Invalid,
    /// It tells how the work has ended.
    Result,
    /// An error that does not.
    Error,
    Lost,
}

/// How one attempt goes. The reply comes at the first tick, and work takes one tick.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Way {
    reply: Reply,
    work: Work,
    starts_at: u8,
    task_shows_at: Option<u8>,
}

fn ways() -> Vec<Way> {
    let idle = |reply| Way { reply, work: Work::None, starts_at: 0, task_shows_at: None };
    let mut ways = Vec::from([Reply::Refused, Reply::Invalid, Reply::Error, Reply::Lost].map(idle));
    for work in [Work::Done, Work::Fails, Work::FailsAndLeavesItem] {
        for (reply, starts_at) in
            [(Reply::Result, 0), (Reply::Error, 0), (Reply::Lost, 0), (Reply::Lost, 2)]
        {
            let shows = BTreeSet::from([Some(starts_at), Some(2), None]);
            ways.extend(shows.into_iter().map(|task_shows_at| Way {
                reply,
                work,
                starts_at,
                task_shows_at,
            }));
        }
    }
    ways
}

/// A request as the API server has it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Stored {
    /// In [`Plans::requests`].
    index: usize,
    attempts: i64,
}

/// A plan's steps, each with the request that it leaves, and the reasons of its warnings.
struct Played {
    steps: Vec<(Action<Effect>, Stored)>,
    warnings: Vec<&'static str>,
}

/// Many states look alike to the controller, so each plan is made once.
#[derive(Default)]
struct Plans {
    requests: Vec<(Value, Phase)>,
    indexes: HashMap<String, usize>,
    played: HashMap<(Stored, u8, String), Rc<Played>>,
}

impl Plans {
    fn store(&mut self, object: &Value) -> Stored {
        let request: Arc<Request> = parse(object);
        let index = *self.indexes.entry(object.to_string()).or_insert_with(|| {
            self.requests.push((object.clone(), request.phase()));
            self.requests.len() - 1
        });
        Stored { index, attempts: request.status().attempts }
    }

    fn phase(&self, request: Stored) -> Phase {
        self.requests[request.index].1
    }

    fn of(&mut self, world: &World) -> Rc<Played> {
        let sight = world.sight();
        let key = (world.request, world.age, format!("{sight:?}"));
        if let Some(played) = self.played.get(&key) {
            return played.clone();
        }
        let mut object = self.requests[world.request.index].0.clone();
        let Plan { steps, notes, .. } = sight.plan(&object, world.age);
        let steps = steps.into_iter().map(|step| {
            apply(&step, &mut object);
            (step.action, self.store(&object))
        });
        let warnings = notes.iter().filter(|note| note.warning).map(|note| note.reason).collect();
        let played = Rc::new(Played { steps: steps.collect(), warnings });
        self.played.insert(key, played.clone());
        played
    }
}

/// All that the controller could find out, beside the request.
#[derive(Debug)]
struct Sight {
    call: Option<Call>,
    tasks: BTreeMap<i64, Progress>,
    occupant: Occupant,
    /// Whether it is ready, if there is one.
    image: Option<bool>,
}

impl Sight {
    /// As `observe` makes the view.
    fn plan(self, stored: &Value, age: u8) -> Plan {
        let (settings, mut view) = (standalone(), view(&standalone(), stored));
        let request = view.request.clone();
        let seconds = if age == OVERDUE { 3600 } else { 10 * u64::from(age) };
        view.subject.age = Duration::from_secs(seconds);
        let image = self.image.map(|is_ready| {
            let ready = condition("Ready", if is_ready { "True" } else { "NotReady" });
            let status = json!({"providerItemID": "item", "conditions": [ready]});
            parse(&object("vmi", json!({"status": status})))
        });
        view.image = image.clone().filter(|_| !request.status().image_name.is_empty());
        if needs_trail(&settings, &view) {
            let mut trail = Trail { call: self.call, ..Trail::default() };
            if trail.product().is_none() && !trusts_call(&settings, &view, &trail) {
                let task = |n| Some((n, self.tasks.get(&n)?.clone()));
                trail.tasks.extend(task(request.status().attempts));
                if needs_earlier_tasks(&settings, &view, &trail) {
                    trail.tasks.extend(History::of(request.status()).unsettled().filter_map(task));
                }
                if trail.running().is_none() {
                    trail.occupant = self.occupant;
                }
            }
            view.image = trail.item().and(image);
            view.vcenter = Answer::Trail(trail);
        } else if needs_preflight(&settings, &view) {
            view.vcenter = preflight(self.occupant);
        }
        plan(&settings, &view, now())
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
struct World {
    request: Stored,
    /// The latest attempt that reached vCenter, and the ticks since.
    flight: Option<(i64, Way, u8)>,
    /// A bit for each attempt before it whose failed task vCenter shows.
    failed_tasks: u8,
    /// How many of those attempts failed, and how many of them we could know to.
    failures: (u8, u8),
    /// Whether this process made the latest call.
    remembers: bool,
    /// Whether a process has had the latest reply for a whole reconcile.
    has_heard: bool,
    /// The ticks for which this process has seen the request's phase and attempt.
    age: u8,
    is_item_deleted: bool,
    is_unmarked: bool,
}

impl World {
    /// Whether the item is whole, if there is one.
    fn item(&self) -> Option<bool> {
        let (_, way, ticks) = self.flight.filter(|_| !self.is_item_deleted)?;
        match way.work {
            Work::None => None,
            _ if ticks < way.starts_at => None,
            _ if ticks == way.starts_at => Some(false),
            Work::Fails => None,
            work => Some(work == Work::Done),
        }
    }

    fn task(&self, attempt: i64) -> Option<Progress> {
        let failed = TaskState::Failed(vsphere::Error::Http(500));
        let state = match self.flight.filter(|(number, ..)| *number == attempt) {
            None => (self.failed_tasks & 1 << attempt != 0).then_some(failed)?,
            Some((_, way, ticks)) if ticks < way.task_shows_at? => return None,
            Some((_, way, ticks)) if ticks == way.starts_at => TaskState::Running,
            Some((_, Way { work: Work::Done, .. }, _)) => TaskState::Succeeded(Some("item".into())),
            Some(_) => failed,
        };
        Some(Progress { task: Task { id: "task".into(), state }, percent: None })
    }

    fn call(&self, attempt: i64) -> Option<Call> {
        let (_, way, ticks) =
            self.flight.filter(|(number, ..)| *number == attempt && self.remembers)?;
        Some(match way.reply {
            _ if ticks == 0 => Call::InFlight,
            Reply::Refused => Call::Ended(End::Refused, String::new()),
            Reply::Invalid => Call::Ended(End::Rejected, String::new()),
            Reply::Result if way.work == Work::Done => Call::Made("item".into()),
            Reply::Result => Call::Ended(End::Failed, String::new()),
            Reply::Error => Call::Erred(String::new()),
            Reply::Lost => Call::Lost,
        })
    }

    /// A half-made item of which no task and no reply has ever told. Only its image can then.
    fn has_no_witness(&self) -> bool {
        self.flight.is_some_and(|(_, way, ticks)| {
            let has_reply =
                ticks > 0 && way.reply != Reply::Lost && (self.remembers || self.has_heard);
            self.item() == Some(false) && way.task_shows_at.is_none() && !has_reply
        })
    }

    fn sight(&self) -> Sight {
        Sight {
            call: self.call(self.request.attempts),
            tasks: (1..=ATTEMPTS).filter_map(|n| Some((n, self.task(n)?))).collect(),
            occupant: match self.item() {
                None => Occupant::Nobody,
                Some(_) if self.is_unmarked => Occupant::Stranger,
                Some(_) => Occupant::Ours("item".into()),
            },
            image: self.item().map(|_| !self.has_no_witness()),
        }
    }

    /// The failures so far, and those of them that we could know of.
    fn all_failures(&self) -> (u8, u8) {
        let Some((_, way, _)) = self.flight else { return self.failures };
        let has_failed = way.reply == Reply::Invalid
            || matches!(way.work, Work::Fails | Work::FailsAndLeavesItem);
        let is_told = self.has_heard && matches!(way.reply, Reply::Invalid | Reply::Result);
        let is_known = has_failed && (is_told || way.task_shows_at.is_some());
        // An error beside an item cannot be told from a failure, whatever the work then comes to.
        let may_count = has_failed || way.reply == Reply::Error && way.work == Work::Done;
        (self.failures.0 + u8::from(may_count), self.failures.1 + u8::from(is_known))
    }

    fn start(&self, attempt: i64, way: Way) -> Self {
        let Self { request, failed_tasks, .. } = *self;
        let mut next =
            Self { request, failed_tasks, failures: self.all_failures(), ..Self::default() };
        if let Some((earlier, last, ticks)) = self.flight {
            assert!(
                last.work == Work::None || ticks > last.starts_at,
                "two uploads at once: {self:#?}"
            );
            next.failed_tasks |= u8::from(last.task_shows_at.is_some()) << earlier;
        }
        assert_eq!(self.item(), None, "a second item: {self:#?}");
        assert!(next.failures.1 < BACKOFF_LIMIT, "an attempt past the limit: {self:#?}");
        Self { flight: Some((attempt, way, 0)), remembers: true, ..next }
    }

    fn ticked(mut self) -> Self {
        self.age = OVERDUE.min(self.age + 1);
        self.flight.iter_mut().for_each(|(.., ticks)| *ticks = OVERDUE.min(*ticks + 1));
        self
    }

    fn restarted(self) -> Self {
        Self { remembers: false, age: 0, ..self }
    }

    /// The states after a whole reconcile, and those after one that a restart cuts short.
    fn reconciled(&self, plans: &Plans, played: &Played, ways: &[Way]) -> (Vec<Self>, Vec<Self>) {
        let (mut world, mut cut_short) = (*self, Vec::new());
        for (action, after) in &played.steps {
            let before = std::mem::replace(&mut world.request, *after);
            if (plans.phase(before), before.attempts) != (plans.phase(*after), after.attempts) {
                world.age = 0;
            }
            match action {
                Action::Effect(Effect::Upload { attempt, .. }) => {
                    return (
                        ways.iter().map(|way| world.start(attempt.number, *way)).collect(),
                        cut_short,
                    );
                }
                Action::Effect(Effect::Unmark { .. }) => world.is_unmarked = true,
                _ => {}
            }
            match plans.phase(*after) {
                Phase::AwaitingImage | Phase::Complete => {
                    assert_eq!(world.item(), Some(true), "no whole upload: {world:#?}");
                }
                Phase::Failed => {
                    assert!(world.all_failures().0 >= BACKOFF_LIMIT, "too early: {world:#?}")
                }
                phase => assert_ne!(phase, Phase::Torn),
            }
            cut_short.push(world.restarted());
        }
        world.has_heard |= world.remembers && world.flight.is_some_and(|(.., ticks)| ticks > 0);
        (vec![world], cut_short)
    }
}

/// How a state ends, or else the states that it moves on to when left alone.
type Fate = Result<&'static str, Vec<World>>;

/// `ending` is false for the states on the way to this one, and true for those known to end.
fn assert_ends(world: &World, seen: &HashMap<World, Fate>, ending: &mut HashMap<World, bool>) {
    let Err(onwards) = &seen[world] else { return };
    if let Some(ends) = ending.get(world) {
        return assert!(ends, "it neither ends nor alerts: {world:#?}");
    }
    ending.insert(*world, false);
    onwards.iter().for_each(|next| assert_ends(next, seen, ending));
    ending.insert(*world, true);
}

#[test]
fn every_sequence_makes_one_whole_item_at_most_and_ends_or_alerts() {
    let (mut plans, ways) = (Plans::default(), ways());
    let request = plans.store(&request(json!({"spec": {"backoffLimit": BACKOFF_LIMIT}})));
    let mut open = vec![World { request, ..World::default() }];
    let mut seen = HashMap::<World, Fate>::new();
    while let Some(world) = open.pop() {
        if seen.contains_key(&world) {
            continue;
        }
        let (played, phase) = (plans.of(&world), plans.phase(world.request));
        let warns = |reason| played.warnings.contains(&reason);
        if phase == Phase::Pending && world.request.attempts == ATTEMPTS {
            assert!(warns("Retrying"), "{world:#?}");
            assert!(
                world.all_failures().1 < BACKOFF_LIMIT,
                "it goes on past the limit: {world:#?}"
            );
            seen.insert(world, Ok("Retrying"));
            continue;
        }
        let (whole, cut_short) = world.reconciled(&plans, &played, &ways);
        let onwards: Vec<_> = whole.iter().map(|it| it.ticked()).collect();
        let is_late = world.flight.is_some_and(|(.., ticks)| ticks == OVERDUE);
        let fate = match phase {
            Phase::Complete if played.steps.is_empty() => Ok("Complete"),
            Phase::Failed if played.steps.is_empty() => Ok("Fatal"),
            _ if warns("ItemHalfMade") && is_late => {
                open.extend(whole.iter().map(|it| World { is_item_deleted: true, ..*it }));
                Ok("ItemHalfMade")
            }
            // It stays in its phase, for which KinshipPublishWaiting fires.
            Phase::Uploading if world.has_no_witness() && is_late => Ok("Waiting"),
            _ => Err(onwards.clone()),
        };
        seen.insert(world, fate);
        open.extend([whole, cut_short, onwards, vec![world.ticked(), world.restarted()]].concat());
    }

    let mut ending = HashMap::new();
    seen.keys().for_each(|world| assert_ends(world, &seen, &mut ending));
    let endings = BTreeSet::from_iter(seen.values().flatten().copied());
    assert_eq!(
        Vec::from_iter(endings),
        ["Complete", "Fatal", "ItemHalfMade", "Retrying", "Waiting"]
    );
    println!("{} ways for an attempt to go, {} states", ways.len(), seen.len());
}
