//! A group's source, target and VMs, with the defaults and checks of VM Operator's webhooks.

use std::collections::BTreeSet;

use crate::{api::Library, snapshot::GroupView};

pub struct Members<'a> {
    pub source: &'a str,
    pub target: &'a str,
    pub vms: BTreeSet<&'a str>,
}

/// An error is the cause, for the message of `Complete`.
pub fn resolve(view: &GroupView) -> Result<Members<'_>, String> {
    let (group, spec) = (&view.group, &view.group.spec);
    let source = if spec.source.is_empty() { &group.metadata.name } else { &spec.source };
    let listed: BTreeSet<_> = spec.virtual_machines.iter().map(String::as_str).collect();
    // VM Operator has begun it, so its webhooks have checked this spec, and hold it fixed.
    if !view.children.is_empty() && !spec.target.is_empty() && !listed.is_empty() {
        return Ok(Members { source, target: &spec.target, vms: listed });
    }
    let (target, reached) = (library(view)?, reach(view, source)?);
    if listed.len() < spec.virtual_machines.len() {
        Err("spec.virtualMachines names a VM twice".into())
    } else if let Some(stranger) = listed.difference(&reached).next() {
        Err(format!("spec.virtualMachines names {stranger}, which is no linked member of {source}"))
    } else if reached.is_empty() {
        Err(format!("the VM group {source} has no linked members"))
    } else {
        Ok(Members { source, target, vms: if listed.is_empty() { reached } else { listed } })
    }
}

fn library(view: &GroupView) -> Result<&str, String> {
    let named = &view.group.spec.target;
    let fits = |library: &Library| match named.is_empty() {
        true => library.is_default(),
        false => library.metadata.name == *named,
    };
    let found: Vec<_> =
        view.libraries.iter().filter(|l| fits(l)).map(|l| &*l.metadata.name).collect();
    let label = Library::DEFAULT;
    match found[..] {
        [name] => Ok(name),
        [] if !named.is_empty() => Err(format!("there is no library named {named}")),
        [] => Err(format!("spec.target is empty, and no library has the label {label}")),
        _ => Err(format!(
            "spec.target is empty, and {} all have the label {label}",
            found.join(", ")
        )),
    }
}

/// The linked VMs of a VM group, through the groups within it.
fn reach<'a>(view: &'a GroupView, source: &'a str) -> Result<BTreeSet<&'a str>, String> {
    let (mut vms, mut seen, mut open) = (BTreeSet::new(), BTreeSet::new(), vec![source]);
    while let Some(name) = open.pop() {
        if !seen.insert(name) {
            return Err(format!("the VM group {name} is in a cycle, or is reached twice"));
        }
        let group = view.vm_groups.iter().find(|group| group.metadata.name == name);
        for member in group.ok_or_else(|| format!("there is no VM group named {name}"))?.linked() {
            match &*member.kind {
                "VirtualMachineGroup" => open.push(&member.name),
                "VirtualMachine" if vms.insert(&*member.name) => {}
                "VirtualMachine" => return Err(format!("the VM {} is reached twice", member.name)),
                kind => return Err(format!("the VM group {name} has a member of the kind {kind}")),
            }
        }
    }
    Ok(vms)
}
