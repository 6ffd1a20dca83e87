//! Kinship's own controllers.

use super::{Context, Rule, Runs, Teardown, context::Key};
use crate::{graph::Node, stall::causes::host};

pub(super) const RULES: &[Rule] = &[
    Rule {
        finalizers: &[host::FINALIZER],
        controller: Runs::Only(&["bmh-ownerref"]),
        teardown: release_hosts,
        ..Rule::PLAIN
    },
    Rule {
        finalizers: &["kinship.dev/guestoptions-gc"],
        controller: Runs::Only(&["guestoptions-gc"]),
        ..Rule::PLAIN
    },
    Rule {
        finalizers: &["kinship.dev/publish-controller"],
        controller: Runs::Only(&["publish-controller"]),
        ..Rule::PLAIN
    },
];

fn release_hosts<'a>(
    context: &mut Context<'a>,
    machine: Node<'a>,
    _: &str,
    teardown: &mut Teardown,
) {
    let hosts = context.find(
        ("metal3.io", "BareMetalHost"),
        machine.namespace(),
        Key::Owner,
        machine.uid(),
    );
    teardown.releases.extend(hosts.iter().map(|it| it.id));
}
