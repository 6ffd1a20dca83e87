//! A delete takes a claim along; with the label, the API server refuses the first request.

use harness::protection::CONTROLLER;
use harness::{Kind, Object, Plane, Value, json, workloads};

use crate::narrate::{act, fault, ok, say, show};

pub fn scene() {
    let plane = Plane::start();
    plane.start_collector();
    let namespace = plane.create(&Kind::NAMESPACE.named("", "shop"));
    let database = || -> (Value, Value) {
        let owner = plane.create(&workloads::deployment("shop", "db"));
        let owned = json!({"metadata": {"ownerReferences": [owner.reference()]}});
        (owner, plane.create(&workloads::claim("shop", "data").with(owned)))
    };
    let kubectl = |words: &str, code| {
        say(format!("kubectl {words}"));
        let output = plane.tool("kubectl").exec(&Vec::from_iter(words.split(' '))).expect(code);
        show([output.stdout, output.stderr].concat());
    };
    say("In the namespace shop, the Deployment db owns the claim data.");

    act("Without the controller");
    let (_, claim) = database();
    kubectl("-n shop delete deployment db", 0);
    harness::eventually("the claim is deleted", || {
        plane.find(&claim).is_none_or(|it| it.terminating())
    });
    fault("The claim has gone with its owner.");
    let _ = plane.attempt(harness::Verb::Merge(json!({"metadata": {"finalizers": null}})), &claim);
    plane.wait_gone(&claim);

    act("With the controller");
    let release = plane.release(CONTROLLER).name(CONTROLLER).install();
    let controller = release.run(&[]);
    let (owner, claim) = database();
    kubectl("-n shop label pvc/data kinship.dev/protect=true", 0);
    show(plane.wait_event(&claim, "Protected").text("/note"));
    plane.wait_refused(&owner);
    kubectl("-n shop delete deployment db", 1);
    ok("The first request is refused, so nothing is left Terminating.");

    say("Stopping the controller.");
    drop(controller);
    kubectl("delete namespace shop", 1);
    assert!(!plane.get(&namespace).terminating());
    ok("The API server refuses by itself.");
    kubectl("-n shop delete deployment db --cascade=orphan", 0);
    assert!(!plane.get(&claim).terminating());
    ok("A delete that saves the claim is admitted.");
}
