//! The sessions with vCenter and the user's privileges, with and without requests.

use harness::vcenter::Trouble;
use harness::{Object, Output, eventually, eventually_eq};

use super::{PLANE, Watched};

/// The sessions are then used every second.
const OFTEN: &str = "--vcenter-timeout=500ms";

fn plan(s: &Watched) -> Output {
    let site = s.vcenter.args();
    s.release.exec(&Vec::from_iter(
        ["plan", "-n", &s.namespace].into_iter().chain(site.iter().map(String::as_str)),
    ))
}

#[test]
fn a_wrong_password_and_the_end_of_an_outage_are_noticed_with_no_request() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    plan(&s).expect(0);
    s.vcenter.require_password("rotated");
    assert!(plan(&s).expect(1).stderr.contains("refused the user name or password"));

    let controller = s.start(&[OFTEN]);
    let up = || controller.metrics().get("kinship_vcenter_up", &[]);
    eventually_eq("the refusal shows", Some(0.0), up);
    s.vcenter.write_password("rotated").unwrap();
    eventually_eq("the new password is taken", Some(1.0), up);
    s.vcenter.trouble("*", Trouble::Unavailable);
    eventually_eq("the outage shows", Some(0.0), up);
    s.vcenter.recover();
    eventually_eq("and so does its end", Some(1.0), up);
}

#[test]
fn a_missing_privilege_is_named_by_plan_and_at_the_start() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    s.vcenter.deny(&["ContentLibrary.AddLibraryItem"]);
    assert!(plan(&s).expect(0).stderr.contains("ContentLibrary.AddLibraryItem on the root folder"));

    s.vcenter.deny(&["VApp.Export", "VirtualMachine.Inventory.CreateFromExisting"]);
    let stderr = plan(&s).expect(1).stderr;
    for lack in ["VApp.Export on the VirtualMachine", "CreateFromExisting on the Folder"] {
        assert!(stderr.contains(lack), "{stderr}");
    }
    let controller = s.start(&[OFTEN]);
    controller.wait_metric("kinship_vcenter_privileges_missing", &[], |n| n == 2.0);
    assert!(
        controller
            .wait_log(&[("reason", "PrivilegeMissing")])
            .text("/message")
            .contains("VApp.Export")
    );
    s.vcenter.deny(&[]);
    controller.wait_metric("kinship_vcenter_privileges_missing", &[], |n| n == 0.0);
}

#[test]
fn under_a_capture_both_sessions_are_kept_alive_and_neither_is_ended() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let controller = s.start(&[OFTEN]);
    s.vcenter.hold_uploads();
    s.publish("long", "ovf");
    eventually_eq("it uploads", 1, || s.vcenter.uploads());
    for call in ["CurrentTime", "KeepAlive"] {
        let before = s.vcenter.calls(call);
        eventually(call, || s.vcenter.calls(call) > before);
    }
    assert!(controller.terminate().success());
    assert_eq!(s.vcenter.calls("Logout") + s.vcenter.calls("RestLogout"), 0);
}
