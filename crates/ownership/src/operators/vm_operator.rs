//! VM Operator.

use super::{Context, Destruction, External, Rule, Runs, Teardown};
use crate::graph::Node;

pub(super) const KEEPS_MACHINE: &str =
    "vmoperator.vmware.com.protected/skip-delete-platform-resource";
/// An operator whose newest API version is one of these is not known to read that annotation.
const OLD_VERSIONS: [&str; 4] = ["v1alpha1", "v1alpha2", "v1alpha3", "v1alpha4"];

pub(super) const RULES: &[Rule] = &[Rule {
    of: ("vmoperator.vmware.com", "VirtualMachine"),
    finalizers: &["vmoperator.vmware.com/virtualmachine", "virtualmachine.vmoperator.vmware.com"],
    controller: Runs::Anywhere(&["vmop", "vm-operator"]),
    teardown: destroy,
    ..Rule::PLAIN
}];

fn destroy<'a>(context: &mut Context<'a>, machine: Node<'a>, _: &str, teardown: &mut Teardown) {
    teardown.blocker = context.paused_by(machine, "vmoperator.vmware.com/paused");
    let is_old = OLD_VERSIONS.contains(&&*machine.resource().version);
    if is_old || context.annotation(machine, KEEPS_MACHINE).is_none() {
        teardown
            .destroys
            .push(Destruction::External(External::VirtualMachine, vec![machine.name().into()]));
    }
}
