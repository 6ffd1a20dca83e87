//! A manifest with an operator, its CRD, its webhook and its object.

use base64::prelude::*;
use harness::{Identity, Mock};

use super::*;

/// Gives the operator a webhook on its Databases that admits everything, and that the API server
/// can reach only through the Service. With no `port`, the Service has nothing behind it.
fn add_webhook(shop: &Shop, identity: &Identity, port: Option<u16>) -> [Value; 2] {
    let local =
        json!({"spec": {"type": "ExternalName", "externalName": "localhost", "selector": null}});
    let server = service(&shop.name, "database-operator");
    let server = shop.plane.create(&if port.is_some() { server.with(local) } else { server });
    let mut hook = webhook(&shop.name, &server, &shop.name, &["UPDATE", "DELETE"], &["databases"]);
    hook["webhooks"][0]["timeoutSeconds"] = 20.into();
    let client = &mut hook["webhooks"][0]["clientConfig"];
    client["caBundle"] = BASE64_STANDARD.encode(&identity.authority).into();
    client["service"]["port"] = port.unwrap_or(443).into();
    [shop.plane.create(&hook), server]
}

#[test]
fn it_goes_in_any_order() {
    for (seed, is_answering) in [(0, true), (1, true), (2, false)] {
        with_own_crd(|shop, crd| {
            let identity = Identity::new(&[&format!("database-operator.{}.svc", shop.name)]);
            let mock = Mock::start(&identity, |request| {
                let review: Value = serde_json::from_str(request.body()).unwrap();
                let response = json!({"uid": review["request"]["uid"], "allowed": true});
                (200, review.with(json!({"request": null, "response": response})))
            });
            let webhook = add_webhook(shop, &identity, is_answering.then_some(mock.port));
            let mut objects =
                [&shop.operator.parts[..], &webhook, &[crd, shop.database.clone()]].concat();
            objects.extend((seed == 1).then(|| namespace(shop)));
            let first = ["Database", "ValidatingWebhookConfiguration"];
            let first = if is_answering { first } else { [first[1], first[0]] };

            // Only the last of the orders is carried out, and it must have the stages of the others.
            let mut rng = fastrand::Rng::with_seed(seed);
            for flag in ["--dry-run", "--dry-run", "--dry-run", "--yes"] {
                rng.shuffle(&mut objects);
                let arguments = ["delete", "-f", &shop.manifest(&objects), flag, "-o=json"];
                let plan = shop.plugin().exec(&arguments).expect(0).json().remove(0);
                let stages = plan.items("/stages").iter().map(|it| it.text("/objects/0/kind"));
                assert_eq!(Vec::from_iter(stages.take(3)), [first[0], first[1], "Deployment"]);
            }
            assert_eq!(shop.operator.cleaned_up(), ["orders"]);
            objects.retain(|it| it.kind().1 != "Database");
            assert!(!objects.iter().any(|it| shop.plane.exists(it)));
        });
    }
}
