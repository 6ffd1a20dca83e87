//! Which virtual hardware versions a cluster has, and what it supports at each.

use crate::{Client, Error, MoRef, Result, soap::reference, xml::Element};

/// A `VirtualMachineConfigOption`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConfigOption {
    pub description: String,
    pub guests: Vec<GuestDescriptor>,
    /// The index in `guests` of the default one.
    pub default_guest: i32,
    pub monitor_types: Vec<String>,
    pub ovf_environment_transports: Vec<String>,
    pub ovf_install_transports: Vec<String>,
}

/// A `GuestOsDescriptor`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GuestDescriptor {
    /// Such as `ubuntu64Guest`.
    pub id: String,
    /// Such as `linuxGuest`.
    pub family: String,
    pub full_name: String,
    /// All of the descriptor's sixty-odd fields, by their vSphere names.
    pub fields: Element,
}

impl From<Element> for GuestDescriptor {
    fn from(fields: Element) -> Self {
        let [id, family, full_name] =
            ["id", "family", "fullName"].map(|f| fields.text_of(f).into());
        Self { id, family, full_name, fields }
    }
}

impl Client {
    /// The hardware versions that a cluster knows, whether or not it can create VMs of them.
    pub async fn hardware_versions(&self, cluster: &str) -> Result<Vec<String>> {
        let query = self.environment_browser(cluster).await?.method("QueryConfigOptionDescriptor");
        let descriptors = self.invoke(query).await?;
        Ok(descriptors
            .all("returnval")
            .map(|it| it.text_of("key").to_owned())
            .filter(|key| !key.is_empty())
            .collect())
    }

    async fn environment_browser(&self, cluster: &str) -> Result<MoRef> {
        if cluster.is_empty() {
            return Err(Error::Unsendable("the cluster's ID is empty".into()));
        }
        let cluster = MoRef::new("ClusterComputeResource", cluster);
        reference(&self.properties(&cluster, &["environmentBrowser"]).await?, "environmentBrowser")
    }

    /// Asks a cluster (`domain-c8`) about a hardware version (`vmx-21`).
    ///
    /// `None` is vCenter's answer that the version has no options there. An error, even
    /// [`Error::NotFound`] for the cluster, says nothing about the version.
    pub async fn config_option(
        &self,
        cluster: &str,
        version: &str,
    ) -> Result<Option<ConfigOption>> {
        if version.is_empty() {
            // vCenter would answer for its default version.
            return Err(Error::Unsendable("the hardware version is empty".into()));
        }
        let query = (self.environment_browser(cluster).await?)
            .method("QueryConfigOptionEx")
            .with(Element::new("spec").leaf_child("key", version));
        Ok(self.invoke(query).await?.take("returnval").map(|option| ConfigOption {
            description: option.text_of("description").into(),
            default_guest: option.value("guestOSDefaultIndex").unwrap_or_default(),
            monitor_types: option.texts("supportedMonitorType"),
            ovf_environment_transports: option.texts("supportedOvfEnvironmentTransport"),
            ovf_install_transports: option.texts("supportedOvfInstallTransport"),
            guests: (option.children.into_iter())
                .filter(|child| child.name == "guestOSDescriptor")
                .map(GuestDescriptor::from)
                .collect(),
        }))
    }
}
