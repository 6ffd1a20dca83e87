//! Connections to the guests: their credentials, their routes and their faults.

use std::net::SocketAddr;
use std::sync::mpsc;

use harness::hypershift::{CONTROLLER, Hosted, kubeconfig_secret};
use harness::process::Scratch;
use harness::{Call, Fate, Kind, Object, Value, Verb, eventually, json, runtime};
use nodepool_mirror_cleaner::api::{GUEST_NAMESPACE, SERVICE_KUBECONFIG};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::{PLANES, Planes, decided, metadata, written};

fn with_user(mut kubeconfig: Value, user: Value) -> Value {
    kubeconfig["users"][0]["user"] = user;
    kubeconfig
}

#[test]
fn a_hanging_guest_delays_no_other() {
    let planes = PLANES.get();
    let (healthy, release) = planes.site(json!({"concurrency": 2}));
    let [mute, stuck] = ["a-mute", "a-stuck"].map(|name| planes.beside(&healthy, name));
    let hangs = [mute.proxy.hold(|_| true), stuck.proxy.hold(Call::is_write)];
    for name in ["a", "b", "c", "d", "e"] {
        [&mute, &stuck].into_iter().for_each(|hosted| drop(hosted.add_orphan(name)));
    }
    let blue = healthy.add_pool("blue");
    // Nothing times out in this part, so only real independence gets the healthy guest served.
    let controller = release.run(&["--request-timeout=1h"]);
    hangs.iter().for_each(|hang| drop(hang.wait()));
    healthy.remove_pool(&blue);
    planes.guests.wait_gone(&blue.mirror);
    drop(controller);

    let controller = release.run(&["--request-timeout=3s"]);
    let event = planes.management.wait_event(&mute.cluster, "GuestUnreachable");
    assert!(event.text("/note").contains("no answer within 3s"), "{event}");
    planes.management.wait_event(&stuck.cluster, "Timeout");
    controller.wait_metric("kinship_guests", &[("state", "unavailable")], |guests| guests == 1.0);
    assert_eq!(controller.metric("kinship_sources_failing", &[]), 0.0, "it has one alert");
    hangs.into_iter().for_each(|hang| hang.release(Fate::Cut));
    eventually("both catch up", || mute.config_maps().is_empty() && stuck.config_maps().is_empty());
    controller.wait_metric("kinship_guests", &[("state", "connected")], |guests| guests == 3.0);
}

#[test]
fn a_bad_kubeconfig_is_reported_without_its_content_and_a_good_one_is_picked_up() {
    const CANARY: &str = "canary-0f-the-tenant";
    let planes = PLANES.get();
    let Planes { management, guests, .. } = &*planes;
    let (healthy, release) =
        planes.site(json!({"guestRoute": "external", "log": {"level": "trace"}}));
    let folder = Scratch::default();
    let ran = folder.path().join("ran");
    let token = folder.write("token", guests.token("kube-system", "tenant"));
    let exec =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [ran]});
    let user = |user: Value| {
        move |hosted: &Hosted| drop(hosted.publish(with_user(hosted.kubeconfig(), user.clone())))
    };
    type Spoil<'a> = &'a dyn Fn(&Hosted);
    let cases: [(&str, &str, Spoil); 9] = [
        ("no-secret", "KubeconfigMissing", &|hosted| management.delete(&hosted.publish(""))),
        ("no-status", "KubeconfigMissing", &|hosted| {
            drop(management.status(&hosted.cluster, json!({"kubeconfig": null})))
        }),
        ("not-yaml", "KubeconfigInvalid", &|hosted| {
            drop(hosted.publish(format!("users: [token: {CANARY}")))
        }),
        ("misshapen", "KubeconfigInvalid", &|hosted| {
            drop(hosted.publish(json!({"users": CANARY})))
        }),
        ("bad-token", "KubeconfigInvalid", &user(json!({"token": format!("{CANARY}\n")}))),
        ("command", "KubeconfigRefused", &user(json!({"exec": exec}))),
        ("file", "KubeconfigRefused", &user(json!({"tokenFile": token}))),
        ("revoked", "GuestUnauthorized", &user(json!({"token": CANARY}))),
        ("down", "GuestUnreachable", &|hosted| {
            let mut kubeconfig = with_user(hosted.kubeconfig(), json!({"token": CANARY}));
            kubeconfig["clusters"][0]["cluster"]["server"] =
                harness::Proxy::start(guests).url().into();
            hosted.publish(kubeconfig);
        }),
    ];
    let broken = cases.map(|(name, reason, spoil)| {
        let hosted = planes.beside(&healthy, name);
        hosted.add_orphan("orphan");
        spoil(&hosted);
        (hosted, reason)
    });

    let scope = format!("--namespace={}", healthy.cluster.namespace());
    let plan = release.exec(&["plan", &scope]).expect(1);
    let controller = release.run(&["--log-level=trace"]);
    guests.wait_gone(&healthy.add_orphan("orphan"));
    let mut said = plan.stdout.clone() + &plan.stderr;
    for (hosted, reason) in &broken {
        assert!(plan.stdout.contains(reason), "{}", plan.stdout);
        let event = management.wait_event(&hosted.cluster, reason);
        assert_eq!(event["type"], "Warning");
        assert_eq!(hosted.config_maps(), ["orphan"]);
        said += event.text("/note");
    }
    controller.wait_metric("kinship_guests", &[("state", "unavailable")], |guests| guests == 9.0);
    assert!(!(said + &controller.stderr()).contains(CANARY));
    assert!(!ran.exists(), "it ran the tenant's command");

    for (hosted, _) in &broken {
        hosted.publish(hosted.kubeconfig());
        management.status(&hosted.cluster, hosted.cluster["status"].clone());
    }
    eventually("all catch up", || broken.iter().all(|(hosted, _)| hosted.config_maps().is_empty()));
    let secrets = release.requests().into_iter().filter(|request| request.resource == "secrets");
    for request in secrets {
        assert!(
            request.verb == "get" && request.name.ends_with("-admin-kubeconfig"),
            "{request:?}"
        );
    }
    let list = release.client().raw(
        "GET",
        &management.collection(Kind::SECRET, healthy.cluster.namespace()),
        None,
    );
    assert_eq!(list.unwrap_err().code, 403);
}

#[test]
fn rotated_credentials_are_picked_up_while_the_old_watch_is_still_open() {
    let planes = PLANES.get();
    let (hosted, release) = planes.site(json!({}));
    let [blue, green] = ["blue", "green"].map(|name| hosted.add_pool(name));
    let controller = release.run(&[]);
    decided(&controller, &hosted, "kubelet-blue", "SourcePresent");
    eventually("it watches", || hosted.proxy.calls().iter().any(|call| call.verb == "watch"));

    // The guest turns away every delete until a new connection has listed.
    let mut is_old = true;
    let _revoked = hosted.proxy.rule(Fate::Refuse(401), move |call| {
        is_old &= call.verb != "list";
        is_old && call.is_write()
    });
    hosted.publish(hosted.kubeconfig());
    hosted.remove_pool(&blue);
    planes.guests.wait_gone(&blue.mirror);
    planes.management.wait_event(&hosted.cluster, "Unauthorized");
    assert_eq!(controller.logged(&[("key", &hosted.key(green.mirror.name()))]).len(), 1);

    planes.management.delete(&hosted.cluster);
    controller.wait_metric("kinship_guests", &[], |guests| guests == 0.0);
    controller.wait_metric("kinship_notes", &[], |notes| notes == 0.0);
}

#[test]
fn a_refused_delete_is_reported_and_holds_up_no_other_mirror() {
    let planes = PLANES.get();
    let (hosted, release) = planes.site(json!({}));
    let name = &hosted.guest_namespace;
    planes.guests.create(&Kind::POLICY.named("", name).with(json!({"spec": {
        "matchConstraints": {"resourceRules": [{
            "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"],
            "operations": ["DELETE"], "resourceNames": ["a-guarded"],
        }]},
        "validations": [{"expression": "false", "message": "mirrors are managed", "reason": "Invalid"}],
    }})));
    let binding = json!({"spec": {"policyName": name, "validationActions": ["Deny"]}});
    let binding = planes.guests.create(&Kind::POLICY_BINDING.named("", name).with(binding));
    planes.guests.settle_policies();
    let [guarded, free] = ["a-guarded", "b-free"].map(|name| hosted.add_orphan(name));

    let controller = release.run(&[]);
    let event = planes.management.wait_event(&hosted.cluster, "Refused");
    for words in ["mirrors are managed", "ntomirroredconfigmaps", "a-guarded"] {
        assert!(event.text("/note").contains(words), "{event}");
    }
    planes.guests.wait_gone(&free);
    controller.wait_metric("kinship_writes_total", &[("outcome", "failed")], |tries| tries >= 4.0);
    let mut tries = hosted.proxy.calls();
    tries.retain(|call| call.is_write() && call.name == "a-guarded");
    assert!((tries[3].at - tries[0].at).as_millis() >= 750, "it does not back off");
    assert_eq!(controller.logged(&[("reason", "Refused")]).len(), 1);
    planes.guests.delete(&binding);
    planes.guests.wait_gone(&guarded);
}

#[test]
fn a_standby_reads_no_secret_and_takes_over() {
    let planes = PLANES.get();
    let (hosted, release) = planes.site(json!({}));
    let (blue, proxy) = (hosted.add_pool("blue"), harness::Proxy::start(&planes.management));
    let leader = release.run(&["--leader-elect"]);
    decided(&leader, &hosted, "kubelet-blue", "SourcePresent");
    let _standby = release.run_via(&proxy, &["--leader-elect"]);
    let count = |resource: &str| proxy.calls().iter().filter(|c| c.resource == resource).count();
    eventually("the standby has waited a while", || count("leases") >= 2);
    assert_eq!(count("secrets"), 0);

    assert!(leader.terminate().success());
    hosted.remove_pool(&blue);
    planes.guests.wait_gone(&blue.mirror);
    assert_eq!(written(&hosted), ["kubelet-blue"]);
}

/// Stands in for the cluster's DNS: an HTTP proxy that leads every name to `to`, and tells which
/// names were asked for.
fn tunnel(to: SocketAddr) -> (String, mpsc::Receiver<String>) {
    let listener = runtime().block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let (url, (tell, asked)) =
        (format!("http://{}", listener.local_addr().unwrap()), mpsc::channel());
    runtime().spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut client, tell) = (BufReader::new(client), tell.clone());
            tokio::spawn(async move {
                let mut head = String::new();
                while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
                let _ = tell.send(head.split(' ').nth(1).unwrap_or_default().to_owned());
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(to).await?).await
            });
        }
    });
    (url, asked)
}

/// This test has the guest API server's real `openshift-config-managed`, and no proxy of ours.
#[test]
fn the_charts_default_route_works_with_a_client_certificate_and_reads_no_other_secret() {
    let planes = PLANES.get();
    let Planes { management, guests, authority } = &*planes;
    let (hosted, release) = planes.site(json!({}));
    guests.create(&Kind::NAMESPACE.named("", GUEST_NAMESPACE));
    let real = metadata(json!({"namespace": GUEST_NAMESPACE}));
    let orphan = guests.create(&hosted.mirror("orphan", "gone").with(real));
    let publish = |until| {
        let mut file = with_user(hosted.kubeconfig(), authority.admin(until));
        file["clusters"][0]["cluster"]["server"] = "https://kube-apiserver:6443".into();
        let secret =
            kubeconfig_secret(&hosted.control_plane, SERVICE_KUBECONFIG, &file.to_string());
        management.apply(&secret, "hypershift");
    };
    publish(2001);

    let (url, asked) = tunnel(guests.server().trim_start_matches("https://").parse().unwrap());
    let binary = release.binary().env("HTTPS_PROXY", url).env("NO_PROXY", "127.0.0.1");
    let _controller =
        binary.run(&release.flags(&[]).iter().map(String::as_str).collect::<Vec<_>>());
    management.wait_event(&hosted.cluster, "GuestUnauthorized");
    publish(2999);
    guests.wait_gone(&orphan);
    assert_eq!(asked.recv().unwrap(), format!("kube-apiserver.{}.svc:6443", hosted.control_plane));
    eventually("the audit log has the delete", || guests.writes("system:admin").len() == 1);

    let unscoped = management.release(CONTROLLER).install();
    let beside = kubeconfig_secret(&hosted.control_plane, "etcd-client-tls", "");
    for secret in [hosted.publish(""), management.create(&beside)] {
        for account in [release.client(), unscoped.client()] {
            let read = account.attempt(Verb::Get, &secret);
            assert_eq!(read.unwrap_err().code, 403, "its account can read {}", secret.title());
        }
    }
}
