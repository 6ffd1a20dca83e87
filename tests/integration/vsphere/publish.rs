//! The publishing calls, where vcsim cannot follow: tasks, activation IDs and duplicate names.

use std::time::Duration;

use ::vsphere::{Capture, CloneSpec, Error, TaskState};
use anyhow::{Context, Result};
use harness::vcenter::{FakeVcenter, Site, Trouble, block_on};

fn capture(site: &Site, activation_id: &str) -> Capture {
    Capture {
        vm: site.vm.clone(),
        library: site.library.clone(),
        name: "item".into(),
        description: String::new(),
        activation_id: activation_id.into(),
    }
}

#[test]
fn a_capture_whose_reply_is_lost_is_found_by_its_activation_id() -> Result<()> {
    let vcenter = FakeVcenter::start()?;
    vcenter.hold_uploads();
    vcenter.trouble_once("Capture", Trouble::LoseReply);
    block_on(async {
        let client = vcenter.client()?;
        assert!(
            client
                .capture(&capture(&vcenter, "uid-1"), None)
                .await
                .unwrap_err()
                .may_have_happened()
        );
        assert_eq!(client.capture_progress("uid-1").await?.unwrap().task.state, TaskState::Running);
        let second = client.capture(&capture(&vcenter, "uid-2"), None).await;
        assert!(matches!(second, Err(Error::AlreadyExists(_))), "{second:?}");

        vcenter.release_uploads();
        let done = TaskState::Succeeded(Some(vcenter.items()[0].id.clone()));
        assert_eq!(client.capture_progress("uid-1").await?.unwrap().task.state, done);
        assert_eq!((vcenter.captures(), vcenter.collectors()), (1, 0));
        Ok(())
    })
}

#[test]
fn a_capture_has_no_time_limit_and_can_be_cancelled() -> Result<()> {
    let vcenter = FakeVcenter::start()?;
    vcenter.hold_uploads();
    block_on(async {
        let client = vcenter.client()?;
        let request = capture(&vcenter, "uid-1");
        let cancel = async {
            let task = loop {
                match client.capture_progress("uid-1").await? {
                    Some(found) => break found.task,
                    None => tokio::time::sleep(Duration::from_millis(20)).await,
                }
            };
            tokio::time::pause();
            tokio::time::sleep(Duration::from_secs(6 * 3600)).await;
            tokio::time::resume();
            client.cancel_task(&task.id).await
        };
        let (captured, cancelled) = tokio::join!(client.capture(&request, None), cancel);
        cancelled?;
        assert!(captured?.unwrap_err().to_string().contains("was canceled"));
        assert_eq!(vcenter.items(), []);
        Ok(())
    })
}

#[test]
fn a_clone_loses_its_network_cards_and_is_found_among_its_vms_tasks() -> Result<()> {
    let vcenter = FakeVcenter::start()?;
    block_on(async {
        let client = vcenter.client()?;
        let spec = CloneSpec {
            folder: vcenter.folder.clone(),
            name: "template".into(),
            storage_policy: Some(Site::ENCRYPTING_POLICY.into()),
            policy_on_disks: true,
            activation_id: "uid-10".into(),
            ..CloneSpec::default()
        };
        let task = client.clone_to_template(&client.vm(&vcenter.vm).await?, &spec).await?;
        assert_eq!(client.clone_progress(&vcenter.vm, "uid-10").await?.unwrap().task.id, task);
        assert_eq!(client.clone_progress(&vcenter.vm, "uid-1").await?, None);

        let config = vcenter.templates().remove(0).spec.take("config").context("no config")?;
        let changes: Vec<_> = (config.all("deviceChange"))
            .map(|c| (c.text_of("operation"), c.child("device").and_then(|d| d.xsi_type())))
            .collect();
        assert_eq!(changes, [("edit", Some("VirtualDisk")), ("remove", Some("VirtualVmxnet3"))]);
        Ok(())
    })
}

#[test]
fn a_reply_without_a_value_does_not_say_that_there_is_no_item() -> Result<()> {
    let vcenter = FakeVcenter::start()?;
    block_on(async {
        let client = vcenter.client()?;
        for (body, is_answer) in
            [("", false), ("{}", false), (r#"{"value":[]}"#, true), (r#"{"value":null}"#, true)]
        {
            vcenter.trouble_once("FindItem", Trouble::Reply(body.into()));
            let found = client.find_item(&vcenter.library, "item").await;
            assert_eq!(matches!(found, Ok(None)), is_answer, "{body}: {found:?}");
        }
        Ok(())
    })
}

#[test]
fn a_policy_without_an_encryption_filter_does_not_encrypt() -> Result<()> {
    let vcenter = FakeVcenter::start()?;
    assert!(!block_on(async { Ok(vcenter.client()?.policy_encrypts(Site::PLAIN_POLICY).await?) })?);
    Ok(())
}
