//! `cargo xtask interop`: the controllers beside the real programs that are on `PATH`.

mod bmh_ownerref;
mod cloudnative_pg;
mod cluster_api;
mod cluster_api_upgrade;
mod delete_guard;
mod gitops;
mod guestoptions_gc;
mod helm;
mod metal3;
mod metal3_deletes;
mod ownerref_migrator;
mod publish_controller;
mod vm_delete;
mod vm_operator;

use anyhow::{Result, ensure};
use harness::managers::{
    ARGO_CD, BAREMETAL_OPERATOR, CAPM3_1_13, CAPM3_1_14, CLOUDNATIVE_PG, CLUSTER_API, CLUSTERCTL,
    HELM_CONTROLLER, KUSTOMIZE_CONTROLLER, OLD_CLUSTER_API, Program, REDIS, VCSIM, VM_OPERATOR,
    enter_own_network,
};
use harness::predictions::{Run, Score};
use harness::{Controller, Object, Release};

use crate::{narrate, workspace};

struct Trial {
    controller: &'static str,
    name: &'static str,
    needs: &'static [&'static Program],
    run: fn() -> Result<()>,
}

static TRIALS: &[Trial] = &[
    Trial {
        controller: "ownerref-migrator",
        name: "move-preflight",
        needs: &[&CLUSTERCTL],
        run: ownerref_migrator::trial,
    },
    Trial {
        controller: "ownerref-migrator",
        name: "cluster-api-upgrade",
        needs: &[&OLD_CLUSTER_API, &CLUSTER_API],
        run: cluster_api_upgrade::trial,
    },
    Trial { controller: "ownerref-migrator", name: "helm", needs: &[], run: helm::trial },
    Trial {
        controller: "ownerref-migrator",
        name: "flux",
        needs: &[&KUSTOMIZE_CONTROLLER],
        run: gitops::flux,
    },
    Trial {
        controller: "ownerref-migrator",
        name: "flux-helm",
        needs: &[&KUSTOMIZE_CONTROLLER, &HELM_CONTROLLER],
        run: gitops::flux_helm,
    },
    Trial {
        controller: "ownerref-migrator",
        name: "argo-cd",
        needs: &[&ARGO_CD, &REDIS, &KUSTOMIZE_CONTROLLER],
        run: gitops::argo_cd,
    },
    Trial {
        controller: "delete-guard",
        name: "flux-advice",
        needs: &[&KUSTOMIZE_CONTROLLER],
        run: gitops::scenes::flux,
    },
    Trial {
        controller: "ownerref-migrator",
        name: "argo-cd-advice",
        needs: &[&ARGO_CD, &REDIS, &KUSTOMIZE_CONTROLLER],
        run: gitops::scenes::argo_cd,
    },
    Trial {
        controller: "ownerref-migrator",
        name: "cloudnative-pg",
        needs: &[&CLOUDNATIVE_PG],
        run: cloudnative_pg::trial,
    },
    Trial {
        controller: "ownerref-migrator",
        name: "cluster-api",
        needs: &[&CLUSTER_API, &BAREMETAL_OPERATOR, &CAPM3_1_13, &CAPM3_1_14],
        run: cluster_api::trial,
    },
    Trial {
        controller: "ownerref-migrator",
        name: "delete-hosts",
        needs: &[&CLUSTER_API, &BAREMETAL_OPERATOR, &CAPM3_1_14],
        run: metal3_deletes::delete_namespace,
    },
    Trial {
        controller: "ownerref-migrator",
        name: "delete-vm",
        needs: &[&VCSIM, &VM_OPERATOR],
        run: vm_delete::trial,
    },
    Trial {
        controller: "bmh-ownerref",
        name: "move-hosts",
        needs: &[&CLUSTERCTL],
        run: bmh_ownerref::trial,
    },
    Trial {
        controller: "bmh-ownerref",
        name: "capm3-1.13",
        needs: &[&CLUSTERCTL, &CLUSTER_API, &BAREMETAL_OPERATOR, &CAPM3_1_13],
        run: || metal3::life(&CAPM3_1_13),
    },
    Trial {
        controller: "bmh-ownerref",
        name: "capm3-1.14",
        needs: &[&CLUSTERCTL, &CLUSTER_API, &BAREMETAL_OPERATOR, &CAPM3_1_14],
        run: || metal3::life(&CAPM3_1_14),
    },
    Trial {
        controller: "bmh-ownerref",
        name: "capm3-upgrade",
        needs: &[&CLUSTER_API, &BAREMETAL_OPERATOR, &CAPM3_1_13, &CAPM3_1_14],
        run: metal3::upgrade,
    },
    Trial {
        controller: "delete-guard",
        name: "protect-hosts",
        needs: &[&CLUSTERCTL, &CLUSTER_API, &BAREMETAL_OPERATOR, &CAPM3_1_14],
        run: delete_guard::trial,
    },
    Trial {
        controller: "guestoptions-gc",
        name: "guests-from-vcsim",
        needs: &[&VCSIM],
        run: guestoptions_gc::trial,
    },
    Trial {
        controller: "publish-controller",
        name: "publish-to-vcsim",
        needs: &[&VCSIM],
        run: publish_controller::trial,
    },
    Trial {
        controller: "publish-controller",
        name: "vm-operator",
        needs: &[&VCSIM, &VM_OPERATOR],
        run: vm_operator::trial,
    },
];

/// The controllers whose upstream operator no trial runs, and that operator.
const UNTRIED: [(&str, &str); 2] = [
    ("guestoptions-gc", "VM Operator's config-options controller"),
    ("nodepool-mirror-cleaner", "HyperShift's NodePool and mirroring controllers"),
];

/// Runs the trials of one controller, one trial, or all. A trial whose programs are absent is
/// reported, and the others still run. It is an error if a trial fails, or if none can run.
pub fn run(choice: Option<&str>) -> Result<()> {
    let trials = select(choice)?;
    let absences =
        |trial: &Trial| Vec::from_iter(trial.needs.iter().filter_map(|it| it.find().err()));
    let runnable = Vec::from_iter(trials.iter().filter(|trial| absences(trial).is_empty()));
    if !runnable.is_empty() {
        let mut programs = Vec::from_iter(runnable.iter().map(|trial| trial.controller));
        programs.extend([harness::migrator::NAME, harness::metal3::CONTROLLER]);
        workspace::build(&Vec::from_iter(programs.into_iter().flat_map(workspace::programs)))?;
    }
    if runnable.iter().flat_map(|trial| trial.needs).any(|program| program.is_operator()) {
        enter_own_network()?;
    }
    let failed = Vec::from_iter(runnable.iter().filter(|it| !passes(it)).map(|it| it.name));

    narrate::title("Summary");
    for trial in &trials {
        match &absences(trial)[..] {
            [] if failed.contains(&trial.name) => narrate::fault(format!("{} failed", trial.name)),
            [] => narrate::ok(trial.name),
            absences => {
                narrate::say(format!("NOT RUN  {}", trial.name));
                narrate::show(absences.join("\n"));
            }
        }
    }
    for (controller, operator) in UNTRIED.iter().filter(|it| choice.is_none_or(|c| c == it.0)) {
        narrate::say(format!("NO TRIAL  {controller} beside {operator}"));
    }
    ensure!(failed.is_empty(), "interop failed for {}", failed.join(", "));
    ensure!(
        !runnable.is_empty(),
        "no trial could run; docs/contributing/interop.md lists the programs"
    );
    Ok(())
}

fn select(choice: Option<&str>) -> Result<Vec<&'static Trial>> {
    let is_chosen =
        |trial: &&Trial| choice.is_none_or(|it| it == trial.controller || it == trial.name);
    let trials = Vec::from_iter(TRIALS.iter().filter(is_chosen));
    let names = Vec::from_iter(TRIALS.iter().map(|trial| trial.name)).join(", ");
    ensure!(
        !trials.is_empty() || UNTRIED.iter().any(|it| choice == Some(it.0)),
        "there is no trial for {:?}; name a controller, or one of: {names}",
        choice.unwrap_or_default(),
    );
    Ok(trials)
}

fn passes(trial: &Trial) -> bool {
    narrate::title(format!("{}: {}", trial.controller, trial.name));
    // The harness panics where it cannot go on, and the panic has printed its cause.
    let outcome = std::panic::catch_unwind(trial.run);
    outcome.is_ok_and(|result| result.inspect_err(|error| eprintln!("error: {error:#}")).is_ok())
}

/// Shows how well `impact` predicted these runs, and fails if that is not good enough.
fn conclude(runs: &[Run]) -> Result<()> {
    conclude_within(runs, 10)
}

/// Like [`conclude`], where one outcome in `unknown_in` may be unknown.
fn conclude_within(runs: &[Run], unknown_in: usize) -> Result<()> {
    let score = Score::of(runs);
    score.faults().for_each(narrate::fault);
    ensure!(score.is_good_enough(unknown_in), "{score}");
    narrate::ok(score);
    Ok(())
}

/// Stops a controller, and checks that its chart gave it every right that it needed and that it
/// logged no error. Its first warning is shown.
fn stop(release: &Release, controller: Controller) -> Result<()> {
    ensure!(controller.terminate().success(), "the controller did not stop cleanly");
    let refused = release.requests().into_iter().find(|request| request.code == 403);
    ensure!(refused.is_none(), "the chart's account was refused: {refused:?}");
    let logs = controller.logs();
    let at = |level| logs.iter().filter(move |it| it.text("/level").eq_ignore_ascii_case(level));
    if let Some(first) = at("warn").next() {
        let count = at("warn").count();
        narrate::show(format!(
            "warnings in its log: {count}; the first: {}",
            first.text("/message")
        ));
    }
    ensure!(at("error").next().is_none(), "the controller logged {:?}", at("error").next());
    Ok(())
}

/// Checks that a controller writes nothing for a while, as it would in a fight with an operator.
fn assert_at_rest(release: &Release) {
    let writes = || release.writes().iter().filter(|write| write.resource != "events").count();
    std::thread::sleep(std::time::Duration::from_secs(2));
    let before = writes();
    harness::throughout(std::time::Duration::from_secs(5), "it writes nothing", || {
        writes() == before
    });
}
