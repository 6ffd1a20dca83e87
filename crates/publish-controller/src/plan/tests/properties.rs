use proptest::{prelude::*, test_runner::RngSeed};
use vsphere::{Progress, Task, TaskState};

use super::*;
use crate::{
    api::{Group, Phase, Stage, Status},
    plan::{needs_preflight, needs_trail, request::plan},
    snapshot::Trail,
    vcenter::Effect,
};

#[derive(Debug, Clone)]
enum Event {
    /// A fresh process looks, after this many seconds, and dies after this many steps.
    Reconcile {
        age: u64,
        steps: usize,
        vcenter_is_up: bool,
    },
    UploadEnds {
        well: bool,
    },
    ImageAppears,
    HideTasks(bool),
}

fn event() -> impl Strategy<Value = Event> {
    let reconcile = (0..60_u64, 0..5_usize, prop::bool::weighted(0.9));
    prop_oneof![
        6 => reconcile.prop_map(|(age, steps, vcenter_is_up)| Event::Reconcile { age, steps, vcenter_is_up }),
        2 => any::<bool>().prop_map(|well| Event::UploadEnds { well }),
        1 => Just(Event::ImageAppears),
        1 => any::<bool>().prop_map(Event::HideTasks),
    ]
}

/// One request, and a vCenter that would accept a second item of the same name.
#[derive(Default)]
struct World {
    object: Value,
    /// The latest upload's attempt and state.
    task: Option<(i64, TaskState)>,
    /// Whether the item has the marker, if there is an item.
    marked: Option<bool>,
    hidden: bool,
    has_image: bool,
}

impl World {
    fn happen(&mut self, event: &Event) {
        let state = self.task.as_mut().map(|(_, state)| state);
        match (event, state) {
            (Event::Reconcile { age, steps, vcenter_is_up }, _) => {
                let plan = self.plan(*age, *vcenter_is_up);
                plan.steps.iter().take(*steps).for_each(|step| self.carry_out(step));
            }
            (Event::UploadEnds { well: true }, Some(state @ TaskState::Running)) => {
                *state = TaskState::Succeeded(Some("item".into()));
            }
            (Event::UploadEnds { well: false }, Some(state @ TaskState::Running)) => {
                (*state, self.marked) = (TaskState::Failed(vsphere::Error::Http(500)), None);
            }
            (Event::ImageAppears, Some(TaskState::Succeeded(_))) => self.has_image = true,
            (Event::HideTasks(hidden), _) => self.hidden = *hidden,
            _ => {}
        }
    }

    fn plan(&self, age: u64, vcenter_is_up: bool) -> Plan {
        let (settings, mut view) = (standalone(), view(&standalone(), &self.object));
        let image = || {
            self.has_image
                .then(|| parse(&object("vmi", json!({"status": {"providerItemID": "item"}}))))
        };
        let status = view.request.status();
        let task =
            self.task.clone().filter(|(attempt, _)| *attempt == status.attempts && !self.hidden);
        view.image = image().filter(|_| !status.image_name.is_empty());
        view.subject.age = Duration::from_secs(age);
        let occupant = match self.marked {
            None => Occupant::Nobody,
            Some(true) => Occupant::Ours("item".into()),
            Some(false) => Occupant::Stranger,
        };
        view.vcenter = match (needs_trail(&settings, &view), needs_preflight(&settings, &view)) {
            (false, false) => Answer::Unasked,
            _ if !vcenter_is_up => Answer::Failed("down".into()),
            (false, true) => preflight(occupant),
            (true, _) => {
                let found =
                    |state| Progress { task: Task { id: "task".into(), state }, percent: None };
                let tasks =
                    task.into_iter().map(|(attempt, state)| (attempt, found(state))).collect();
                let trail = Trail { tasks, occupant, ..Trail::default() };
                view.image = trail.item().and_then(|_| image());
                Answer::Trail(trail)
            }
        };
        plan(&settings, &view, now())
    }

    fn carry_out(&mut self, step: &crate::plan::Step) {
        apply(step, &mut self.object);
        let request: Arc<Request> = parse(&self.object);
        let status = request.status();
        match &step.action {
            Action::Effect(Effect::Upload { attempt, .. }) => {
                assert_eq!(self.marked, None, "a second item");
                assert_eq!(attempt.number, status.attempts, "the attempt is recorded first");
                assert!(self.task.as_ref().is_none_or(|(last, _)| *last < attempt.number));
                (self.task, self.marked) = (Some((attempt.number, TaskState::Running)), Some(true));
            }
            Action::Effect(Effect::Unmark { .. }) => {
                assert_eq!(status.image_name, "vmi", "the way to the item is recorded first");
                self.marked = Some(false);
            }
            _ => {}
        }
        let is_running = matches!(self.task, Some((_, TaskState::Running)));
        assert!(!is_running || request.metadata.has_finalizer(OURS), "an unguarded upload");
        assert!(!is_running || !status.says(Stage::Uploaded), "uploaded too early");
        assert_ne!(request.phase(), Phase::Torn);
        assert_eq!(self.object["status"]["conditions"][0]["unknown"], 1);
        assert!(request.metadata.has_finalizer("example.com/theirs"));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_write_may_be_the_last(events in prop::collection::vec(event(), 0..30)) {
        let foreign = merged(condition("Audited", "True"), json!({"unknown": 1}));
        let object = request(json!({
            "metadata": {"finalizers": ["example.com/theirs"]},
            "status": {"conditions": [foreign]},
        }));
        let mut world = World { object, ..World::default() };
        let calm = Event::Reconcile { age: 3600, steps: usize::MAX, vcenter_is_up: true };
        let ending = [calm, Event::UploadEnds { well: true }, Event::ImageAppears];
        events.iter().chain(ending.iter().cycle().take(15)).for_each(|event| world.happen(event));

        let request: Arc<Request> = parse(&world.object);
        prop_assert_eq!((request.phase(), world.marked), (Phase::Complete, Some(false)));
        prop_assert!(!request.metadata.has_finalizer(OURS));
        prop_assert_eq!(summary(&world.plan(3600, true)), "");
    }

    #[test]
    fn a_ttl_deletes_when_it_has_passed_and_no_sooner(
        ttl in prop_oneof![any::<i64>(), 7190..7210_i64, Just(i64::MAX), Just(i64::MIN), Just(0)],
    ) {
        let object = request(merged(whole(), json!({"spec": {"ttlSecondsAfterFinished": ttl}})));
        let plan = plan(&standalone(), &view(&standalone(), &object), now());
        prop_assert_eq!(summary(&plan) == "Expired", (0..=7200).contains(&ttl));
        prop_assert!(plan.steps.iter().all(|step| !step.facts.is_empty()));
        if ttl > 7200 {
            let left = Duration::from_secs(ttl.unsigned_abs() - 7200);
            prop_assert!(plan.wake.is_some_and(|wake| !wake.is_zero() && wake <= left));
        }
    }

    #[test]
    fn a_child_s_name_is_valid_and_its_own(group in "[a-z0-9][-.a-z0-9]{0,252}", vms in ["\\PC{0,70}", "\\PC{0,70}"]) {
        let group: Arc<Group> = parse(&object(&group, json!({})));
        let names = vms.each_ref().map(|vm| group.child_name(vm));
        prop_assert!(names.iter().all(|name| common::cli::dns_label(name).is_ok()), "{names:?}");
        prop_assert_eq!(names[0] == names[1], vms[0] == vms[1]);
    }
}
