//! Metal3: its Cluster API provider, CAPM3, and the bare-metal operator.

use super::{
    Blocker, Context, Destruction, Rule, Runs, Teardown, cluster_api::pause, context::Key,
};
use crate::{clusterctl::CLUSTER_NAME, graph::Node};

const PROVIDER: &str = "infrastructure.cluster.x-k8s.io";
const HOST: (&str, &str) = ("metal3.io", "BareMetalHost");
const IMAGE: (&str, &str) = ("metal3.io", "PreprovisioningImage");
const STATE: &str = "/status/provisioning/state";
const CONSUMER: &str = "/spec/consumerRef/name";
const CREDENTIALS: &str = "/spec/bmc/credentialsName";
const PAUSED: &str = "baremetalhost.metal3.io/paused";
pub(crate) const DETACHED: &str = "baremetalhost.metal3.io/detached";

const CAPM3: Rule = Rule { controller: Runs::As(&["capm3", "provider-metal3"]), ..Rule::PLAIN };
const OPERATOR: Rule = Rule { controller: Runs::As(&["baremetal-operator"]), ..Rule::PLAIN };

pub(super) const RULES: &[Rule] = &[
    Rule {
        of: (PROVIDER, "Metal3Machine"),
        finalizers: &["metal3machine.infrastructure.cluster.x-k8s.io"],
        teardown: machine,
        ..CAPM3
    },
    Rule {
        of: (PROVIDER, "Metal3Cluster"),
        finalizers: &["metal3cluster.infrastructure.cluster.x-k8s.io"],
        teardown: cluster,
        ..CAPM3
    },
    // A Metal3Machine puts its own finalizer on its claim too.
    Rule {
        of: (PROVIDER, "Metal3DataClaim"),
        finalizers: &["metal3machine.infrastructure.cluster.x-k8s.io"],
        ..CAPM3
    },
    Rule { of: (PROVIDER, "*"), finalizers: &["metal3data*"], ..CAPM3 },
    Rule {
        of: HOST,
        versions: &["v1alpha1"],
        finalizers: &["baremetalhost.metal3.io"],
        fields: &[
            STATE,
            CONSUMER,
            "/spec/consumerRef/kind",
            CREDENTIALS,
            "/spec/automatedCleaningMode",
        ],
        teardown: host,
        ..OPERATOR
    },
    Rule {
        of: ("", "Secret"),
        finalizers: &["baremetalhost.metal3.io/secret"],
        teardown: credentials,
        ..OPERATOR
    },
    Rule {
        of: ("metal3.io", "*"),
        finalizers: &["preprovisioningimage.metal3.io", "baremetalhost.metal3.io/hardwareData"],
        ..OPERATOR
    },
];

/// Whether deprovisioning the host would destroy an installed system. A host with no status may have one.
fn has_system(context: &Context<'_>, host: Node<'_>) -> bool {
    matches!(context.text(host, STATE), "provisioned" | "provisioning" | "deprovisioning" | "")
}

/// The hosts that this Metal3Machine consumes.
pub(super) fn hosts_of<'a>(context: &mut Context<'a>, machine: Node<'a>) -> Vec<Node<'a>> {
    let mut hosts = context.find(HOST, machine.namespace(), Key::Field(CONSUMER), machine.name());
    hosts.retain(|host| context.text(*host, "/spec/consumerRef/kind") == machine.resource().kind);
    hosts
}

/// CAPM3 has the machine's host deprovisioned, waits for that, and then lets go of the host.
fn machine<'a>(context: &mut Context<'a>, machine: Node<'a>, _: &str, teardown: &mut Teardown) {
    teardown.blocker = pause(context, machine);
    for host in hosts_of(context, machine) {
        teardown.releases.push(host.id);
        if has_system(context, host) {
            teardown.destroys.push(Destruction::Host(host.id));
            let detached = context.annotation(host, DETACHED).map(|_| Blocker::Detached(host.id));
            // CAPM3 takes off the pause that it has set itself.
            let is_paused =
                context.annotation(host, PAUSED).is_some_and(|by| by != "metal3.io/capm3");
            let paused = is_paused.then(|| Blocker::Paused(host.id, Some(PAUSED.into())));
            teardown.blocker = teardown.blocker.take().or(paused).or(detached);
        }
    }
    teardown.deletes.extend(
        context
            .get((PROVIDER, "Metal3DataClaim"), machine.namespace(), machine.name())
            .map(|it| it.id),
    );
}

fn cluster<'a>(context: &mut Context<'a>, cluster: Node<'a>, _: &str, teardown: &mut Teardown) {
    teardown.blocker = pause(context, cluster);
    let name = context.label(cluster, CLUSTER_NAME).unwrap_or(cluster.name());
    let machines = context.find(
        (crate::clusterctl::GROUP, "Machine"),
        cluster.namespace(),
        Key::Label(CLUSTER_NAME),
        name,
    );
    teardown.waits_for.extend(machines.iter().map(|it| it.id));
}

fn host<'a>(context: &mut Context<'a>, host: Node<'a>, _: &str, teardown: &mut Teardown) {
    teardown.blocker = context.paused_by(host, PAUSED);
    match context.annotation(host, DETACHED) {
        // A detached host is deleted with its server untouched, unless the annotation delays that.
        Some(options) if options.contains("\"delay\"") => {
            _ = teardown.blocker.get_or_insert(Blocker::Detached(host.id))
        }
        None if has_system(context, host) => {
            teardown.destroys.push(Destruction::Host(host.id));
            // Cleaning boots from an image, whose object the operator has to make again once it is deleted.
            let has_image = context.get(IMAGE, host.namespace(), host.name()).is_some()
                || context.serves(IMAGE)
                    && context.text(host, STATE) == "deprovisioning"
                    && host.deleted_at().is_some();
            teardown.needs_live_namespace =
                has_image && context.text(host, "/spec/automatedCleaningMode") != "disabled";
        }
        _ => {}
    }
}

fn credentials<'a>(context: &mut Context<'a>, secret: Node<'a>, _: &str, teardown: &mut Teardown) {
    let hosts = context.find(HOST, secret.namespace(), Key::Field(CREDENTIALS), secret.name());
    teardown.waits_for.extend(hosts.iter().map(|it| it.id));
}
