//! The commands that `why` prints, ready to paste into a POSIX shell. None of them asks or waits.

use std::sync::Arc;

use api_types::{Resource, Target, text::printable};
use ownership::command::{Command, PatchForm};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{Program, program_name};

/// The default of `fix --max-deletes`.
const USUAL_DELETES: usize = 100;

pub(crate) struct Shell {
    /// The flags that make a pasted command reach the same cluster, as the same user.
    connection: String,
    program: &'static str,
    /// For an answer from a dump, the arguments with which `why` asks the cluster the same question.
    question: Option<String>,
}

/// What `--confirm` knows a write by. It is `None` for a command that can do no harm, and for `fix`,
/// which checks the cluster by itself.
pub(super) fn digest(action: &Command) -> Option<String> {
    let (object, request) = match action {
        Command::Delete { object, policy, force } => (object, json!([policy, force])),
        Command::Patch { object, patch, .. } | Command::Finalize(object, patch) => {
            (object, patch.clone())
        }
        Command::ScaleUp(object) => (object, json!("scale")),
        Command::Retain(..)
        | Command::CreateNamespace(_)
        | Command::Describe(_)
        | Command::Impact(_)
        | Command::Fix { .. } => {
            return None;
        }
    };
    let digest = Sha256::digest(format!("{} {} {request}", object.name, object.uid));
    Some(digest[..6].iter().map(|byte| format!("{byte:02x}")).collect())
}

/// The patch, changed so that it fails on any other object that has taken the name.
fn for_uid(object: &Target, form: PatchForm, patch: &Value) -> String {
    let mut patch = patch.clone();
    match (form, patch.as_array_mut()) {
        _ if object.uid.is_empty() => {}
        (PatchForm::Json, Some(edits)) => {
            edits.insert(0, json!({"op": "test", "path": "/metadata/uid", "value": object.uid}));
        }
        _ => patch["metadata"]["uid"] = json!(object.uid),
    }
    quote(&patch.to_string())
}

impl Shell {
    pub(crate) fn new(
        Program { about, global, .. }: Program<'_>,
        question: Option<Vec<String>>,
    ) -> Self {
        let kubeconfig = global
            .kubeconfig
            .iter()
            .map(|file| format!(" --kubeconfig={}", quote(&file.to_string_lossy())));
        let context = global.context.iter().map(|name| format!(" --context={}", quote(name)));
        let user = global.as_user.iter().map(|name| format!(" --as={}", quote(name)));
        let groups = global.as_group.iter().map(|name| format!(" --as-group={}", quote(name)));
        let connection = kubeconfig.chain(context).chain(user).chain(groups).collect();
        let question =
            question.map(|words| words.iter().map(|it| format!(" {}", quote(it))).collect());
        Self { connection, program: program_name(about), question }
    }

    pub(crate) fn command(&self, action: &Command) -> String {
        let Self { connection, program, question } = self;
        match question.as_ref().zip(digest(action)) {
            Some((question, digest)) => {
                let command = self.unconfirmed(action);
                format!("{program} why{connection}{question} --confirm={digest} && {command}")
            }
            None => self.unconfirmed(action),
        }
    }

    /// Our own `delete` of these objects, which shows its plan and asks. Each namespace has a command.
    pub(crate) fn staged_deletes(&self, objects: &[Target]) -> Vec<String> {
        let Self { connection, program, .. } = self;
        let mut by_namespace = std::collections::BTreeMap::<_, Vec<_>>::new();
        objects
            .iter()
            .for_each(|it| by_namespace.entry(it.name.namespace()).or_default().push(name(it)));
        // Cluster-scoped objects, such as webhook configurations, come last.
        let commands = by_namespace.into_iter().rev().map(|(home, names)| {
            format!("{program} delete{connection} {}{}", names.join(" "), namespace(home))
        });
        commands.collect()
    }

    fn unconfirmed(&self, action: &Command) -> String {
        let Self { connection, program, .. } = self;
        let kubectl = |verb, object: &Target, flags: &str| {
            format!(
                "kubectl{connection} {verb} {}{}{flags}",
                name(object),
                namespace(object.name.namespace())
            )
        };
        let path = |object: &Target| {
            object.resource.object_path(object.name.namespace(), object.name.name())
        };
        match action {
            Command::Describe(object) if object.resource.is_secret() => kubectl("get", object, ""),
            Command::Describe(object) => kubectl("describe", object, ""),
            Command::CreateNamespace(name) => {
                format!("kubectl{connection} create namespace {}", quote(name))
            }
            Command::ScaleUp(object) => {
                kubectl("scale", object, " --current-replicas=0 --replicas=1")
            }
            // kubectl has no flag for a UID. It prints the reply, which can be a whole Secret.
            Command::Delete { object, policy, force } => {
                let mut options =
                    json!({"preconditions": {"uid": object.uid}, "propagationPolicy": policy});
                if *force {
                    options["gracePeriodSeconds"] = json!(0);
                }
                let (options, path) = (quote(&options.to_string()), quote(&path(object)));
                format!("echo {options} | kubectl{connection} delete --raw {path} -f - >/dev/null")
            }
            Command::Patch { object, form, patch } => {
                let name = format!("{form:?}").to_lowercase();
                kubectl(
                    "patch",
                    object,
                    &format!(" --type={name} -p {}", for_uid(object, *form, patch)),
                )
            }
            Command::Retain(volume, patch) => kubectl(
                "patch",
                volume,
                &format!(" --type=json -p {}", for_uid(volume, PatchForm::Json, patch)),
            ),
            Command::Finalize(namespace, patch) => {
                let (patch, path) = (
                    for_uid(namespace, PatchForm::Json, patch),
                    quote(&(path(namespace) + "/finalize")),
                );
                let flags = format!(
                    " --type=json -p {patch} --dry-run=client -o json | kubectl{connection} replace --raw {path} -f -"
                );
                kubectl("patch", namespace, &flags)
            }
            Command::Impact(object) => format!(
                "{program} impact{connection} {}{}",
                name(object),
                namespace(object.name.namespace())
            ),
            Command::Fix { namespace: place, include, collect } => {
                let mut command = format!(
                    "{program} fix{connection}{} --include={}",
                    namespace(place),
                    list(include)
                );
                if let Some((resources, deletes)) = collect {
                    command += &format!(
                        " --collect=stalled --collect-resources={} --grace=2s",
                        list(resources)
                    );
                    command.extend(
                        (*deletes > USUAL_DELETES).then(|| format!(" --max-deletes={deletes}")),
                    );
                }
                command + " --yes"
            }
        }
    }
}

fn name(object: &Target) -> String {
    quote(&format!("{}/{}", object.resource, object.name.name()))
}

fn namespace(name: &str) -> String {
    if name.is_empty() { String::new() } else { format!(" -n {}", quote(name)) }
}

fn list(resources: &[Arc<Resource>]) -> String {
    quote(&resources.iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
}

/// One word of a POSIX shell.
fn quote(word: &str) -> String {
    let is_plain = !word.is_empty()
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@,=".contains(c));
    if is_plain { word.into() } else { format!("'{}'", printable(word).replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_stays_one_word() {
        assert_eq!(super::quote("pods/web-1"), "pods/web-1");
        assert_eq!(super::quote("a'; $(reboot)"), r"'a'\''; $(reboot)'");
        assert_eq!(super::quote("a\nreboot"), r"'a\nreboot'");
    }
}
