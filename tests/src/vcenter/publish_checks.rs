//! The publishing half of [`super::checks`].

use anyhow::{Result, bail, ensure};
use vsphere::{Capture, CloneSpec, LibraryItem, MoRef, TaskState};

use super::{Site, block_on};

pub(super) fn capture(site: &Site) -> Result<()> {
    block_on(async {
        let client = site.client()?;
        let (name, description) = ("an \"item\"", "two\nlines");
        ensure!(client.find_item(&site.library, name).await?.is_none());
        let capture = Capture {
            vm: site.vm.clone(),
            library: site.library.clone(),
            name: name.into(),
            description: description.into(),
            activation_id: "capture-1".into(),
        };
        let id = client.capture(&capture, None).await??;
        let item = LibraryItem { id, name: name.into(), description: description.into() };
        ensure!(client.find_item(&site.library, name).await? == Some(item.clone()));
        client.describe_item(&item.id, "").await?;
        ensure!(client.item(&item.id).await? == LibraryItem { description: String::new(), ..item });
        Ok(())
    })
}

pub(super) fn template(site: &Site) -> Result<()> {
    block_on(async {
        let client = site.client()?;
        let vm = client.vm(&site.vm).await?;
        ensure!(vm.files.iter().any(|file| file.kind == "config"), "{:?}", vm.files);
        let spec = CloneSpec {
            folder: site.folder.clone(),
            name: "a&b".into(),
            annotation: "<note>".into(),
            extra_config: [("vmservice.vmpub.uuid".into(), "ours".into())].into(),
            storage_policy: Some(Site::ENCRYPTING_POLICY.into()),
            policy_on_disks: false,
            activation_id: "clone-1".into(),
        };
        ensure!(client.find_child(&site.folder, &spec.name).await?.is_none());
        let task = client.finished_task(&client.clone_to_template(&vm, &spec).await?).await?;
        let TaskState::Succeeded(Some(id)) = &task.state else { bail!("{task:?}") };
        let found = client.find_child(&site.folder, &spec.name).await?;
        ensure!(found == Some(MoRef::new("VirtualMachine", id)), "{found:?}");
        let extra_config = client.vm(id).await?.extra_config;
        ensure!(extra_config.get("vmservice.vmpub.uuid").is_some_and(|value| value == "ours"));
        client.cancel_task(&task.id).await?;

        let again = client.finished_task(&client.clone_to_template(&vm, &spec).await?).await?;
        ensure!(
            matches!(again.state, TaskState::Failed(vsphere::Error::AlreadyExists(_))),
            "{again:?}"
        );
        Ok(())
    })
}

/// vcsim ignores a filter by activation ID, and its other tasks must not be taken for ours.
pub(super) fn no_task(site: &Site) -> Result<()> {
    block_on(async {
        let client = site.client()?;
        ensure!(client.capture_progress("absent-1").await?.is_none());
        ensure!(client.clone_progress(&site.vm, "absent-1").await?.is_none());
        Ok(())
    })
}

/// vcsim knows the filters of no policy but this one.
pub(super) fn policy(site: &Site) -> Result<()> {
    block_on(async {
        let client = site.client()?;
        ensure!(client.policy_encrypts(Site::ENCRYPTING_POLICY).await?);
        Ok(())
    })
}
