//! Plays many runs at once on a few control planes. A run mostly waits.

use std::collections::HashMap;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use parking_lot::{Condvar, Mutex};

use super::run::{Record, Run};
use super::schedule::Strike;
use super::{Scenario, say};
use crate::{Plane, Release};

/// A clean run, or a schedule with the clean run that it must match.
pub struct Job<'a> {
    pub scenario: &'a Scenario,
    pub trial: Option<(Vec<Strike>, &'a Record)>,
}

impl Job<'_> {
    pub fn strikes(&self) -> &[Strike] {
        self.trial.as_ref().map_or(&[], |(strikes, _)| strikes)
    }

    /// Whether a fault of the schedule never came about in the run that left this record.
    pub fn has_missed(&self, record: &Record) -> bool {
        record.struck < self.strikes().len()
    }

    fn is_at_write(&self) -> bool {
        self.strikes().iter().flat_map(|strike| &strike.point).any(|point| point.is_write)
    }

    fn needs(&self) -> Needs {
        let Scenario { name, controller, cluster_scoped, .. } = *self.scenario;
        let elects = self.strikes().iter().any(Strike::needs_the_lease);
        Needs {
            plane: self.strikes().iter().any(Strike::needs_the_plane),
            objects: cluster_scoped.then_some(controller),
            lease: elects.then_some(name),
        }
    }
}

impl fmt::Display for Job<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.scenario.name)?;
        let joints = [" ", " + "].into_iter();
        joints.zip(self.strikes()).try_for_each(|(joint, strike)| write!(f, "{joint}{strike}"))
    }
}

/// What a run must have to itself on its plane.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Needs {
    plane: bool,
    objects: Option<&'static str>,
    lease: Option<&'static str>,
}

impl Needs {
    fn clash(&self, other: &Self) -> bool {
        let same = |ours: Option<_>, theirs| ours.is_some() && ours == theirs;
        self.plane
            || other.plane
            || same(self.objects, other.objects)
            || same(self.lease, other.lease)
    }
}

/// The planes, each with a release for each scenario that it hosts.
pub struct Crew<'a> {
    planes: Vec<(&'a Plane, HashMap<&'static str, Release<'a>>)>,
}

/// The jobs that wait, and what runs on which plane.
struct Board<'j> {
    waiting: Vec<Job<'j>>,
    running: Vec<(usize, Needs)>,
}

impl<'j> Board<'j> {
    fn take(&mut self, crew: &Crew) -> Option<(usize, Job<'j>)> {
        let on = |plane| self.running.iter().filter(move |(at, _)| *at == plane);
        let (index, plane) = self.waiting.iter().enumerate().find_map(|(index, job)| {
            let needs = job.needs();
            let hosts = |plane: &usize| crew.planes[*plane].1.contains_key(job.scenario.name);
            let free = (0..crew.planes.len())
                .filter(hosts)
                .filter(|plane| !on(*plane).any(|(_, other)| needs.clash(other)));
            Some((index, free.min_by_key(|plane| on(*plane).count())?))
        })?;
        let job = self.waiting.remove(index);
        self.running.push((plane, job.needs()));
        Some((plane, job))
    }
}

impl<'a> Crew<'a> {
    pub fn new(planes: &'a [(Plane, Vec<&Scenario>)]) -> Self {
        let install = |(plane, scenarios): &'a (Plane, Vec<&Scenario>)| {
            let release = |it: &Scenario| {
                plane.release(it.controller).name(it.name).values((it.values)()).install()
            };
            (plane, scenarios.iter().map(|it| (it.name, release(it))).collect())
        };
        Self { planes: planes.iter().map(install).collect() }
    }

    /// Gives each job's record, or why it failed, in the order in which they ended.
    pub fn work<'j>(&self, mut jobs: Vec<Job<'j>>) -> Vec<(Job<'j>, Result<Record, String>)> {
        // Faults at writes tell the most, so they go first. Within that, so do runs that cannot
        // share, or they would trail behind. Those that need a whole plane would block all others.
        jobs.sort_by_key(|job| {
            (job.needs().plane, !job.is_at_write(), job.needs().objects.is_none())
        });
        let (total, at_writes) = (jobs.len(), jobs.iter().filter(|job| job.is_at_write()).count());
        let board = Mutex::new(Board { waiting: jobs, running: Vec::new() });
        let (changed, outcomes) =
            (Condvar::new(), Mutex::new(Vec::<(Job, Result<Record, String>)>::new()));
        let next = || {
            let mut board = board.lock();
            while !board.waiting.is_empty() {
                match board.take(self) {
                    Some(taken) => return Some(taken),
                    None => changed.wait(&mut board),
                }
            }
            None
        };
        let worker = || {
            while let Some((plane, job)) = next() {
                let outcome = self.play(plane, &job);
                let running = &mut board.lock().running;
                let ours = running.iter().position(|run| *run == (plane, job.needs()));
                running.swap_remove(ours.expect("the job was entered when it was taken"));
                changed.notify_all();
                let mut outcomes = outcomes.lock();
                if let Err(why) = &outcome {
                    say(&format!("FAILED {job}: {}", why.lines().next().unwrap_or_default()));
                }
                outcomes.push((job, outcome));
                if outcomes.len() % 100 == 0 {
                    let done = outcomes.iter().filter(|(job, _)| job.is_at_write()).count();
                    let missed = outcomes
                        .iter()
                        .filter(|(job, it)| it.as_ref().is_ok_and(|it| job.has_missed(it)))
                        .count();
                    say(&format!(
                        "{} of {total} ({done} of {at_writes} at writes); {missed} never reached their point",
                        outcomes.len()
                    ));
                }
            }
        };
        let workers = std::thread::available_parallelism().map_or(1, usize::from).min(4) * 6;
        std::thread::scope(|scope| (0..workers).for_each(|_| _ = scope.spawn(worker)));
        outcomes.into_inner()
    }

    fn play(&self, plane: usize, job: &Job) -> Result<Record, String> {
        let (plane, releases) = &self.planes[plane];
        let release = &releases[job.scenario.name];
        let trial = job.trial.as_ref().map(|(strikes, clean)| (&strikes[..], *clean));
        let play = || Run::play(plane, release, job.scenario, trial);
        let mut record = catch_unwind(AssertUnwindSafe(play)).map_err(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("it panicked").to_owned()
        })?;
        if trial.is_some() {
            record.stages.clear();
        }
        Ok(record)
    }
}
