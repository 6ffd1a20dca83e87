//! `plan` and `uninstall`.

use harness::protection::{CONTROLLER, LIEN_SET, protected};
use harness::{Binary, Object, Release, json};

use super::{config_map, install, stage};

#[test]
fn plan_lists_what_is_protected_and_uninstall_removes_only_its_own_liens() {
    let ((plane, namespace), (_, elsewhere)) = (stage(), stage());
    let [release, other] = [&namespace, &elsewhere].map(|it| install(&plane, it, json!({})));
    let [data, _] =
        [&namespace, &elsewhere].map(|it| plane.create(&protected(config_map(it, "data", &[]))));
    let plan = || {
        let flags = [
            "plan",
            "-o",
            "json",
            "--api-group=core",
            "--release",
            release.name(),
            "-n",
            namespace.name(),
        ];
        let lines =
            Binary::new(CONTROLLER).kubeconfig(plane.kubeconfig()).exec(&flags).expect(0).json();
        let is_ours = |it: &&harness::Value| {
            it["action"] == "create" || it.text("/object").ends_with("/data")
        };
        Vec::from_iter(
            lines
                .iter()
                .filter(is_ours)
                .map(|it| format!("{} {}", it.text("/action"), it.text("/reason"))),
        )
    };
    assert_eq!(plan(), ["create LiensAdded", "keep Pending"]);
    let controllers = [release.run(&[]), other.run(&[])];
    [&namespace, &elsewhere].into_iter().for_each(|it| _ = plane.wait_refused(it));
    assert_eq!(plan(), ["keep Protected"]);
    assert_eq!(controllers[0].metric("kinship_protected_objects", &[]), 1.0);
    drop(controllers);

    let sets = |release: &Release| {
        plane.list(LIEN_SET, "").iter().filter(|it| it.name().starts_with(release.name())).count()
    };
    plane.create(release.object("Deployment"));
    release.uninstall().expect(0);
    assert_eq!([sets(&release), sets(&other)], [0, 1]);
    plane.wait_admitted(&namespace);
    plane.wait_refused(&data);
    plane.wait_refused(&elsewhere);
}
