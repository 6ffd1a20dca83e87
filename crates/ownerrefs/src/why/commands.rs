//! The commands that `why` prints, ready to paste into a POSIX shell. None of them asks or waits.

use std::sync::Arc;

use common::{Resource, Target, cli::Manners, text::printable};
use ownership::stall::{Action, PatchForm};

use crate::{Program, program_name};

/// So many names go into one command.
const NAMES_AT_ONCE: usize = 50;
/// The default of `fix --max-deletes`.
const USUAL_DELETES: usize = 100;

pub(super) struct Shell {
    /// The flags that make a pasted command reach the same cluster, as the same user.
    connection: String,
    program: &'static str,
}

impl Shell {
    pub(super) fn new(Program { about, global, .. }: Program<'_>) -> Self {
        let kubeconfig = global
            .kubeconfig
            .iter()
            .map(|file| format!(" --kubeconfig={}", quote(&file.to_string_lossy())));
        let context = global.context.iter().map(|name| format!(" --context={}", quote(name)));
        let Manners { as_user, as_group, .. } = Manners::given();
        let user = as_user.iter().map(|name| format!(" --as={}", quote(name)));
        let groups = as_group.iter().map(|name| format!(" --as-group={}", quote(name)));
        let connection = kubeconfig.chain(context).chain(user).chain(groups).collect();
        Self { connection, program: program_name(about) }
    }

    pub(super) fn commands(&self, action: &Action) -> Vec<String> {
        let Self { connection, program } = self;
        let one = |verb, object: &Target, flags: &str| {
            self.kubectl(verb, std::slice::from_ref(object), flags)
        };
        match action {
            Action::Describe(object) if object.resource.is_secret() => one("get", object, ""),
            Action::Describe(object) => one("describe", object, ""),
            Action::ScaleUp(object) => one("scale", object, " --replicas=1"),
            Action::Delete { objects, policy, force } => {
                let force = if *force { " --force --grace-period=0" } else { "" };
                let cascade = format!("{policy:?}").to_lowercase();
                self.kubectl(
                    "delete",
                    objects,
                    &format!(" --cascade={cascade}{force} --wait=false --ignore-not-found"),
                )
            }
            Action::Patch { objects, form, patch } => {
                let form = match form {
                    PatchForm::Json => "json",
                    PatchForm::Merge => "merge",
                    PatchForm::Strategic => "strategic",
                };
                self.kubectl(
                    "patch",
                    objects,
                    &format!(" --type={form} -p {}", quote(&patch.to_string())),
                )
            }
            Action::Finalize(namespace, patch) => {
                let path = quote(&format!(
                    "{}/finalize",
                    namespace.resource.object_path("", namespace.name.name())
                ));
                let flags = format!(
                    " --type=json -p {} --dry-run=client -o json | kubectl{connection} replace --raw {path} -f -",
                    quote(&patch.to_string())
                );
                one("patch", namespace, &flags)
            }
            Action::Impact(object) => vec![format!(
                "{program} impact{connection} {}{}",
                name(object),
                namespace(object.name.namespace())
            )],
            Action::Fix { namespace: place, include, collect } => {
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
                vec![command + " --yes"]
            }
        }
    }

    fn kubectl(&self, verb: &str, objects: &[Target], flags: &str) -> Vec<String> {
        let command = |objects: &[Target]| {
            let names: Vec<_> = objects.iter().map(name).collect();
            let namespace = namespace(objects[0].name.namespace());
            format!("kubectl{} {verb} {}{namespace}{flags}", self.connection, names.join(" "))
        };
        objects.chunks(NAMES_AT_ONCE).map(command).collect()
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
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@,".contains(c));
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
