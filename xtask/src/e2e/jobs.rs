//! A piece of each controller's work, which can be asked for again and again.

use anyhow::{Result, bail};
use harness::hypershift::{Fleet, Hosted};
use harness::publish::Studio;
use harness::vcenter::{FakeVcenter, Site};
use harness::{
    Kind, Object, Plane, Value, guestoptions, json, metal3, protection, publish, unique,
};

use super::network::{GUEST, VCENTER};
use super::trial::NAMESPACE;

/// What e2e needs to know of a controller.
pub trait Job {
    /// Its chart's values.
    fn values(&self) -> Value {
        json!({})
    }

    /// Makes new work, waits until it is done, and says what happened.
    fn work(&self) -> &'static str;

    /// Sees to it that some objects carry its finalizer, if it has one, and gives their kind.
    fn hold(&self) -> Option<Kind<'static>> {
        None
    }

    /// Checks what else must hold once its chart has gone.
    fn check_uninstalled(&self) {}
}

/// Sets the stage for a controller.
pub fn of<'a>(controller: &str, plane: &'a Plane) -> Result<Box<dyn Job + 'a>> {
    Ok(match controller {
        "bmh-ownerref" => Box::new(Hosts(plane)),
        "delete-guard" => Box::new(Guard(plane)),
        "guestoptions-gc" => Box::new(GuestOptions::new(plane)?),
        "nodepool-mirror-cleaner" => Box::new(Mirrors::new(plane)),
        "ownerref-migrator" => Box::new(Migrator(plane)),
        "publish-controller" => Box::new(Publisher(Studio::new(plane))),
        _ => bail!("e2e has no work for {controller}"),
    })
}

struct Migrator<'a>(&'a Plane);

impl Job for Migrator<'_> {
    fn values(&self) -> Value {
        json!({"apiResources": ["configmaps.core"]})
    }

    fn work(&self) -> &'static str {
        let (plane, namespace) = (self.0, self.0.namespace("migrator"));
        let owner = plane.create(&Kind::CONFIG_MAP.named(&namespace, "owner")).reference();
        let broken = owner.clone().with(json!({"apiVersion": "v1alpha1"}));
        let child = Kind::CONFIG_MAP.named(&namespace, "child");
        let child = plane.create(&child.with(json!({"metadata": {"ownerReferences": [broken]}})));
        plane.wait(&child, "its reference is mended", |child| child.owners() == [owner.clone()]);
        "mended a reference to a version that is not served"
    }
}

struct Guard<'a>(&'a Plane);

impl Job for Guard<'_> {
    fn work(&self) -> &'static str {
        let (plane, namespace) = (self.0, self.0.namespace("guarded"));
        let [data, other] =
            ["data", "other"].map(|it| plane.create(&Kind::CONFIG_MAP.named(&namespace, it)));
        plane.protect(&data);
        plane.wait_refused(&Kind::NAMESPACE.named("", &namespace));
        plane.delete(&other);
        "had the delete of a protected object's namespace refused, and another admitted"
    }

    fn check_uninstalled(&self) {
        assert_eq!(self.0.list(protection::LIEN_SET, ""), [] as [Value; 0]);
        let namespaces = self.0.list(Kind::NAMESPACE, "");
        namespaces
            .iter()
            .filter(|it| it.name().starts_with("guarded"))
            .for_each(|it| self.0.wait_admitted(it));
    }
}

struct Hosts<'a>(&'a Plane);

impl Job for Hosts<'_> {
    fn work(&self) -> &'static str {
        let (plane, namespace) = (self.0, self.0.namespace("metal3"));
        let nodes = ["stays", "leaves"].map(|name| metal3::Node::create(plane, &namespace, name));
        nodes.iter().for_each(|node| node.wait_linked(plane));
        let [_, leaves] = &nodes;
        plane.delete(&leaves.metal3_machine);
        leaves.wait_unowned(plane);
        leaves.release(plane);
        plane.wait_gone(&leaves.metal3_machine);
        assert!(leaves.host_lives(plane));
        "gave two hosts their references, and one outlived its machine"
    }

    fn hold(&self) -> Option<Kind<'static>> {
        Some(metal3::METAL3_MACHINE)
    }

    fn check_uninstalled(&self) {
        let hosts = self.0.list(metal3::HOST, "");
        assert!(hosts.len() == 6 && hosts.iter().all(|host| host.owners().is_empty()), "{hosts:?}");
        let is_guard =
            |object: &Value| object["metadata"]["labels"]["kinship.dev/guard"].is_string();
        for kind in [Kind::POLICY, Kind::POLICY_BINDING] {
            assert!(self.0.list(kind, "").iter().any(is_guard), "the guard's {} is gone", kind.1);
        }
    }
}

/// One hosted cluster, whose guest is this same API server under another name.
struct Mirrors<'a>(Hosted<'a>);

impl<'a> Mirrors<'a> {
    fn new(plane: &'a Plane) -> Self {
        let fleet = Fleet { management: plane, guests: plane };
        Self(fleet.host_directly(&plane.namespace("clusters"), GUEST))
    }
}

impl Job for Mirrors<'_> {
    fn work(&self) -> &'static str {
        let [stays, leaves] = ["stays", "leaves"].map(|name| self.0.add_pool(&unique(name)));
        self.0.remove_pool(&leaves);
        self.0.fleet.guests.wait_gone(&leaves.mirror);
        assert!(self.0.fleet.guests.exists(&stays.mirror));
        "found its guest by name, and deleted a dead pool's mirror but not a live one's"
    }
}

struct GuestOptions<'a> {
    plane: &'a Plane,
    vcenter: FakeVcenter,
    target: Value,
}

impl<'a> GuestOptions<'a> {
    fn new(plane: &'a Plane) -> Result<Self> {
        let vcenter = FakeVcenter::start()?;
        Ok(Self { plane, target: guestoptions::target(plane, &vcenter.cluster), vcenter })
    }
}

impl Job for GuestOptions<'_> {
    fn values(&self) -> Value {
        standalone(self.plane, "guestoptions-vcenter", &self.vcenter)
    }

    fn work(&self) -> &'static str {
        let next = 10 + self.plane.list(guestoptions::VERSION, "").len() * 2;
        let [_, (leaves, guest)] = [next, next + 1].map(|number| {
            let (name, id) = (format!("vmx-{number}"), format!("os{number}Guest"));
            self.vcenter.report(&name, &[&id]);
            let version = guestoptions::version(self.plane, &name, &[&self.target], &[]);
            let guest = self.plane.wait(&guestoptions::guest(&id), "it is filled in", |guest| {
                guestoptions::entries(guest) == [&name] && guestoptions::owners(guest) == [&name]
            });
            (version, guest)
        });
        self.plane.delete(&leaves);
        self.plane.wait_gone(&guest);
        self.plane.wait_gone(&leaves);
        "asked vCenter through a proxy, made two guests, and collected one with its version"
    }

    fn hold(&self) -> Option<Kind<'static>> {
        Some(guestoptions::VERSION)
    }

    fn check_uninstalled(&self) {
        let guests = self.plane.list(guestoptions::GUEST, "");
        assert!(
            guests.len() == 3 && guests.iter().all(|guest| guest.owners().is_empty()),
            "{guests:?}"
        );
    }
}

struct Publisher<'a>(Studio<'a>);

impl Job for Publisher<'_> {
    fn values(&self) -> Value {
        standalone(self.0.plane, "publish-vcenter", &self.0.vcenter)
    }

    fn work(&self) -> &'static str {
        let (studio, before) = (&self.0, self.0.products().len());
        let _images = studio.image_maker();
        let request = studio.completed(&studio.publish(&unique("web"), "ovf"));
        assert!(!publish::is_torn(&request) && studio.products().len() == before + 1);
        "published a VM once, through a proxy"
    }

    fn hold(&self) -> Option<Kind<'static>> {
        self.0.vcenter.hold_uploads();
        let request = self.0.publish("unfinished", "ovf");
        self.0.plane.wait(&request, "it is held", |now| now.finalizers() == [publish::FINALIZER]);
        Some(publish::REQUEST)
    }
}

/// Puts a vCenter's credentials and authority where a chart mounts them from, and gives its values.
fn standalone(plane: &Plane, name: &str, site: &Site) -> Value {
    let read = |file| std::fs::read_to_string(site.file(file)).expect("the fake vCenter's files");
    let credentials =
        json!({"stringData": {"username": read("username"), "password": read("password")}});
    plane.apply(&Kind::SECRET.named(NAMESPACE, name).with(credentials), "e2e");
    let authority = json!({"data": {"ca.crt": read("ca.pem")}});
    plane.apply(&Kind::CONFIG_MAP.named(NAMESPACE, name).with(authority), "e2e");
    let url = site.url.replace("127.0.0.1", VCENTER);
    json!({"vcenter": {"url": url, "credentialsSecret": name, "caConfigMap": name}})
}
