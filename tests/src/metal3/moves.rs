//! A namespace that `clusterctl move` takes only in part.

use serde_json::{Value, json};

use super::{HOST, Node, cluster, consumer_ref, host};
use crate::migrator::owned;
use crate::{Client, Kind, Object};

/// Fills a namespace, and gives `Kind/name` of those of the Cluster's objects that would stay.
///
/// One host has a second owner, one shares its BMC Secret with a spare, and one is reserved for
/// reuse. Each consumed host has its reference, and each Secret is owned by the hosts that use it.
pub fn with_traps(client: &Client, namespace: &str) -> [&'static str; 4] {
    let cluster = client.create_with_status(&cluster(namespace, "edge"));
    let rack = client.create(&Kind::CONFIG_MAP.named(namespace, "rack"));
    let with_secret = |host: &Value, secret| {
        client.merge(host, json!({"spec": {"bmc": {"credentialsName": secret}}}))
    };
    let [plain, sharing, racked] = ["plain", "sharing", "racked"].map(|name| {
        let node = Node::join(client, &cluster, name);
        let second = (name == "racked").then(|| rack.reference());
        node.set_owners(
            client,
            &Vec::from_iter([node.metal3_machine.reference()].into_iter().chain(second)),
        );
        node.host
    });
    let idle = |name, consumer: Value| {
        let host = host(&HOST.named(namespace, name)).with(json!({"spec": {"consumerRef": null}}));
        client.create(&host.with(json!({"spec": {"consumerRef": consumer}})))
    };
    let (spare, reserved) = (idle("spare", Value::Null), idle("reserved", consumer_ref(&cluster)));
    with_secret(&reserved, "");
    for (name, hosts) in
        [("own", vec![plain]), ("shared", vec![sharing, spare]), ("racked", vec![racked])]
    {
        let owners: Vec<_> = hosts.iter().map(|host| with_secret(host, name).reference()).collect();
        client.create(&owned(Kind::SECRET.named(namespace, name), &owners));
    }
    client.create(&Kind::SECRET.named(namespace, "edge-ca"));
    ["BareMetalHost/racked", "BareMetalHost/reserved", "Secret/racked", "Secret/shared"]
}

/// `Kind/name` of each line of `preflight --move -o json`, sorted.
pub fn left_behind(lines: &[Value]) -> Vec<String> {
    assert!(lines.iter().all(|line| line["finding"] == "left-behind"), "{lines:?}");
    let mut names: Vec<_> =
        lines.iter().map(|it| format!("{}/{}", it.text("/kind/kind"), it.text("/name"))).collect();
    names.sort();
    names
}
