//! What vCenter sends.

use guestoptions_gc::{Entry, StoredEntry};
use serde_json::Map;
use vsphere::xml::Element;

use crate::Target;

pub const SOAP: Target = Target {
    name: "soap",
    seeds: &[
        br#"<?xml version="1.0"?><s:Envelope xmlns:s="u"><s:Body><RetrievePropertiesExResponse>
            <returnval><objects><obj type="Task">t</obj><propSet><name>info</name>
            <val x:type="v:T">a&amp;&#233;<![CDATA[<]]><!-- c --></val></propSet></objects>
            </returnval></RetrievePropertiesExResponse></s:Body></s:Envelope>"#,
        br#"<Envelope><Body><Fault><faultstring>no</faultstring><detail><NotFoundFault/></detail>
            </Fault><missingSet><fault><localizedMessage/></fault></missingSet></Body></Envelope>"#,
    ],
    check: soap,
};

pub const DESCRIPTOR: Target = Target {
    name: "descriptor",
    seeds: &[
        b"<d><supportedMaxCPUs>8</supportedMaxCPUs><supportedMinMemMB>1024</supportedMinMemMB>\
        <supportsCpuHotAdd>true</supportsCpuHotAdd><supportedFirmware>efi</supportedFirmware>\
        <supportedEthernetCard>VirtualVmxnet3</supportedEthernetCard>\
        <supportedDiskControllerList>ParaVirtualSCSIController</supportedDiskControllerList>\
        <vRAMSizeInKB><min>4</min><max>2048</max><defaultValue>8</defaultValue></vRAMSizeInKB>\
        <supportLevel>supported</supportLevel></d>",
    ],
    check: descriptor,
};

/// A fault goes into a status, so it is one printable line. Any text that we send stays text.
fn soap(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let sent = Element::leaf("a", &text).attr("b", &text);
    if let Ok(xml) = sent.to_xml() {
        assert_eq!(Element::parse(xml.as_bytes()), Ok(sent));
    }
    let properties = vsphere::parse_properties(input);
    if let Err(error) = &properties {
        assert!(!error.to_string().contains(char::is_control), "{error:?}");
    }
    properties.is_ok()
}

/// Safety rule 7: an entry that has been written is found to need no second write.
fn descriptor(input: &[u8]) -> bool {
    let Ok(descriptor) = Element::parse(input) else { return false };
    let entry = Entry::of(&descriptor);
    let fields = entry.fields().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    assert!(StoredEntry::from(Map::from_iter(fields)).matches(&entry));
    true
}
