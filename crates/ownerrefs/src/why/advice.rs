//! The commands that `why` suggests, ready to paste into a shell.

use ownership::{
    catalog::Verdict,
    snapshot::{Link, Owner, Seen},
};
use serde_json::{Value, json};

use crate::{Program, program_name};

pub struct Advice {
    /// The flags that make a pasted command reach the same cluster.
    connection: String,
    program: &'static str,
}

impl Advice {
    pub fn new(Program { about, global }: Program<'_>) -> Self {
        let kubeconfig = global
            .kubeconfig
            .iter()
            .map(|file| format!(" --kubeconfig={}", quote(&file.to_string_lossy())));
        let context = global.context.iter().map(|name| format!(" --context={}", quote(name)));
        Self { connection: kubeconfig.chain(context).collect(), program: program_name(about) }
    }

    /// What can be done about one faulty reference: when to do each thing, and its command.
    pub fn for_link(
        &self,
        object: &Seen,
        index: usize,
        link: &Link,
    ) -> Vec<(&'static str, String)> {
        let path = format!("/metadata/ownerReferences/{index}");
        let unlink = (
            "To keep it, without this owner",
            self.remove(object, &path, "/uid", &link.reference.uid),
        );
        match &link.owner {
            Owner::There(_) => vec![("To mend it", self.fix(object, ""))],
            Owner::Namesake(_) => vec![
                ("If that object is the rightful owner", self.fix(object, " --relink")),
                unlink,
            ],
            Owner::Elsewhere(owner)
                if ["", &*object.meta.namespace].contains(&&*owner.meta.namespace) =>
            {
                let fields = [
                    ("apiVersion", owner.resource.api_version()),
                    ("kind", owner.resource.kind.clone()),
                    ("name", owner.meta.name.clone()),
                ];
                let test = json!({"op": "test", "path": format!("{path}/uid"), "value": link.reference.uid});
                let replace = fields.map(|(field, value)| json!({"op": "replace", "path": format!("{path}/{field}"), "value": value}));
                vec![(
                    "To mend it",
                    self.patch(object, [test].into_iter().chain(replace).collect()),
                )]
            }
            Owner::Gone(_)
                if link.verdict == Verdict::Unserved && object.meta.owner_references.len() > 1 =>
            {
                vec![("To let its other owners decide", unlink.1)]
            }
            Owner::Gone(_) if link.verdict == Verdict::Unserved => vec![
                ("To delete it, with others of its type that leaked", self.collect("all", object)),
                unlink,
            ],
            Owner::Gone(_) if link.verdict.resolves() => vec![unlink],
            _ => vec![("To delete it", self.kubectl("delete", object)), unlink],
        }
    }

    pub fn collect(&self, mode: &str, object: &Seen) -> String {
        self.fix(
            object,
            &format!(
                " --collect={mode} --collect-resources={}",
                quote(&object.resource.to_string())
            ),
        )
    }

    pub fn kubectl(&self, verb: &str, object: &Seen) -> String {
        let name = quote(&format!("{}/{}", object.resource, object.meta.name));
        format!("kubectl{} {verb} {name}{}", self.connection, namespace(object))
    }

    /// Removes the list item at `path`, if its `field` still has this value.
    pub fn remove(&self, object: &Seen, path: &str, field: &str, value: &str) -> String {
        self.patch(object, json!([{"op": "test", "path": format!("{path}{field}"), "value": value}, {"op": "remove", "path": path}]))
    }

    fn patch(&self, object: &Seen, patch: Value) -> String {
        format!("{} --type=json -p {}", self.kubectl("patch", object), quote(&patch.to_string()))
    }

    fn fix(&self, object: &Seen, flags: &str) -> String {
        let include = quote(&object.resource.to_string());
        format!(
            "{} fix{}{} --include={include}{flags}",
            self.program,
            self.connection,
            namespace(object)
        )
    }
}

fn namespace(object: &Seen) -> String {
    if object.resource.namespaced {
        format!(" -n {}", quote(&object.meta.namespace))
    } else {
        String::new()
    }
}

/// One word of a POSIX shell.
fn quote(word: &str) -> String {
    let is_plain =
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_stays_one_word() {
        assert_eq!(super::quote("pods/web-1"), "pods/web-1");
        assert_eq!(super::quote("a'; $(reboot)"), r"'a'\''; $(reboot)'");
    }
}
