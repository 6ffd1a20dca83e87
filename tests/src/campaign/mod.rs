//! The fault campaign: records each scenario's clean run, then plays it again with one or two faults,
//! each at one point, and demands the same outcome. `README.md` beside this file describes it.
//!
//! | File | Job |
//! |---|---|
//! | `schedule` | the faults, and the points of a clean run at which each can strike |
//! | `run` | what a scenario's script sees: stages, and the checks after each |
//! | `inject` | how each fault is brought about |
//! | `state` | the objects of a run, in a form that compares between runs |
//! | `crew` | plays many runs at once on a few control planes |

mod crew;
mod inject;
mod run;
mod schedule;
mod state;

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Instant;

use serde_json::Value;

use self::crew::{Crew, Job};
pub use self::run::Run;
use self::schedule::Strike;
pub use self::state::Objects;
use crate::{Plane, setting};

/// One story about one controller.
pub struct Scenario {
    /// Names it in reports, and starts the names of its namespaces.
    pub name: &'static str,
    pub controller: &'static str,
    /// The chart's values, which give the controller its rights and flags.
    pub values: fn() -> Value,
    /// Whether its objects are cluster-scoped, so that a plane can hold one such run at a time.
    pub cluster_scoped: bool,
    /// The script. It must end with [`Run::finish`].
    pub play: fn(&mut Run),
}

/// Scenarios that can share a control plane.
pub struct Venue<'a> {
    /// Installs on a new plane what they need.
    pub prepare: fn(&Plane),
    pub scenarios: &'a [Scenario],
}

/// How many schedules of two faults a long campaign draws, and a sample.
const PAIRS: usize = 2400;
const SAMPLED_PAIRS: usize = 24;

/// Runs the schedules that `KINSHIP_FAULTS` asks for, and panics if any fails.
pub fn conduct(venues: &[Venue]) {
    let (started, wanted) = (Instant::now(), setting("KINSHIP_FAULTS"));
    let seed = setting("KINSHIP_SEED").map_or(1, |seed| seed.parse().expect("a number as seed"));
    let mut rng = fastrand::Rng::with_seed(seed);
    let is_long = matches!(wanted.as_deref(), Some("full" | "pairs"));
    let patterns = wanted.as_deref().filter(|_| !is_long).unwrap_or("*").split(',');
    let patterns: Vec<_> = patterns.map(|p| p.split_once(' ').unwrap_or((p, "*"))).collect();
    let matches = |pattern: &str, text: &str| wildmatch::WildMatch::new(pattern).matches(text);
    let is_wanted = |it: &&Scenario| patterns.iter().any(|(name, _)| matches(name, it.name));
    let scenarios = Vec::from_iter(venues.iter().flat_map(|it| it.scenarios).filter(is_wanted));
    assert!(!scenarios.is_empty(), "KINSHIP_FAULTS names no scenario");

    crate::process::raise_file_limit();
    let mut planes = Vec::new();
    for Venue { prepare, scenarios } in venues {
        let its: Vec<_> = scenarios.iter().filter(is_wanted).collect();
        // Cluster-scoped runs take turns on a plane, so a long campaign needs several.
        let is_crowded = is_long && its.iter().any(|scenario| scenario.cluster_scoped);
        for _ in 0..if is_crowded { 4 } else { its.len().min(1) } {
            let plane = Plane::start();
            prepare(&plane);
            plane.start_collector();
            planes.push((plane, its.clone()));
        }
    }
    let crew = Crew::new(&planes);
    let clean = crew.work(scenarios.iter().map(|scenario| Job { scenario, trial: None }).collect());
    let records = clean.into_iter().map(|(job, outcome)| match outcome {
        Ok(record) => (job.scenario, record),
        Err(why) => panic!("{} fails with no fault at all: {why}", job.scenario.name),
    });
    let mut records: Vec<_> = records.collect();
    records.sort_by_key(|(scenario, _)| scenario.name);

    let menus = records.iter().map(|(scenario, record)| (*scenario, record, schedule::all(record)));
    let menus: Vec<_> = menus.collect();
    let (mut singles, mut named) = (Vec::new(), Vec::new());
    for (scenario, record, strikes) in &menus {
        let job = |strikes| Job { scenario, trial: Some((strikes, *record)) };
        singles.extend(strikes.iter().map(|strike| job(vec![strike.clone()])));
        for (_, rest) in patterns.iter().filter(|(name, _)| matches(name, scenario.name)) {
            let those =
                |pattern| strikes.iter().filter(move |it| matches(pattern, &it.to_string()));
            match rest.split_once(" + ") {
                None => named.extend(those(rest).map(|it| job(vec![it.clone()]))),
                Some((first, second)) => named.extend(those(first).flat_map(|first| {
                    those(second).map(|second| job(vec![first.clone(), second.clone()]))
                })),
            }
        }
    }
    let possible = singles.len();
    rng.shuffle(&mut singles);
    let pairs = menus.iter().cycle().map(|(scenario, record, strikes)| Job {
        scenario,
        trial: Some((schedule::pair(strikes, &mut rng), *record)),
    });
    let jobs: Vec<_> = match wanted.as_deref() {
        None => sample(singles).into_iter().chain(pairs.take(SAMPLED_PAIRS)).collect(),
        Some("full") => singles.into_iter().chain(pairs.take(PAIRS)).collect(),
        Some("pairs") => pairs.take(PAIRS).collect(),
        Some(_) => named,
    };
    say(&format!(
        "trying {} schedules, with seed {seed}; there are {possible} of one fault",
        jobs.len()
    ));

    let outcomes = crew.work(jobs);
    let mut tally = BTreeMap::<_, [usize; 3]>::new();
    for (job, outcome) in &outcomes {
        let column = outcome.as_ref().map_or(2, |record| usize::from(job.has_missed(record)));
        let size = ["one fault", "two faults"][job.strikes().len() - 1];
        for (rank, row) in [job.scenario.name, size, "all"].into_iter().enumerate() {
            tally.entry((rank, row)).or_default()[column] += 1;
        }
    }
    for ((_, row), [survived, missed, failed]) in &tally {
        let tried = survived + missed + failed;
        say(&format!(
            "{row}: {tried} schedules tried, {failed} failed, {missed} never reached a point"
        ));
    }
    say(&format!("done after {} s", started.elapsed().as_secs()));
    let failures = outcomes.iter().filter_map(|(job, outcome)| {
        Some(format!("KINSHIP_FAULTS='{job}'\n  {}\n", outcome.as_ref().err()?))
    });
    let failures: String = failures.collect();
    assert!(failures.is_empty(), "these schedules failed:\n{failures}");
    let [struck, missed, _] = tally.get(&(2, "all")).copied().unwrap_or_default();
    assert!(struck > missed, "most faults never struck, so this campaign shows nothing");
}

/// Of shuffled jobs: each kind of fault in several scenarios, and each scenario about as often.
fn sample(jobs: Vec<Job>) -> Vec<Job> {
    const PER_FAULT: usize = 4;
    const PER_SCENARIO: usize = 7;
    let mut chosen = Vec::<Job>::new();
    for job in jobs {
        let fault = |job: &Job| job.strikes()[0].fault;
        let of_fault = || chosen.iter().filter(|other| fault(other) == fault(&job));
        let is_fellow = |other: &&Job| other.scenario.name == job.scenario.name;
        let most = if job.strikes().iter().any(Strike::needs_the_plane) { 1 } else { PER_FAULT };
        let is_welcome = of_fault().count() < most && !of_fault().any(|other| is_fellow(&other));
        if of_fault().count() == 0
            || is_welcome && chosen.iter().filter(is_fellow).count() < PER_SCENARIO
        {
            chosen.push(job);
        }
    }
    chosen
}

/// Past the test runner, which would show it only on a failure.
fn say(line: &str) {
    let _ = writeln!(std::io::stderr(), "fault campaign: {line}");
}
