//! The shapes of the fake's SOAP messages.

use anyhow::{Context, Result};
use vsphere::{MoRef, xml::Element};

use super::server::Fault;

/// A request's header and method.
pub(super) fn open(body: &[u8]) -> Result<(Element, Element)> {
    let envelope = Element::parse(body)?;
    let header = envelope.child("Header").cloned().unwrap_or_default();
    let method = envelope.take("Body").and_then(|body| body.children.into_iter().next());
    Ok((header, method.context("no method")?))
}

pub(super) fn reply(method: &str, values: Vec<Element>) -> Result<String> {
    let values = values.into_iter().map(|value| Element { name: "returnval".into(), ..value });
    seal(Element::new(&format!("{method}Response")).attr("xmlns", "urn:vim25").with_all(values))
}

pub(super) fn fault(kind: &str, message: &str) -> Result<String> {
    let detail = Element::new(&format!("{kind}Fault")).attr("xsi:type", kind);
    let fault = Element::new("env:Fault")
        .leaf_child("faultcode", "ServerFaultCode")
        .leaf_child("faultstring", message)
        .with(Element::new("detail").with(detail));
    seal(fault)
}

fn seal(content: Element) -> Result<String> {
    let envelope = Element::new("env:Envelope")
        .attr("xmlns:env", "http://schemas.xmlsoap.org/soap/envelope/")
        .attr("xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance")
        .with(Element::new("env:Body").with(content));
    Ok(format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}", envelope.to_xml()?))
}

/// A `LocalizedMethodFault`.
pub(super) fn localized(name: &str, Fault(kind, message): &Fault) -> Element {
    Element::new(name)
        .with(Element::new("fault").attr("xsi:type", kind))
        .leaf_child("localizedMessage", message)
}

pub(super) fn not_found(id: &str) -> Fault {
    Fault("ManagedObjectNotFound", format!("The object '{id}' does not exist"))
}

pub(super) fn service_content() -> Element {
    let services = [
        ("propertyCollector", "PropertyCollector"),
        ("sessionManager", "SessionManager"),
        ("taskManager", "TaskManager"),
        ("searchIndex", "SearchIndex"),
        ("authorizationManager", "AuthorizationManager"),
        ("rootFolder", "Folder"),
    ];
    Element::default().with_all(services.map(|(name, kind)| MoRef::new(kind, kind).element(name)))
}

/// Answers `RetrievePropertiesEx` from all of an object's properties, each named by its path.
pub(super) fn properties(
    method: &Element,
    of: impl Fn(&MoRef) -> Option<Vec<Element>>,
) -> Result<Vec<Element>, Fault> {
    let request = method.child("specSet").and_then(|spec| {
        let object = MoRef::of(spec.child("objectSet")?.child("obj")?)?;
        Some((object, spec.child("propSet")?.texts("pathSet")))
    });
    let (object, paths) = request.ok_or(Fault("InvalidArgument", "specSet".into()))?;
    let all = of(&object).ok_or_else(|| not_found(&object.id))?;
    let set = all.into_iter().filter(|value| paths.contains(&value.name)).map(|value| {
        Element::new("propSet")
            .leaf_child("name", &value.name)
            .with(Element { name: "val".into(), ..value })
    });
    let objects = Element::new("objects").with(object.element("obj")).with_all(set);
    Ok(vec![Element::default().with(objects)])
}

/// How the property collector answers without a session: not with a fault, but with a gap.
pub(super) fn unreadable() -> Vec<Element> {
    let fault = localized("fault", &Fault("NotAuthenticated", String::new()));
    let objects = Element::new("objects").with(Element::new("missingSet").with(fault));
    vec![Element::default().with(objects)]
}
