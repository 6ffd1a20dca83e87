//! Judges the guard: the admission policy that refuses the garbage collector's deletes of hosts.
//! What makes one sound is in [`ownership::guard`].

mod policy;

use std::{sync::Arc, time::Duration};

use api_types::Query;
use common::Fact;
use ownership::guard;
pub use policy::{Binding, Policy};

pub const LABEL: &str = "kinship.dev/guard=baremetalhosts";

/// The verdict for one namespace or, where that is `None`, for the whole cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Guard {
    /// This policy is sound and enforced.
    Effective { policy: String, namespace: Option<String> },
    /// It only warns, as in a dry run. A process that sends no write plans as if it denied.
    DryRun,
    /// It has only just come, and the API server may need this much longer to load it.
    Loading(Duration),
    /// `unbound` names the sound policies, which no binding enforces.
    Missing { why: String, unbound: Vec<String>, namespace: Option<String> },
    /// It cannot be read, which is neither of the above.
    Unknown(String),
}

impl Guard {
    pub fn judge(
        policies: &[Arc<Policy>],
        bindings: &[Arc<Binding>],
        namespace: Option<&str>,
    ) -> Self {
        let (mut faults, mut unbound) = (Vec::new(), Vec::new());
        for policy in policies {
            let name = policy.metadata.name.clone();
            if let Some(fault) = policy.fault() {
                faults.push(format!("the policy {name} {fault}"));
            } else if bindings.iter().any(|binding| binding.enforces(&name, namespace)) {
                return Self::Effective { policy: name, namespace: namespace.map(Into::into) };
            } else {
                let place = namespace.map(|it| format!(" in {it}")).unwrap_or_default();
                faults.push(format!(
                    "no binding labelled {LABEL} makes the policy {name} deny for every host{place}"
                ));
                unbound.push(name);
            }
        }
        if faults.is_empty() {
            faults.push(format!("no admission policy is labelled {LABEL}"));
        }
        Self::Missing { why: faults.join("; "), unbound, namespace: namespace.map(Into::into) }
    }

    /// The verdict for a process that sends no write.
    pub fn in_dry_run(self, bindings: &[Arc<Binding>]) -> Self {
        let Self::Missing { unbound, namespace, .. } = &self else { return self };
        let has_stand_in =
            |policy: &String| bindings.iter().any(|it| it.stands_in(policy, namespace.as_deref()));
        if unbound.iter().any(has_stand_in) { Self::DryRun } else { self }
    }

    pub fn allows_references(&self) -> bool {
        self.is_effective() || *self == Self::DryRun
    }

    pub fn is_effective(&self) -> bool {
        matches!(self, Self::Effective { .. })
    }

    /// The facts that bear this verdict out.
    pub fn facts(&self) -> Vec<Fact> {
        let [policies, bindings] =
            [guard::policies(), guard::bindings()].map(|of| Query::all(&of, "").labels(LABEL));
        match self.clone() {
            Self::Effective { policy, namespace } => {
                let bound = policy.clone();
                vec![
                    Fact::test(
                        policies,
                        format!("has {policy}, which protects every host"),
                        move |all: &[Policy]| {
                            all.iter()
                                .any(|one| one.metadata.name == policy && one.fault().is_none())
                        },
                    ),
                    Fact::test(bindings, format!("enforces {bound}"), move |all: &[Binding]| {
                        all.iter().any(|binding| binding.enforces(&bound, namespace.as_deref()))
                    }),
                ]
            }
            Self::Missing { unbound, namespace, .. } => {
                let known = unbound.clone();
                vec![
                    Fact::test(
                        policies,
                        "has no new policy that protects every host",
                        move |all: &[Policy]| {
                            all.iter().all(|one| {
                                one.fault().is_some() || known.contains(&one.metadata.name)
                            })
                        },
                    ),
                    Fact::test(
                        bindings,
                        "enforces no policy that protects every host",
                        move |all: &[Binding]| {
                            !all.iter().any(|one| {
                                unbound.iter().any(|name| one.enforces(name, namespace.as_deref()))
                            })
                        },
                    ),
                ]
            }
            Self::DryRun | Self::Loading(_) | Self::Unknown(_) => Vec::new(),
        }
    }
}

#[cfg(test)]
pub mod tests {
    use ownership::guard::RULES;
    use serde_json::{Value, json};

    use super::*;

    /// A sound policy and its binding, with the API server's defaults.
    pub fn sound() -> [Value; 2] {
        let metadata = json!({"name": "guard"});
        let rule = json!({
            "apiGroups": ["metal3.io"], "apiVersions": ["*"], "operations": ["DELETE"],
            "resources": ["baremetalhosts"], "scope": "*",
        });
        let policy = json!({
            "failurePolicy": "Fail",
            "matchConstraints": {"namespaceSelector": {}, "objectSelector": {}, "resourceRules": [rule]},
            "validations": RULES.map(|rule| json!({"expression": rule})),
        });
        let binding = json!({"policyName": "guard", "validationActions": ["Deny"]});
        [policy, binding].map(|spec| json!({"metadata": metadata, "spec": spec}))
    }

    fn parsed<T: serde::de::DeserializeOwned>(objects: &[Value]) -> Vec<Arc<T>> {
        serde_json::from_value(json!(objects)).unwrap()
    }

    /// The verdict for the namespace `ns`.
    pub fn judge(policies: &[Value], bindings: &[Value]) -> Guard {
        Guard::judge(&parsed(policies), &parsed(bindings), Some("ns"))
    }

    #[test]
    fn a_binding_counts_only_in_the_namespaces_that_it_names() {
        const NAME: &str = "kubernetes.io/metadata.name";
        let term = |key, operator, values| json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
        for (effective, selector) in [
            (true, json!({"matchLabels": {NAME: "ns"}})),
            (true, term(NAME, "In", json!(["other", "ns"]))),
            (false, json!({"matchLabels": {NAME: "other"}})),
            (false, term(NAME, "NotIn", json!(["ns"]))),
            (false, term("unguarded", "DoesNotExist", json!([]))),
        ] {
            let [policy, mut binding] = sound();
            binding["spec"]["matchResources"] = json!({"namespaceSelector": selector});
            let (policies, bindings) = ([policy], [binding]);
            assert_eq!(judge(&policies, &bindings).is_effective(), effective, "{selector}");
            assert!(!Guard::judge(&parsed(&policies), &parsed(&bindings), None).is_effective());
        }
    }

    #[test]
    fn only_a_dry_run_takes_a_dry_runs_binding_for_a_guard() {
        let [policy, mut binding] = sound().map(|object| [object]);
        binding[0]["spec"]["validationActions"] = json!(["Warn"]);
        assert!(!judge(&policy, &binding).in_dry_run(&parsed(&binding)).allows_references());
        binding[0]["metadata"]["annotations"] = json!({"kinship.dev/dry-run": "true"});
        assert!(!judge(&policy, &binding).allows_references());
        assert_eq!(judge(&policy, &binding).in_dry_run(&parsed(&binding)), Guard::DryRun);
    }

    #[test]
    fn only_an_edit_that_spares_no_host_leaves_the_guard_effective() {
        const POLICY: usize = 0;
        const BINDING: usize = 1;
        let rule = |field| format!("/spec/matchConstraints/resourceRules/0/{field}");
        let at = str::to_owned;
        let some = json!({"matchLabels": {"a": "b"}});
        let edits = [
            (true, POLICY, at("/spec/validations/-"), json!({"expression": "false"})),
            (
                true,
                POLICY,
                at("/spec/validations/1/expression"),
                json!(RULES[1].replace(' ', "\n ")),
            ),
            (true, POLICY, rule("operations"), json!(["*"])),
            (true, BINDING, at("/spec/validationActions/-"), json!("Audit")),
            (true, BINDING, at("/spec/matchResources"), json!({"namespaceSelector": {}})),
            (false, POLICY, at("/spec/validations/0/expression"), json!("true")),
            (
                false,
                POLICY,
                at("/spec/validations/1/expression"),
                json!(format!("{} || true", RULES[1])),
            ),
            (false, POLICY, at("/spec/failurePolicy"), json!("Ignore")),
            (false, POLICY, at("/spec/paramKind"), json!({"kind": "ConfigMap"})),
            (false, POLICY, at("/spec/matchConditions"), json!([{"expression": "false"}])),
            (false, POLICY, at("/spec/matchConstraints/objectSelector"), some.clone()),
            (false, POLICY, at("/spec/matchConstraints/excludeResourceRules"), json!([{}])),
            (false, POLICY, at("/spec/matchConstraints/resourceRules"), json!([])),
            (false, POLICY, rule("apiGroups"), json!(["example.com"])),
            (false, POLICY, rule("apiVersions"), json!(["v1alpha1"])),
            (false, POLICY, rule("operations"), json!(["UPDATE"])),
            (false, POLICY, rule("resources"), json!(["baremetalhosts/status"])),
            (false, POLICY, rule("resourceNames"), json!(["one"])),
            (false, POLICY, rule("scope"), json!("Cluster")),
            (false, POLICY, at("/metadata/deletionTimestamp"), json!("2030-01-01T00:00:00Z")),
            (false, BINDING, at("/metadata/deletionTimestamp"), json!("2030-01-01T00:00:00Z")),
            (false, BINDING, at("/spec/validationActions"), json!(["Warn", "Audit"])),
            (false, BINDING, at("/spec/policyName"), json!("another")),
            (false, BINDING, at("/spec/matchResources"), json!({"namespaceSelector": some})),
            (false, BINDING, at("/spec/matchResources"), json!({"resourceRules": [{}]})),
        ];
        for (effective, which, path, value) in edits {
            let mut pair = sound();
            common::Patch::new().set(&path, &value).apply(&mut pair[which]).unwrap();
            let guard = judge(&pair[..1], &pair[1..]);
            assert_eq!(guard.is_effective(), effective, "{path} = {value}: {guard:?}");
        }
    }

    #[test]
    fn the_facts_of_a_verdict_hold_only_while_it_does() {
        let [policy, binding] = sound();
        let worlds = [(0, 0), (1, 0), (0, 1), (1, 1)]
            .map(|(p, b)| [vec![policy.clone(); p], vec![binding.clone(); b]]);
        for then in &worlds {
            let verdict = judge(&then[0], &then[1]);
            for now in &worlds {
                let holds = verdict.facts().iter().zip(now).all(|(fact, found)| {
                    fact.holds(&found.iter().map(Into::into).collect::<Vec<_>>()).unwrap()
                });
                let agrees = judge(&now[0], &now[1]).is_effective() == verdict.is_effective();
                assert!(if then == now { holds } else { agrees || !holds }, "{then:?} {now:?}");
            }
        }
    }
}
