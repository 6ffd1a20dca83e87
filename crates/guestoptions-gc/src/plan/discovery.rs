//! The rules of `--discover-versions`: targets hold versions as versions hold guests.
//!
//! A target that is being deleted or is gone keeps its references. They are the garbage collector's
//! to act on, in the way that the delete asked for.

use std::time::Duration;

use api_types::{Name, OwnerRef, Target};
use common::{Fact, Note, Patch, Plan, Step};
use serde_json::json;

use super::{SECOND_ANSWER, facts::unchanged, names, own, wake_after};
use crate::{
    api::{ConfigOptions, FINALIZER, QUERY_FAILED, is_to_target},
    snapshot::{Discovery, Report, Types},
};

/// Tells of the targets whose hardware versions are not known.
pub fn targets(discovery: &Discovery) -> Plan {
    let mut plan = Plan::new();
    for (target, report) in &discovery.targets {
        if let Report::Failed(why) = report {
            let target = Target::new(&discovery.resource, &target.metadata);
            let message =
                format!("its hardware versions are kept, as the query to vCenter failed: {why}");
            plan.note(Note::warning(&target, QUERY_FAILED, message).event(&target));
            plan.incomplete = true;
        }
    }
    plan
}

/// A version is born with all of its owners, and with our finalizer.
pub fn unborn(types: &Types, name: &Name, discovery: &Discovery) -> Plan {
    let owners = reporters(discovery, name.name());
    if owners.is_empty() {
        return Plan::new();
    }
    let why = format!("reported by {}", names(owners.iter().map(|owner| &owner.name)));
    let object = json!({
        "metadata": {"ownerReferences": owners, "finalizers": [FINALIZER]},
        "spec": {"hardwareVersion": name.name()},
    });
    Step::create(&types.versions, name, object, "Reported", why)
        .given(targets_unchanged(discovery))
        .into()
}

/// Brings a version's owners into line with the reports. Returns whether the version stays.
pub fn owners(
    plan: &mut Plan,
    target: &Target,
    options: &ConfigOptions,
    discovery: &Discovery,
    grace_left: Duration,
) -> bool {
    let meta = &options.metadata;
    let wanted = reporters(discovery, &options.spec.hardware_version);
    let mut stale = discovery.dropped_by(options);
    let former = names(stale.iter().map(|reference| &reference.name));

    if !stale.is_empty() {
        // If no cluster has the version, its guests would go with it, so every cluster must be sure.
        let silent = discovery.whose(Report::is_awaited).find(|_| wanted.is_empty());
        let is_unconfirmed = discovery
            .whose(Report::is_unconfirmed)
            .any(|it| wanted.is_empty() || stale.iter().any(|owner| owner.uid == it.metadata.uid));
        let owners = meta.owner_references.iter().filter(|it| is_to_target(it)).count();
        if let Some(silent) = silent {
            let why = format!(
                "it is kept until it is known whether the ConfigTarget {} reports it",
                silent.metadata.name
            );
            plan.note(Note::info(target, "Held", why));
            stale.clear();
        } else if is_unconfirmed || !grace_left.is_zero() {
            let why = format!("it is no longer reported by {former}; {SECOND_ANSWER}");
            plan.note(Note::info(target, "NotListed", why));
            wake_after(plan, grace_left);
            stale.clear();
        } else if wanted.is_empty() && stale.len() == owners {
            let why = format!("no cluster reports it; it was last in {former}");
            plan.step(Step::delete(target, "Unreported", why).given(targets_unchanged(discovery)));
            return false;
        }
    }
    let (patch, added) = own(meta, &wanted, &discovery.served);
    let step = Step::patch(target, patch, "OwnersAdded", format!("owned by {}", names(added)));
    plan.step(step.given(targets_unchanged(discovery)));
    let patch = Patch::new().remove_owners(meta, |owner| stale.contains(&owner));
    let step = Step::patch(target, patch, "OwnersRemoved", format!("no longer owned by {former}"));
    plan.step(step.given(targets_unchanged(discovery)));
    true
}

fn reporters(discovery: &Discovery, version: &str) -> Vec<OwnerRef> {
    let reporting = discovery.whose(|report| report.has(version) == Some(true));
    reporting.map(|target| OwnerRef::to(&discovery.resource, &target.metadata)).collect()
}

fn targets_unchanged(discovery: &Discovery) -> Fact {
    let seen = discovery.targets.iter().map(|(target, _)| &target.metadata);
    unchanged(&discovery.resource, seen, &discovery.unreadable)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use api_types::Resource;
    use serde_json::{Value, from_value};

    use super::*;
    use crate::api::CONFIG_TARGET;

    const API_VERSION: &str = "vim.vmware.com/v1alpha1";

    /// The targets are named by their index. Each has `vmx-21` (`+`), lacks it (`-`), lacks it in
    /// one answer only (`~`), has no answer (`?`), is being deleted (`x`), or is gone (`.`).
    fn outline(reports: &str, owned_by: &[usize], grace_left: Duration) -> String {
        let targets = reports.chars().enumerate().filter(|(_, c)| *c != '.').map(|(index, c)| {
            let report = match c {
                '+' => Report::Versions {
                    versions: Arc::new(["vmx-21".into()].into()),
                    is_confirmed: false,
                },
                '-' | '~' => Report::Versions { versions: Arc::default(), is_confirmed: c == '-' },
                '?' => Report::Failed(String::new()),
                _ => Report::Never,
            };
            let name = index.to_string();
            (from_value(json!({"metadata": {"name": name, "uid": name}})).unwrap(), report)
        });
        let resource = Resource::cluster_scoped(API_VERSION, CONFIG_TARGET, "configtargets");
        let (unreadable, served) = (Vec::new(), vec![API_VERSION.into()]);
        let discovery = Discovery { resource, targets: targets.collect(), unreadable, served };
        let reference = |name: String| json!({"apiVersion": API_VERSION, "kind": CONFIG_TARGET, "name": name, "uid": name});
        let references = Value::from_iter(owned_by.iter().map(ToString::to_string).map(reference));
        let object = json!({"metadata": {"ownerReferences": references}, "spec": {"hardwareVersion": "vmx-21"}});
        let options: ConfigOptions = from_value(object).unwrap();
        let mut plan = Plan::new();
        owners(
            &mut plan,
            &Target::new(&discovery.resource, &options.metadata),
            &options,
            &discovery,
            grace_left,
        );
        assert!(plan.steps.iter().all(|step| !step.facts.is_empty()));
        let reasons = plan.steps.iter().map(|step| step.reason);
        names(reasons.chain(plan.notes.iter().map(|note| note.reason)))
    }

    #[test]
    fn the_rules_for_a_version_s_owners() {
        #[rustfmt::skip]
        let table: &[(&str, &[usize], &str)] = &[
            ("++", &[0, 1], ""),
            ("++", &[0],    "OwnersAdded"),
            ("+",  &[],     "OwnersAdded"),
            ("+-", &[1],    "OwnersAdded, OwnersRemoved"),
            ("+?", &[0, 1], ""),
            ("--", &[0, 1], "Unreported"),
            ("-x", &[0],    "Unreported"),
            ("-",  &[],     ""),
            ("?",  &[0],    ""),
            ("-?", &[0],    "Held"),
            ("-?", &[0, 1], "Held"),
            ("x",  &[0],    ""),
            (".",  &[0],    ""),
            ("-x", &[0, 1], "OwnersRemoved"),
            ("~",  &[0],    "NotListed"),
            ("+~", &[1],    "OwnersAdded, NotListed"),
            ("-~", &[0],    "NotListed"),
            ("~x", &[0, 1], "NotListed"),
        ];
        for (reports, owned_by, expected) in table {
            assert_eq!(
                outline(reports, owned_by, Duration::ZERO),
                *expected,
                "{reports} {owned_by:?}"
            );
        }
        assert_eq!(outline("-", &[0], Duration::from_secs(1)), "NotListed");
    }
}
