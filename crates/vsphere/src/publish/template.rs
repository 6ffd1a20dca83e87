//! Reading a VM, and cloning it to a template in a folder.

use std::collections::BTreeMap;

use crate::{
    Client, Error, MoRef, Result,
    soap::{Request, localized_fault, reference},
    xml::Element,
};

const NETWORK_CARDS: [&str; 9] = [
    "VirtualEthernetCard",
    "VirtualE1000",
    "VirtualE1000e",
    "VirtualPCNet32",
    "VirtualSriovEthernetCard",
    "VirtualVmxnet",
    "VirtualVmxnet2",
    "VirtualVmxnet3",
    "VirtualVmxnet3Vrdma",
];

/// A VM or a template.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Vm {
    /// Such as `vm-42`.
    pub id: String,
    pub extra_config: BTreeMap<String, String>,
    pub files: Vec<VmFile>,
    /// Kept whole, since a clone that changes a device must send all of it back.
    devices: Vec<Element>,
}

/// One of a VM's files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VmFile {
    /// Such as `config`, `nvram`, `diskDescriptor`, `diskExtent` or `log`.
    pub kind: String,
    pub bytes: i64,
}

/// The template to make of a VM. It has no network cards, and shares no disk with its source.
#[derive(Clone, Debug, Default)]
pub struct CloneSpec {
    /// The folder's ID, such as `group-v3`.
    pub folder: String,
    pub name: String,
    pub annotation: String,
    /// Changes to the source's extra config. An empty value removes the key.
    pub extra_config: BTreeMap<String, String>,
    /// The ID of the template's storage policy.
    pub storage_policy: Option<String>,
    /// Sets the policy on each disk as well, as an encrypted VM needs.
    pub policy_on_disks: bool,
    /// By this, [`Client::clone_progress`] finds the task again.
    pub activation_id: String,
}

impl Client {
    /// Reads a VM or a template. One that is still being made has no config yet, which is an error.
    pub async fn vm(&self, id: &str) -> Result<Vm> {
        let paths = ["config.extraConfig", "config.hardware.device", "layoutEx.file"];
        let properties = self.properties(&MoRef::new("VirtualMachine", id), &paths).await?;
        let [extra_config, devices, files] =
            paths.map(|path| properties.child(path).map_or(&[][..], |array| &array.children));
        if devices.is_empty() {
            return Err(Error::fault("InvalidState", &format!("{id} has no configuration yet")));
        }
        let entry = |e: &Element| (e.text_of("key").into(), e.text_of("value").into());
        let file = |f: &Element| VmFile {
            kind: f.text_of("type").into(),
            bytes: f.value("size").unwrap_or_default(),
        };
        Ok(Vm {
            id: id.into(),
            extra_config: extra_config.iter().map(entry).collect(),
            files: files.iter().map(file).collect(),
            devices: devices.to_vec(),
        })
    }

    /// Whatever has this name in a folder. It need not be a `VirtualMachine`.
    pub async fn find_child(&self, folder: &str, name: &str) -> Result<Option<MoRef>> {
        let find = (self.service("searchIndex").await?.method("FindChild"))
            .with(MoRef::new("Folder", folder).element("entity"))
            .leaf_child("name", name);
        let found = self.invoke(find).await?;
        found.child("returnval").map(|_| reference(&found, "returnval")).transpose()
    }

    /// Starts a clone, and gives its task's ID, for [`Client::finished_task`].
    pub async fn clone_to_template(&self, vm: &Vm, spec: &CloneSpec) -> Result<String> {
        let folder = MoRef::new("Folder", &spec.folder).element("folder");
        let profile = spec.storage_policy.as_ref().map(|id| {
            Element::new("profile")
                .attr("xsi:type", "VirtualMachineDefinedProfileSpec")
                .leaf_child("profileId", id)
        });
        let changes = vm.devices.iter().filter_map(|device| {
            let change = |operation| {
                Element::new("deviceChange")
                    .leaf_child("operation", operation)
                    .with(Element { name: "device".into(), ..device.clone() })
            };
            // A card need not have an address type, but that shows one of a type that is newer than us.
            if device.xsi_type().is_some_and(|kind| NETWORK_CARDS.contains(&kind))
                || device.child("addressType").is_some()
            {
                Some(change("remove"))
            } else if spec.policy_on_disks && device.xsi_type() == Some("VirtualDisk") {
                Some(change("edit").with(profile.clone()?))
            } else {
                None
            }
        });
        let extra_config = spec.extra_config.iter().map(|(key, value)| {
            Element::new("extraConfig")
                .leaf_child("key", key)
                .with(Element::leaf("value", value).attr("xsi:type", "xsd:string"))
        });
        // vCenter insists on the order of its schema.
        let config = Element::new("config")
            .leaf_child("annotation", &spec.annotation)
            .with_all(changes)
            .with_all(extra_config);
        let location = Element::new("location")
            .with(folder.clone())
            .leaf_child("diskMoveType", "moveAllDiskBackingsAndDisallowSharing")
            .with_all(profile);
        let clone_spec = Element::new("spec")
            .with(location)
            .leaf_child("template", true)
            .with(config)
            .leaf_child("powerOn", false)
            .leaf_child("tpmProvisionPolicy", "copy");
        let method = (MoRef::new("VirtualMachine", &vm.id).method("CloneVM_Task"))
            .with(folder)
            .leaf_child("name", &spec.name)
            .with(clone_spec);
        let operation_id = Some(format!("kinship-{}", spec.activation_id));
        let started = self.soap(&Request { method, operation_id, pbm: false }).await?;
        Ok(reference(&started, "returnval")?.id)
    }

    /// Whether a storage policy encrypts what is stored under it.
    pub async fn policy_encrypts(&self, policy: &str) -> Result<bool> {
        let call = |namespace, this: MoRef, name| {
            Element::new(name).attr("xmlns", namespace).with(this.element("_this"))
        };
        let pbm = |method| Request { method, operation_id: None, pbm: true };
        let instance = MoRef::new("PbmServiceInstance", "ServiceInstance");
        let content =
            self.soap(&pbm(call("urn:pbm", instance, "PbmRetrieveServiceContent"))).await?;
        let manager = reference(content.child("returnval").unwrap_or(&content), "profileManager")?;
        let query = call("urn:internalpbm", manager, "PbmQueryIOFiltersFromProfileId")
            .with(Element::new("profileIds").leaf_child("uniqueId", policy));
        let answer = self.soap(&pbm(query)).await?;
        let filters = answer.child("returnval").unwrap_or(&answer);
        match filters.child("fault") {
            Some(fault) => Err(localized_fault(fault)),
            None => Ok(filters.all("iofilters").any(|f| f.text_of("filterType") == "ENCRYPTION")),
        }
    }
}
