//! How vSphere's guest descriptor is spelled in an entry of `status.hardwareVersions`.

use serde_json::{Value, json};
use vsphere::xml::Element;

use self::Form::*;

/// A field of an entry.
pub struct Field {
    pub name: &'static str,
    /// The descriptor's field.
    source: &'static str,
    form: Form,
}

#[derive(Clone, Copy)]
enum Form {
    Flag,
    Number,
    /// Megabytes, as a quantity.
    Size,
    /// Megabytes, as a range of one size: the CRD wants a range where vSphere has a number.
    Step,
    /// A range of kilobytes.
    Range,
    Switch,
    CpuMasks,
    Word(Spelling),
    Words(Spelling),
}

/// `None` for a word that the CRD would refuse, since that would block the guest's whole status.
type Spelling = fn(&str) -> Option<&str>;

const fn same(name: &'static str, form: Form) -> Field {
    Field { name, source: name, form }
}

const fn from(name: &'static str, source: &'static str, form: Form) -> Field {
    Field { name, source, form }
}

/// Every field of an entry but `hardwareVersion`.
pub const FIELDS: &[Field] = &[
    same("cpuFeatureMask", CpuMasks),
    same("defaultSecureBoot", Flag),
    same("diskUuidEnabled", Flag),
    same("ich7mRecommended", Flag),
    same("numRecommendedCoresPerSocket", Number),
    same("numRecommendedPhysicalSockets", Number),
    same("numSupportedCoresPerSocket", Number),
    same("numSupportedFloppyDevices", Number),
    same("numSupportedPhysicalSockets", Number),
    from("persistentMemoryColdGrowthGranularity", "persistentMemoryColdGrowthGranularityMB", Step),
    same("persistentMemoryColdGrowthSupported", Flag),
    same("persistentMemoryHotAddSupported", Flag),
    from("persistentMemoryHotGrowthGranularity", "persistentMemoryHotGrowthGranularityMB", Step),
    same("persistentMemoryHotGrowthSupported", Flag),
    same("persistentMemoryHotRemoveSupported", Flag),
    same("persistentMemorySupported", Flag),
    same("recommended3D", Flag),
    same("recommendedCdromController", Word(controller)),
    same("recommendedColorDepth", Number),
    same("recommendedDiskController", Word(controller)),
    from("recommendedDiskSize", "recommendedDiskSizeMB", Size),
    same("recommendedEthernetCard", Word(card)),
    same("recommendedFirmware", Word(firmware)),
    from("recommendedMem", "recommendedMemMB", Size),
    from("recommendedPersistentMemory", "recommendedPersistentMemoryMB", Size),
    same("recommendedSCSIController", Word(controller)),
    same("recommendedTPM20", Flag),
    same("recommendedUSBController", Word(controller)),
    same("smcRecommended", Flag),
    same("smcRequired", Flag),
    same("supportLevel", Word(support_level)),
    from("supportedDiskControllers", "supportedDiskControllerList", Words(controller)),
    from("supportedEthernetCards", "supportedEthernetCard", Words(card)),
    same("supportedFirmware", Words(firmware)),
    same("supportedForCreate", Flag),
    same("supportedMaxCPUs", Number),
    from("supportedMaxMem", "supportedMaxMemMB", Size),
    from("supportedMaxPersistentMemory", "supportedMaxPersistentMemoryMB", Size),
    from("supportedMinMem", "supportedMinMemMB", Size),
    from("supportedMinPersistentMemory", "supportedMinPersistentMemoryMB", Size),
    same("supportedNumDisks", Number),
    same("supportedUSBControllerList", Words(controller)),
    same("supports3D", Flag),
    same("supportsCpuHotAdd", Flag),
    same("supportsCpuHotRemove", Flag),
    same("supportsHotPlugPCI", Flag),
    same("supportsMemoryHotAdd", Flag),
    same("supportsPvscsiControllerForBoot", Flag),
    same("supportsSecureBoot", Flag),
    same("supportsSlaveDisk", Flag),
    same("supportsTPM20", Flag),
    same("supportsVMI", Flag),
    same("supportsWakeOnLan", Flag),
    same("usbRecommended", Flag),
    from("vRAMSize", "vRAMSizeInKB", Range),
    same("vbsSupported", Switch),
    same("vsgxRemoteAttestationSupported", Flag),
    same("vsgxSupported", Switch),
    same("vvtdSupported", Switch),
    same("vwdtSupported", Flag),
    same("wakeOnLanEthernetCard", Words(card)),
];

impl Field {
    /// The field's path in a guest.
    pub fn path(&self) -> String {
        format!("status.hardwareVersions.{}", self.name)
    }

    /// The fields within its value.
    pub fn parts(&self) -> &'static [&'static str] {
        match self.form {
            Flag | Number | Size | Word(_) | Words(_) => &[],
            Step => &["min", "max", "default"],
            Range => &["min", "max", "default", "valueIsReadonly"],
            Switch => &["supported", "default", "valueIsReadonly"],
            CpuMasks => &["level", "vendor", "eax", "ebx", "ecx", "edx"],
        }
    }

    /// The field's value, if the descriptor has one that the CRD can hold.
    pub fn read(&self, descriptor: &Element) -> Option<Value> {
        let megabytes = || quantity(descriptor.value(self.source).filter(|&mb| mb > 0)?, 2);
        let all = descriptor.all(self.source);
        match self.form {
            Flag => descriptor.value::<bool>(self.source).map(Value::from),
            Number => descriptor.value::<i32>(self.source).map(Value::from),
            Size => megabytes(),
            Step => megabytes().map(|size| json!({"min": size, "max": size, "default": size})),
            Range => {
                let range = descriptor.child(self.source)?;
                range.value::<u64>("max").filter(|&max| max > 0)?;
                let size = |name| quantity(range.value(name)?, 1);
                object([
                    ("min", Some(size("min")?)),
                    ("max", Some(size("max")?)),
                    ("default", Some(size("defaultValue")?)),
                    ("valueIsReadonly", flag(range, "valueIsReadonly")),
                ])
            }
            Switch => {
                let switch = descriptor.child(self.source)?;
                object([
                    ("supported", flag(switch, "supported")),
                    ("default", flag(switch, "defaultValue")),
                    ("valueIsReadonly", flag(switch, "valueIsReadonly")),
                ])
            }
            CpuMasks => list(all.filter_map(|mask| {
                let texts = ["vendor", "eax", "ebx", "ecx", "edx"]
                    .map(|name| (name, mask.child(name).map(|child| json!(child.text))));
                object(
                    texts.into_iter().chain([("level", Some(mask.value::<i32>("level")?.into()))]),
                )
            })),
            Word(spell) => spell(descriptor.text_of(self.source)).map(Value::from),
            Words(spell) => list(all.filter_map(|word| spell(&word.text).map(Value::from))),
        }
    }
}

/// A guest's `status.family`.
pub fn family(family: &str) -> &str {
    match family {
        "darwinGuestFamily" => "Darwin",
        "linuxGuest" => "Linux",
        "netwareGuest" => "Netware",
        "otherGuestFamily" => "Other",
        "solarisGuest" => "Solaris",
        "windowsGuest" => "Windows",
        other => other,
    }
}

fn controller(word: &str) -> Option<&str> {
    match word {
        "" => None,
        "VirtualNVMEController" => Some("VirtualNVMeController"),
        other => Some(other),
    }
}

fn card(word: &str) -> Option<&str> {
    const CARDS: &[&str] = &[
        "VirtualE1000",
        "VirtualE1000e",
        "VirtualPCNet32",
        "VirtualSriovEthernetCard",
        "VirtualVmxnet",
        "VirtualVmxnet2",
        "VirtualVmxnet3",
        "VirtualVmxnet3Vrdma",
    ];
    among(CARDS, word)
}

fn firmware(word: &str) -> Option<&str> {
    among(&["BIOS", "EFI"], word)
}

fn support_level(word: &str) -> Option<&str> {
    const LEVELS: &[&str] = &[
        "Deprecated",
        "Experimental",
        "Legacy",
        "Supported",
        "TechPreview",
        "Terminated",
        "Unsupported",
    ];
    among(LEVELS, word)
}

fn among(words: &[&'static str], word: &str) -> Option<&'static str> {
    words.iter().copied().find(|known| known.eq_ignore_ascii_case(word))
}

/// `amount` times 1024 to the `power`, in the form that Kubernetes writes.
fn quantity(mut amount: u64, mut power: usize) -> Option<Value> {
    const SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    if amount == 0 {
        return Some("0".into());
    }
    while amount.is_multiple_of(1024) {
        (amount, power) = (amount / 1024, power + 1);
    }
    Some(format!("{amount}{}", SUFFIXES.get(power)?).into())
}

fn flag(parent: &Element, name: &str) -> Option<Value> {
    parent.value::<bool>(name).map(Value::from)
}

fn object(fields: impl IntoIterator<Item = (&'static str, Option<Value>)>) -> Option<Value> {
    Some(fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
}

fn list(values: impl Iterator<Item = Value>) -> Option<Value> {
    let values: Vec<_> = values.collect();
    (!values.is_empty()).then(|| values.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_spelled_as_the_crd_wants_them() {
        let xml = "<d>
            <supportedMaxMemMB>6291456</supportedMaxMemMB><recommendedMemMB>1536</recommendedMemMB>
            <supportedMinMemMB>0</supportedMinMemMB><supportLevel>techPreview</supportLevel>
            <supportedFirmware>efi</supportedFirmware><supportedFirmware>csm</supportedFirmware>
            <recommendedEthernetCard>VirtualVmxnet9</recommendedEthernetCard>
            <recommendedDiskController/><supportedMaxCPUs>many</supportedMaxCPUs>
            <vRAMSizeInKB><min>0</min><max>131072</max><defaultValue>1200</defaultValue></vRAMSizeInKB>
            <vbsSupported><supported>true</supported><defaultValue>false</defaultValue></vbsSupported>
            <cpuFeatureMask><level>-2147483647</level><edx>xx1x</edx></cpuFeatureMask>
        </d>";
        let descriptor = Element::parse(xml.as_bytes()).unwrap();
        let entry = object(FIELDS.iter().map(|field| (field.name, field.read(&descriptor))));
        let expected = json!({
            "supportedMaxMem": "6Ti",
            "recommendedMem": "1536Mi",
            "supportLevel": "TechPreview",
            "supportedFirmware": ["EFI"],
            "vRAMSize": {"min": "0", "max": "128Mi", "default": "1200Ki"},
            "vbsSupported": {"supported": true, "default": false},
            "cpuFeatureMask": [{"level": -2147483647, "edx": "xx1x"}],
        });
        assert_eq!(entry, Some(expected));
    }
}
