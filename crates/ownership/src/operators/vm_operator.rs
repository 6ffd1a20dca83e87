//! VM Operator.

use super::{Context, Destruction, External, Rule, Runs, Teardown};
use crate::graph::Node;

pub(super) const RULES: &[Rule] = &[Rule {
    of: ("vmoperator.vmware.com", "VirtualMachine"),
    finalizers: &["vmoperator.vmware.com/virtualmachine", "virtualmachine.vmoperator.vmware.com"],
    controller: Runs::Anywhere(&["vmop", "vm-operator"]),
    teardown: destroy,
    ..Rule::PLAIN
}];

fn destroy<'a>(context: &mut Context<'a>, machine: Node<'a>, _: &str, teardown: &mut Teardown) {
    teardown.blocker = context.paused_by(machine, "vmoperator.vmware.com/paused");
    if context
        .annotation(machine, "vmoperator.vmware.com.protected/skip-delete-platform-resource")
        .is_none()
    {
        teardown
            .destroys
            .push(Destruction::External(External::VirtualMachine, vec![machine.name().into()]));
    }
}
