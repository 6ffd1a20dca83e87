//! `impact` and `why` beside the real Cluster API, CAPM3 and baremetal-operator, on seeded deletes.

mod situation;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use harness::graphs::seeds;
use harness::managers::metal3::{Management, Workload};
use harness::managers::{CAPM3_1_13, CAPM3_1_14, Program};
use harness::metal3::{FINALIZER, HOST, METAL3_MACHINE};
use harness::migrator::PLUGIN;
use harness::predictions::{Round, Run, record};
use harness::{Binary, Kind, Object, Plane, Value, Verb, eventually, json, unique};
use situation::{COMBINATIONS, PREFIX, Situation, Worker};

use super::metal3::install;
use crate::narrate::{fault, ok, say};

/// Each round's CAPM3, and whether bmh-ownerref runs beside it.
const SETUPS: [(&Program, bool); 4] =
    [(&CAPM3_1_14, true), (&CAPM3_1_14, false), (&CAPM3_1_13, true), (&CAPM3_1_13, false)];

/// The rounds of which a sample is kept. Between them they have each version, and both set-ups.
const RECORDED: [&str; 2] = ["capm3-1.14-with-bmh-ownerref", "capm3-1.13-alone"];

/// CAPM3 looks again after 30 seconds, so a shorter silence does not show that something hangs.
const LONGEST_RETRY: Duration = Duration::from_secs(35);
const STATE: &str = "/status/provisioning/state";

pub fn trial() -> Result<()> {
    let seeds = Vec::from_iter(seeds(COMBINATIONS * SETUPS.len() as u64));
    let round_of = |seed: u64| (seed.saturating_sub(1) / COMBINATIONS) as usize;
    let rounds = Vec::from_iter(seeds.chunk_by(|one, next| round_of(*one) == round_of(*next)));
    let (mut runs, mut unexplained) = (Vec::new(), Vec::new());
    // A round spends much of its time waiting for the operators' retries.
    for pair in rounds.chunks(2) {
        std::thread::scope(|scope| {
            let start = |seeds: &&'_ [u64]| {
                let (seeds, setup) = (seeds.to_vec(), SETUPS[round_of(seeds[0]) % SETUPS.len()]);
                scope.spawn(move || play(&seeds, setup))
            };
            for round in Vec::from_iter(pair.iter().map(start)) {
                let round = round.join().unwrap_or_else(|it| std::panic::resume_unwind(it));
                runs.extend(round.0);
                unexplained.extend(round.1);
            }
        });
    }
    unexplained.iter().for_each(fault);
    super::conclude(&runs)?;
    ensure!(unexplained.is_empty(), "`why` was wrong about {} stalls", unexplained.len());
    ok("`why` named the cause of each stall, and each delete ended once its obstacle was lifted.");
    Ok(())
}

/// Gives the runs of one round, and the stalls about which `why` was wrong.
fn play(
    seeds: &[u64],
    (capm3, has_controller): (&'static Program, bool),
) -> (Vec<Run>, Vec<String>) {
    let name =
        format!("{}-{}", capm3.name, if has_controller { "with-bmh-ownerref" } else { "alone" });
    say(format!("{name}: provisioning {} clusters", seeds.len()));
    let plane = &Management::on(Plane::builder().no_audit().start(), capm3);
    let release = has_controller.then(|| install(plane));
    let _controller = release.as_ref().map(|it| it.run(&[]));
    let situations = Vec::from_iter(seeds.iter().map(|seed| Situation::create(plane, *seed)));
    let workers = prepare(plane, &situations, has_controller);

    say(format!("{name}: asking, and then deleting"));
    let mut round = Round::begin(plane, PREFIX);
    for (situation, worker) in situations.iter().zip(&workers) {
        round.ask(situation.seed, &situation.subject(plane, worker), situation.cascade);
    }
    let (hosts, watch, start) = (plane.list(HOST, ""), plane.watch(HOST, ""), Instant::now());
    let mut runs = nudging_hosts(plane, || round.settle(|| start.elapsed() > LONGEST_RETRY * 2));

    say(format!("{name}: asking why, and then lifting the obstacles"));
    let (mut lifted, mut unexplained, causes) = (Vec::new(), Vec::new(), causes(plane));
    for ((situation, worker), run) in situations.iter().zip(&workers).zip(&runs) {
        let obstacle = situation.obstacle(worker);
        let causes = causes.get(situation.namespace()).map_or(&[][..], Vec::as_slice);
        let problem = misexplained(situation, obstacle.as_ref().map(|it| &it.0), run, causes);
        unexplained.extend(problem.map(|it| format!("{situation}: {it}")));
        if let Some((object, _, lift)) = obstacle.filter(|_| !run.hung.is_empty()) {
            // A detached host may have gone by now.
            _ = plane.attempt(Verb::Merge(lift), &object);
            lifted.extend((!situation.is_subject_in_use()).then_some(run));
        }
    }
    let left = nudging_hosts(plane, || still_there(plane, &lifted));
    unexplained.extend(left.iter().map(|it| format!("{it} hangs with its obstacle lifted")));

    // A warning counts the servers that are wiped once a stall ends, too.
    let revisions = watch.revisions();
    let wiped = revisions.iter().filter(|it| it.object.text(STATE) == "deprovisioning");
    let wiped = BTreeSet::from_iter(wiped.map(|it| it.object.uid()));
    for host in &hosts {
        let run = runs.iter_mut().find(|it| it.situation == host.namespace());
        let name = format!("{}/{}", host.namespace(), host.name());
        let is_lost = host.text(STATE) == "provisioned" && wiped.contains(host.uid());
        run.expect("each host has a situation").note_loss("HostDeprovisioned", &name, is_lost);
    }
    if RECORDED.contains(&&*name) {
        record(&name, &runs);
    }
    (runs, unexplained)
}

/// Runs `wait`, and meanwhile has the baremetal-operator look at each terminating host again and
/// again. In a terminating namespace its requests can fail until the host itself is deleted, and
/// it then takes each further step only after a delay that has grown to minutes.
fn nudging_hosts<T>(plane: &Plane, wait: impl FnOnce() -> T) -> T {
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_secs(8)) == Err(RecvTimeoutError::Timeout) {
                for host in plane.list(HOST, "").iter().filter(|it| it.terminating()) {
                    let annotations = json!({"example.com/nudge": unique("look")});
                    let patch = json!({"metadata": {"annotations": annotations}});
                    _ = plane.attempt(Verb::Merge(patch), host);
                }
            }
        });
        let _running = running;
        wait()
    })
}

/// Waits until every machine runs, and sets the obstacles.
fn prepare(plane: &Plane, situations: &[Situation], has_controller: bool) -> Vec<Worker> {
    let machines = situations.iter().map(|it| it.workers + 1).sum();
    Workload::wait_all_running(plane, machines);
    eventually("bmh-ownerref holds every machine", || {
        let is_held = |it: &Value| it.finalizers().contains(&FINALIZER);
        !has_controller || plane.list(METAL3_MACHINE, "").iter().all(is_held)
    });
    let workers = Vec::from_iter(situations.iter().map(|it| it.prepare(plane)));
    for (situation, worker) in situations.iter().zip(&workers) {
        eventually(&format!("{situation} is ready"), || situation.is_prepared(plane, worker));
    }
    workers
}

/// What `why` says of the whole cluster, by the namespace of what each cause holds up.
fn causes(plane: &Plane) -> BTreeMap<String, Vec<Value>> {
    let why = ["why", "-A", "--stuck-after=10s", "-o=json"];
    let answer = Binary::new(PLUGIN).kubeconfig(plane.kubeconfig()).exec(&why).json().remove(0);
    let mut causes = BTreeMap::<_, Vec<_>>::new();
    for cause in answer.items("/causes") {
        let homes = cause.items("/holds").iter().map(|it| match it.text("/namespace") {
            "" => it.text("/name"),
            namespace => namespace,
        });
        for home in BTreeSet::from_iter(homes) {
            causes.entry(home.to_owned()).or_default().push(cause.clone());
        }
    }
    causes
}

/// What is wrong with `why`'s causes. Each must be the obstacle, or a user of the subject, and
/// together they must account for all that hangs.
fn misexplained(
    situation: &Situation,
    obstacle: Option<&Value>,
    run: &Run,
    causes: &[Value],
) -> Option<String> {
    let title = |it: &Value| it.kind().named(it.text("/namespace"), it.text("/name")).title();
    let is_real = |cause: &&Value| match cause.text("/reason") {
        "InUse" => situation.is_subject_in_use(),
        "Paused" | "HostDetached" => {
            obstacle.is_some_and(|it| it.title() == title(&cause["object"]))
        }
        _ => false,
    };
    if let Some(cause) = causes.iter().find(|it| !is_real(it)) {
        return Some(format!("`why` says {}: {}", cause["reason"], cause["message"]));
    }
    let held = BTreeSet::from_iter(causes.iter().flat_map(|it| it.items("/holds")).map(title));
    run.hung.difference(&held).next().map(|it| format!("`why` gives no cause for {it}"))
}

/// Waits for what hung in these runs to go, and gives what has not.
fn still_there(plane: &Plane, runs: &[&Run]) -> Vec<String> {
    let hung = |run: &&Run| {
        Vec::from_iter(run.objects.iter().filter(|it| run.hung.contains(&it.title())).cloned())
    };
    let (mut left, mut since) = (Vec::from_iter(runs.iter().flat_map(hung)), Instant::now());
    // A namespace's controller waits for longer after each attempt.
    let is_done = |left: &[Value]| left.iter().all(|it| it.kind() == Kind::NAMESPACE);
    while !is_done(&left) && since.elapsed() < LONGEST_RETRY * 3 {
        std::thread::sleep(Duration::from_secs(3));
        let before = left.len();
        left.retain(|it| plane.find(it).is_some_and(|now| now.uid() == it.uid()));
        since = if left.len() < before { Instant::now() } else { since };
    }
    left.iter().filter(|it| it.kind() != Kind::NAMESPACE).map(Object::title).collect()
}
