//! The wording of what is destroyed for good.

use api_types::text::count;
use ownership::{graph::Graph, impact::Warning, operators::External};

use super::{enumerate, list, nodes};

pub(super) fn external(kind: External, number: usize) -> String {
    match kind {
        External::LoadBalancer => count(number, "load balancer"),
        External::Database => count(number, "database"),
        External::VirtualMachine => count(number, "virtual machine"),
        External::HostedCluster => count(number, "hosted cluster"),
        External::ManagedResource => count(number, "external resource"),
        External::RemoteObject => count(number, "object") + " in another cluster",
    }
}

/// A size as Kubernetes writes it, such as `120Gi`.
fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(5);
    let number = (bytes as f64 / 1024f64.powi(power as i32) * 10.0).round() / 10.0;
    format!("{number}{}", ["", "Ki", "Mi", "Gi", "Ti", "Pi"][power as usize])
}

/// "destroys 4 volumes (120Gi) and wipes 3 servers", if any of the warnings is a loss. With a
/// `graph`, it names the servers and the things outside the cluster.
pub fn summary(warnings: &[Warning], graph: Option<&Graph>) -> Option<String> {
    let (mut volumes, mut total, mut destroyed, mut wiped) = (0, 0u64, Vec::new(), None);
    let named = |names: Option<String>| names.map(|it| format!(" ({it})")).unwrap_or_default();
    for warning in warnings {
        match warning {
            Warning::VolumeDeleted { bytes, .. } => {
                (volumes, total) = (volumes + 1, total.saturating_add(*bytes))
            }
            Warning::HostDeprovisioned(hosts) => {
                wiped = Some(format!(
                    "wipes {}{}",
                    count(hosts.len(), "server"),
                    named(graph.map(|it| nodes(it, hosts)))
                ));
            }
            Warning::ExternalDeleted { kind, names, .. } => {
                destroyed.push(external(*kind, names.len()) + &named(graph.map(|_| list(names))))
            }
            _ => {}
        }
    }
    destroyed.splice(
        ..0,
        (volumes > 0).then(|| count(volumes, "volume") + &named((total > 0).then(|| size(total)))),
    );
    let destroyed = (!destroyed.is_empty()).then(|| format!("destroys {}", enumerate(destroyed)));
    Some(list(destroyed.into_iter().chain(wiped))).filter(|it| !it.is_empty())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_size_takes_the_largest_unit_that_fits() {
        let sizes = [512, 1 << 30, 120 << 30, 1536 << 30].map(super::size);
        assert_eq!(sizes, ["512", "1Gi", "120Gi", "1.5Ti"]);
    }
}
