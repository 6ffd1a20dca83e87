//! The vCenter client against the fake. `cargo xtask interop` runs the first test against vcsim.

mod publish;

use ::vsphere::{Client, Error};
use anyhow::{Context, Result};
use harness::vcenter::{FakeVcenter, Site, Trouble, block_on, checks};

fn vcenter() -> Result<FakeVcenter> {
    let vcenter = FakeVcenter::start()?;
    vcenter.report("vmx-21", &["ubuntu64Guest"]);
    Ok(vcenter)
}

/// One call of each API.
async fn ask(client: &Client, site: &Site) -> [Option<Error>; 2] {
    let soap = client.config_option(&site.cluster, "vmx-21").await.err();
    [soap, client.find_item(&site.library, "item").await.err()]
}

#[test]
fn the_fake_passes_the_checks_that_vcsim_passes() -> Result<()> {
    let vcenter = vcenter()?;
    vcenter.be_strict();
    checks::ALL.iter().try_for_each(|(name, check)| check(&vcenter).context(*name))
}

#[test]
fn only_an_empty_answer_means_no_options() -> Result<()> {
    let vcenter = vcenter()?;
    block_on(async {
        let client = vcenter.client()?;
        assert_eq!(client.config_option(&vcenter.cluster, "vmx-3").await, Ok(None));
        for (trouble, expected) in [
            (Trouble::Fault, "vCenter fault SystemError: injected"),
            (Trouble::Unavailable, "HTTP status 503"),
            (Trouble::LoseReply, "no reply from vCenter"),
            (Trouble::Reply(String::new()), "not a whole XML document"),
            (Trouble::Reply("<html>Sign in</html>".into()), "no QueryConfigOptionExResponse"),
            (Trouble::Reply(" ".repeat(9 << 20)), "longer than the limit"),
        ] {
            vcenter.trouble_once("QueryConfigOptionEx", trouble);
            let error = client.config_option(&vcenter.cluster, "vmx-3").await.unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
        }
        Ok(())
    })
}

#[test]
fn callers_share_a_session_renew_it_once_and_end_it() -> Result<()> {
    let vcenter = vcenter()?;
    block_on(async {
        let client = vcenter.client()?;
        for logins in [2, 4] {
            vcenter.expire_sessions();
            let answers = futures::future::join_all((0..8).map(|_| ask(&client, &vcenter))).await;
            assert_eq!(answers, vec![[None, None]; 8]);
            assert_eq!((vcenter.logins(), vcenter.sessions()), (logins, 2));
        }
        client.logout().await;
        assert_eq!(vcenter.sessions(), 0);
        Ok(())
    })
}

#[test]
fn a_refused_password_is_not_tried_again_but_a_rotated_one_is() -> Result<()> {
    let vcenter = vcenter()?;
    vcenter.require_password("rotated");
    block_on(async {
        let client = vcenter.client()?;
        for _ in 0..5 {
            let errors = ask(&client, &vcenter).await;
            assert!(errors.iter().all(|e| matches!(e, Some(Error::LoginRefused { .. }))));
        }
        assert_eq!(vcenter.logins(), 1);
        vcenter.write_password("rotated")?;
        assert_eq!(ask(&client, &vcenter).await, [None, None]);
        Ok(())
    })
}

#[test]
fn a_hung_call_times_out() -> Result<()> {
    let vcenter = vcenter()?;
    block_on(async {
        let client = vcenter.client()?;
        ask(&client, &vcenter).await;
        vcenter.trouble("*", Trouble::Hang);
        // The clock then jumps to each time limit.
        tokio::time::pause();
        for error in ask(&client, &vcenter).await {
            assert!(error.is_some_and(|e| e.is_outage() && e.to_string().contains("timed out")));
        }
        client.logout().await;
        Ok(())
    })
}

#[test]
fn bad_files_are_named_before_anything_is_sent() -> Result<()> {
    let vcenter = vcenter()?;
    let error = |flags| Site::client_from(flags).unwrap_err().to_string();
    let both = [vcenter.args(), vec!["--vcenter-insecure".into()]].concat();
    assert!(error(both).contains("not both"));
    std::fs::remove_file(vcenter.file("password"))?;
    assert!(error(vcenter.args()).contains("/password: No such file"));
    std::fs::write(vcenter.file("ca.pem"), "not a certificate")?;
    assert!(error(vcenter.args()).contains("/ca.pem: it holds no PEM certificate"));
    assert_eq!(vcenter.calls("*"), 0);
    Ok(())
}

#[test]
fn a_vcenter_that_does_not_list_its_versions_is_still_used() -> Result<()> {
    let vcenter = vcenter()?;
    for trouble in [Trouble::Unavailable, Trouble::LoseReply, Trouble::Reply("<html/>".into())] {
        vcenter.trouble_once("Versions", trouble);
        assert_eq!(block_on(async { Ok(ask(&vcenter.client()?, &vcenter).await) })?, [None, None]);
    }
    Ok(())
}

#[test]
fn a_session_that_is_full_of_lost_collectors_is_replaced_and_a_new_one_is_not() -> Result<()> {
    const CREATE: &str = "CreateCollectorForTasks";
    let vcenter = vcenter()?;
    block_on(async {
        let client = vcenter.client()?;
        for lost in [(CREATE, Trouble::LoseReply), ("DestroyCollector", Trouble::LoseRequest)] {
            vcenter.trouble(lost.0, lost.1);
            while vcenter.collectors() < 32 {
                let _ = client.capture_progress("id").await;
            }
            vcenter.recover();
            assert_eq!(client.capture_progress("id").await, Ok(None));
            assert_eq!((vcenter.collectors(), vcenter.sessions()), (0, 1));
        }
        vcenter.trouble(CREATE, Trouble::Refuse("InvalidState"));
        for _ in 0..5 {
            assert!(client.capture_progress("id").await.is_err());
        }
        assert_eq!(vcenter.logins(), 4);
        Ok(())
    })
}
