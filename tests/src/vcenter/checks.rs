//! What the client must be able to do with any vCenter that reports `ubuntu64Guest` for `vmx-21`.

use anyhow::{Context, Result, ensure};
use vsphere::{Error, MoRef, Need, Needs};

use super::{Site, block_on, publish_checks};

/// A check's name, and the check.
pub type Check = (&'static str, fn(&Site) -> Result<()>);

pub const ALL: &[Check] = &[
    ("reads a config option", config_option),
    ("lists the hardware versions", hardware_versions),
    ("checks its privileges", privileges),
    ("types a fault", fault),
    ("logs in again when its session has ended", session),
    ("tells a refused password", refused_password),
    ("verifies the certificate", certificate),
    ("captures a VM, then finds and describes the item", publish_checks::capture),
    ("clones a VM to a template, once", publish_checks::template),
    ("searches tasks", publish_checks::no_task),
    ("tells which storage policy encrypts", publish_checks::policy),
];

fn config_option(site: &Site) -> Result<()> {
    let option =
        block_on(async { Ok(site.client()?.config_option(&site.cluster, "vmx-21").await?) });
    let guests = option?.context("no config option")?.guests;
    let ubuntu = guests.iter().find(|guest| guest.id == "ubuntu64Guest").context("no Ubuntu")?;
    ensure!(ubuntu.family == "linuxGuest", "{ubuntu:?}");
    ensure!(ubuntu.fields.value::<i32>("supportedMaxCPUs").is_some(), "{ubuntu:?}");
    Ok(())
}

fn hardware_versions(site: &Site) -> Result<()> {
    let versions = block_on(async { Ok(site.client()?.hardware_versions(&site.cluster).await?) })?;
    ensure!(versions.iter().any(|version| version == "vmx-21"), "{versions:?}");
    Ok(())
}

fn privileges(site: &Site) -> Result<()> {
    let need = |on| Need { on, privileges: vec!["System.Read", "VApp.Export"] };
    let privileges = vec![need(None), need(Some(MoRef::new("VirtualMachine", &site.vm)))];
    block_on(async {
        Ok(site.client()?.check_access(&Needs { libraries: true, privileges }).await?)
    })
}

fn fault(site: &Site) -> Result<()> {
    let result = block_on(async { Ok(site.client()?.config_option("<absent>", "vmx-21").await) })?;
    ensure!(matches!(result, Err(Error::NotFound(_))), "{result:?}");
    Ok(())
}

fn session(site: &Site) -> Result<()> {
    block_on(async {
        let client = site.client()?;
        let logout = client.service("sessionManager").await?.method("Logout");
        // The property collector and other objects report an ended session in different ways.
        client.invoke(logout.clone()).await?;
        client.config_option(&site.cluster, "vmx-21").await?.context("no config option")?;
        client.invoke(logout).await?;
        client.find_child(&site.folder, "absent").await?;

        let (method, path) = (http::Method::DELETE, &["cis", "session"]);
        client.rest(vsphere::RestCall { method, path, ..Default::default() }).await?;
        client.find_item(&site.library, "absent").await?;

        client.logout().await;
        ensure!(client.find_item(&site.library, "absent").await.is_err(), "logged in again");
        Ok(())
    })
}

fn refused_password(site: &Site) -> Result<()> {
    site.write_password("wrong")?;
    let errors = block_on(async {
        let soap = site.client()?.config_option(&site.cluster, "vmx-21").await.err();
        Ok([soap, site.client()?.find_item(&site.library, "absent").await.err()])
    });
    site.write_password(Site::PASSWORD)?;
    for error in errors? {
        ensure!(matches!(error, Some(Error::LoginRefused { .. })), "{error:?}");
    }
    Ok(())
}

fn certificate(site: &Site) -> Result<()> {
    let ask = |trust: String| {
        let mut flags = site.args();
        flags.pop();
        flags.push(trust);
        block_on(async {
            Ok(Site::client_from(flags)?.config_option(&site.cluster, "vmx-21").await)
        })
    };
    let stranger = Site::new(0)?;
    let result = ask(format!("--vcenter-ca-file={}", stranger.file("ca.pem").display()))?;
    ensure!(
        matches!(&result, Err(Error::Unreachable(why)) if why.contains("--vcenter-ca-file")),
        "{result:?}"
    );
    ask("--vcenter-insecure".into())??;
    Ok(())
}
