//! The fake's clusters, and the guests that they report for each hardware version.

use std::collections::BTreeMap;

use vsphere::{MoRef, xml::Element};

use super::{FakeVcenter, Site};

/// Descriptors by cluster, then by hardware version.
pub(super) struct Options(BTreeMap<String, BTreeMap<String, Vec<Element>>>);

impl FakeVcenter {
    /// Has the site's cluster report these guest IDs for a hardware version.
    pub fn report(&self, version: &str, guests: &[impl AsRef<str>]) {
        let descriptors = guests.iter().map(|id| descriptor(id.as_ref())).collect();
        self.report_in(&self.cluster, version, descriptors);
    }

    /// Has a cluster, which is added if it is new, report these descriptors.
    pub fn report_in(&self, cluster: &str, version: &str, descriptors: Vec<Element>) {
        self.change(|state| {
            state.options.0.entry(cluster.into()).or_default().insert(version.into(), descriptors)
        });
    }

    /// Leaves a hardware version with no config option, as all are at the start. A cluster has the
    /// hardware versions that have one.
    pub fn withdraw(&self, version: &str) {
        self.change(|state| state.options.0.values_mut().for_each(|c| drop(c.remove(version))));
    }

    /// As [`Self::withdraw`], in one cluster.
    pub fn withdraw_in(&self, cluster: &str, version: &str) {
        self.change(|state| state.options.0.get_mut(cluster).map(|it| it.remove(version)));
    }
}

impl Options {
    pub fn new(site: &Site) -> Self {
        Self([(site.cluster.clone(), BTreeMap::new())].into())
    }

    pub fn properties(&self, object: &MoRef) -> Option<Vec<Element>> {
        let browser = MoRef::new("EnvironmentBrowser", &format!("env-{}", object.id));
        (object.kind == "ClusterComputeResource" && self.0.contains_key(&object.id))
            .then(|| vec![browser.element("environmentBrowser")])
    }

    pub fn descriptors(&self, method: &Element) -> Vec<Element> {
        let versions = self.0.get(method.text_of("_this").trim_start_matches("env-"));
        versions
            .into_iter()
            .flat_map(BTreeMap::keys)
            .map(|key| Element::default().leaf_child("key", key))
            .collect()
    }

    pub fn query(&self, method: &Element) -> Vec<Element> {
        let cluster = method.text_of("_this").trim_start_matches("env-");
        let version = method.child("spec").map_or("", |spec| spec.text_of("key"));
        let option = self.0.get(cluster).and_then(|c| c.get(version)).map(|descriptors| {
            Element::default()
                .leaf_child("version", version)
                .leaf_child("description", format!("Virtual hardware {version}"))
                .with_all(descriptors.clone())
                .leaf_child("guestOSDefaultIndex", 0)
                .leaf_child("supportedMonitorType", "release")
                .leaf_child("supportedOvfEnvironmentTransport", "iso")
                .leaf_child("supportedOvfInstallTransport", "com.vmware.guestInfo")
        });
        option.into_iter().collect()
    }
}

/// A `GuestOsDescriptor` with every field set.
pub fn descriptor(id: &str) -> Element {
    let fields = |text: &'static str| {
        text.split_whitespace().filter_map(|field| field.split_once('=')).flat_map(
            |(name, values)| values.split(',').map(move |value| Element::leaf(name, value)),
        )
    };
    let option = |name| Element::new(name).with_all(fields("supported=true defaultValue=false"));
    Element::new("guestOSDescriptor")
        .leaf_child("id", id)
        .leaf_child("family", if id.starts_with("win") { "windowsGuest" } else { "linuxGuest" })
        .leaf_child("fullName", format!("The {id} system"))
        .with_all(fields(FIELDS))
        .with(Element::new("cpuFeatureMask").with_all(fields("level=1 vendor=amd ecx=xxxx:xxx1")))
        .with(
            Element::new("vRAMSizeInKB").with_all(fields("min=1200 max=262144 defaultValue=4096")),
        )
        .with_all(["vvtdSupported", "vbsSupported", "vsgxSupported"].map(option))
}

const FIELDS: &str = "
    supportedMaxCPUs=768 numSupportedPhysicalSockets=128 numSupportedCoresPerSocket=64
    supportedMinMemMB=32 supportedMaxMemMB=25149440 recommendedMemMB=2048 recommendedColorDepth=24
    supportedDiskControllerList=VirtualLsiLogicController,ParaVirtualSCSIController,VirtualNVMEController
    recommendedSCSIController=ParaVirtualSCSIController recommendedDiskController=VirtualNVMEController
    supportedNumDisks=16 recommendedDiskSizeMB=16384 recommendedCdromController=VirtualAHCIController
    supportedEthernetCard=VirtualVmxnet3,VirtualE1000e recommendedEthernetCard=VirtualVmxnet3
    supportsSlaveDisk=true smcRequired=false supportsWakeOnLan=true supportsVMI=false
    supportsMemoryHotAdd=true supportsCpuHotAdd=true supportsCpuHotRemove=false
    supportedFirmware=bios,efi recommendedFirmware=efi
    supportedUSBControllerList=VirtualUSBController,VirtualUSBXHCIController
    recommendedUSBController=VirtualUSBXHCIController supports3D=true recommended3D=false
    smcRecommended=false ich7mRecommended=false usbRecommended=false supportLevel=techPreview
    supportedForCreate=true numSupportedFloppyDevices=2 wakeOnLanEthernetCard=VirtualVmxnet3
    supportsPvscsiControllerForBoot=true diskUuidEnabled=false supportsHotPlugPCI=true
    supportsSecureBoot=true defaultSecureBoot=false persistentMemorySupported=true
    supportedMinPersistentMemoryMB=4 supportedMaxPersistentMemoryMB=6291456
    recommendedPersistentMemoryMB=8192 persistentMemoryHotAddSupported=false
    persistentMemoryHotRemoveSupported=false persistentMemoryColdGrowthSupported=true
    persistentMemoryColdGrowthGranularityMB=4 persistentMemoryHotGrowthSupported=false
    persistentMemoryHotGrowthGranularityMB=128 numRecommendedPhysicalSockets=1
    numRecommendedCoresPerSocket=2 vsgxRemoteAttestationSupported=true supportsTPM20=true
    recommendedTPM20=false vwdtSupported=true
";
