//! Metal3: its Cluster API provider, CAPM3, and the bare-metal operator.

use super::{
    Blocker, Context, Destruction, Rule, Runs, Teardown, cluster_api::pause, context::Key,
};
use crate::{
    builtin::Builtin,
    clusterctl::CLUSTER_NAME,
    graph::{Id, Node},
};

const PROVIDER: &str = "infrastructure.cluster.x-k8s.io";
const HOST: (&str, &str) = ("metal3.io", "BareMetalHost");
const IMAGE: (&str, &str) = ("metal3.io", "PreprovisioningImage");
const DATA: (&str, &str) = (PROVIDER, "Metal3Data");
const CLAIM: (&str, &str) = (PROVIDER, "Metal3DataClaim");
const STATE: &str = "/status/provisioning/state";
const CONSUMER: &str = "/spec/consumerRef/name";
const CREDENTIALS: &str = "/spec/bmc/credentialsName";
const PAUSED: &str = "baremetalhost.metal3.io/paused";
/// The value of [`PAUSED`] with which CAPM3 passes on the pause of a Cluster.
const PAUSED_BY_CAPM3: &str = "metal3.io/capm3";
/// A host keeps its image with this finalizer. Older operators do not set it.
const IMAGE_IN_USE: &str = "baremetalhost.metal3.io/preprovisioningImage";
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
        of: CLAIM,
        finalizers: &["metal3machine.infrastructure.cluster.x-k8s.io"],
        teardown: |context, claim, _, teardown| {
            teardown.follows = namesake(context, (PROVIDER, "Metal3Machine"), claim);
        },
        ..CAPM3
    },
    Rule { of: CLAIM, finalizers: &["metal3dataclaim.*"], teardown: claim, ..CAPM3 },
    Rule { of: DATA, finalizers: &["metal3data.*"], teardown: data, ..CAPM3 },
    Rule { of: DATA, finalizers: &["metal3dataclaim.*"], ..CAPM3 },
    Rule {
        of: (PROVIDER, "Metal3DataTemplate"),
        finalizers: &["metal3datatemplate.*"],
        teardown: data_template,
        ..CAPM3
    },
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
        finalizers: &["baremetalhost.metal3.io/hardwareData", IMAGE_IN_USE],
        teardown: |context, object, _, teardown| teardown.follows = namesake(context, HOST, object),
        ..OPERATOR
    },
    Rule { of: IMAGE, finalizers: &["preprovisioningimage.metal3.io"], ..OPERATOR },
];

fn namesake(context: &mut Context<'_>, ty: (&str, &str), object: Node<'_>) -> Option<Id> {
    context.get(ty, object.namespace(), object.name()).map(|it| it.id)
}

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

/// CAPM3 deletes the machine's claim, has its host deprovisioned, waits for that, and then lets go
/// of the host.
fn machine<'a>(context: &mut Context<'a>, machine: Node<'a>, _: &str, teardown: &mut Teardown) {
    teardown.blocker = pause(context, machine);
    teardown.starts_despite_blocker = teardown.blocker.is_none();
    teardown.deletes.extend(namesake(context, CLAIM, machine));
    for host in hosts_of(context, machine) {
        teardown.releases.push(host.id);
        if has_system(context, host) {
            teardown.destroys.push(Destruction::Host(host.id));
            let detached = context.annotation(host, DETACHED).map(|_| Blocker::Detached(host.id));
            // CAPM3 takes off the pause that it has set itself.
            let is_paused =
                context.annotation(host, PAUSED).is_some_and(|by| by != PAUSED_BY_CAPM3);
            let paused = is_paused.then(|| Blocker::Paused(host.id, Some(PAUSED.into())));
            teardown.blocker = teardown.blocker.take().or(paused).or(detached);
        }
    }
}

fn claim<'a>(context: &mut Context<'a>, claim: Node<'a>, _: &str, teardown: &mut Teardown) {
    let data = context.find(DATA, claim.namespace(), Key::Owner, claim.uid());
    teardown.deletes.extend(data.iter().map(|it| it.id));
}

fn data<'a>(context: &mut Context<'a>, data: Node<'a>, _: &str, teardown: &mut Teardown) {
    teardown.blocker = pause(context, data);
    let claims = data.references().filter(|it| it.is(CLAIM.0, CLAIM.1));
    let claims = claims.filter_map(|it| context.get(CLAIM, data.namespace(), &it.name));
    teardown.waits_for.extend(claims.map(|it| it.id));
}

fn data_template<'a>(
    context: &mut Context<'a>,
    template: Node<'a>,
    _: &str,
    teardown: &mut Teardown,
) {
    teardown.blocker = context.paused_by(template, crate::clusterctl::PAUSED);
    let data = context.find(DATA, template.namespace(), Key::Owner, template.uid());
    teardown.waits_for.extend(data.iter().map(|it| it.id));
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
    // CAPM3 would set its annotation again, so the Cluster is what has to be unpaused.
    let is_passed_on = context.annotation(host, PAUSED) == Some(PAUSED_BY_CAPM3);
    let passed_on = is_passed_on.then(|| pause(context, host)).flatten();
    teardown.blocker = passed_on.or_else(|| context.paused_by(host, PAUSED));
    teardown.starts_despite_blocker = teardown.blocker.is_none();
    teardown.readopts = Some(|it| Builtin::Secret.is(it));
    match context.annotation(host, DETACHED) {
        // The host waits until it is attached again, and is then deprovisioned.
        Some(options) if options.contains("\"delay\"") => {
            teardown.blocker.get_or_insert(Blocker::Detached(host.id));
        }
        // Any other detached host is deleted with its server untouched.
        Some(_) => return,
        None => {}
    }
    // Until the host is deleted, the operator keeps trying to make its deleted settings again.
    teardown.prefers_live_namespace =
        namesake(context, ("metal3.io", "HostFirmwareSettings"), host).is_some();
    if has_system(context, host) {
        teardown.destroys.push(Destruction::Host(host.id));
        // Cleaning boots from an image, whose object the operator has to make again once it is deleted.
        let loses_image = match context.get(IMAGE, host.namespace(), host.name()) {
            Some(image) => !image.finalizers().iter().any(|it| it == IMAGE_IN_USE),
            None => {
                context.serves(IMAGE)
                    && context.text(host, STATE) == "deprovisioning"
                    && host.deleted_at().is_some()
            }
        };
        teardown.needs_live_namespace =
            loses_image && context.text(host, "/spec/automatedCleaningMode") != "disabled";
    }
}

fn credentials<'a>(context: &mut Context<'a>, secret: Node<'a>, _: &str, teardown: &mut Teardown) {
    let hosts = context.find(HOST, secret.namespace(), Key::Field(CREDENTIALS), secret.name());
    teardown.waits_for.extend(hosts.iter().map(|it| it.id));
}
