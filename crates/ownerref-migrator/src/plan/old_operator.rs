//! Finds an operator that still works at the API version that a reference names.
//!
//! Such an operator may compare the whole `apiVersion` to find an owner's dependents, as
//! Kubebuilder's tutorial does. After a rewrite it would miss the dependent, and make another.

use std::collections::BTreeMap;

use api_client::Manager;
use jiff::Timestamp;
use ownership::snapshot::Link;

/// What one entry of an object's `managedFields` says about its writer.
#[derive(Debug, Clone)]
pub struct Write {
    manager: String,
    api_version: String,
    time: Option<Timestamp>,
    has_status: bool,
    has_spec: bool,
}

impl Write {
    /// Stands for the work of a reference's writer that keeps replacing rewritten dependents, where
    /// it leaves no trace on the owner.
    pub fn of_replacer(link: &Link) -> Option<Self> {
        let (manager, api_version) =
            (link.writer.clone()?.name, link.reference.api_version.clone());
        Some(Self { manager, api_version, time: None, has_status: true, has_spec: false })
    }
}

impl From<Manager> for Write {
    fn from(Manager { manager, api_version, time, fields, .. }: Manager) -> Self {
        let has = |field| !fields[field].is_null();
        Self { manager, api_version, time, has_status: has("f:status"), has_spec: has("f:spec") }
    }
}

/// The field manager that acts as an operator of the owner or the dependent at the reference's
/// version, and has written neither object at another version since. `dependent` is empty unless
/// that object is in the owner's API group.
pub fn find<'a>(link: &Link, owner: &'a [Write], dependent: &'a [Write]) -> Option<&'a str> {
    let is_old = |write: &Write| write.api_version == link.reference.api_version;
    let set_reference =
        |write: &Write| link.writer.as_ref().is_some_and(|it| it.name == write.manager);
    // Whoever writes a spec is a user. An operator writes a status, or at least marks the owner.
    let on_owner = owner.iter().filter(|it| it.has_status || set_reference(it) && !it.has_spec);
    let operators = on_owner.chain(dependent.iter().filter(|it| it.has_status));
    let is_upgraded = |old: &Write| {
        let later =
            |new: &Write| new.manager == old.manager && !is_old(new) && new.time >= old.time;
        owner.iter().chain(dependent).any(later)
    };
    let mut old = operators.filter(|write| is_old(write) && !is_upgraded(write));
    old.next().map(|write| &*write.manager)
}

/// Each manager's versions in the order of their last use. Unless this changes, a further write to
/// an object does not end a wait.
pub fn versions_used(writes: &[Write]) -> BTreeMap<String, Vec<String>> {
    let (mut writes, mut used) = (Vec::from_iter(writes), BTreeMap::<_, Vec<_>>::new());
    writes.sort_by_key(|write| write.time);
    for write in writes {
        used.entry(write.manager.clone()).or_default().push(write.api_version.clone());
    }
    used
}

#[cfg(test)]
mod tests {
    use api_types::OwnerRef;
    use ownership::{
        catalog::Verdict,
        snapshot::{FieldManager, Owner},
    };

    use super::*;

    /// Each entry is a manager, its version, the second of its write, and the part that it wrote.
    type Entries<'a> = &'a [(&'a str, &'a str, i64, &'a str)];

    fn writes(entries: Entries) -> Vec<Write> {
        let write = |&(manager, version, second, part): &(&str, &str, i64, &str)| {
            Write::from(Manager {
                manager: manager.into(),
                api_version: format!("x.io/{version}"),
                time: Timestamp::from_second(second).ok(),
                fields: serde_json::json!({format!("f:{part}"): {}}),
                ..Manager::default()
            })
        };
        entries.iter().map(write).collect()
    }

    #[test]
    fn only_an_operator_that_has_not_moved_on_counts() {
        let reference = OwnerRef { api_version: "x.io/v1".into(), ..OwnerRef::default() };
        let writer = Some(FieldManager { name: "op".into(), applies: false });
        let link = Link { writer, ..Link::new(&reference, Verdict::Behind, Owner::Unasked) };
        let table: &[(Entries, Entries, Option<&str>)] = &[
            (&[], &[], None),
            (&[("op", "v1", 1, "status")], &[], Some("op")),
            (&[("other", "v1", 1, "status")], &[], Some("other")),
            (&[("op", "v1", 1, "metadata")], &[], Some("op")),
            (&[], &[("op", "v1", 1, "status")], Some("op")),
            // People and their tools write specs and labels.
            (&[("op", "v1", 1, "spec"), ("kubectl", "v1", 1, "metadata")], &[], None),
            (&[], &[("op", "v1", 1, "metadata")], None),
            // An upgraded operator keeps its old entry for the fields that it has not changed.
            (&[("op", "v1", 1, "status"), ("op", "v2", 2, "status")], &[], None),
            (&[("op", "v1", 1, "status")], &[("op", "v2", 1, "metadata")], None),
            // The operator was rolled back, or the one that moved on is another.
            (&[("op", "v1", 3, "status"), ("op", "v2", 2, "status")], &[], Some("op")),
            (&[("op", "v1", 1, "status"), ("other", "v2", 2, "status")], &[], Some("op")),
        ];
        for (owner, dependent, expected) in table {
            let (on_owner, on_dependent) = (writes(owner), writes(dependent));
            assert_eq!(find(&link, &on_owner, &on_dependent), *expected, "{owner:?} {dependent:?}");
        }
    }
}
