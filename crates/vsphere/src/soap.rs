//! vCenter's SOAP API: envelopes, faults, login and the property collector.

use reqwest::header::{CONTENT_TYPE, COOKIE, SET_COOKIE};
use secrecy::ExposeSecret;

use crate::{
    Client, Error, Result,
    client::{Reply, send},
    credentials::Credentials,
    session::{Api, Session},
    xml::Element,
};

/// The version of the API to ask for where vCenter does not tell its own.
const VERSION: &str = "8.0.3.0";
const COOKIE_NAME: &str = "vmware_soap_session";

/// A managed object reference: vCenter's name for one of its objects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MoRef {
    /// Such as `VirtualMachine`.
    pub kind: String,
    /// Such as `vm-42`.
    pub id: String,
}

impl MoRef {
    pub fn new(kind: &str, id: &str) -> Self {
        Self { kind: kind.into(), id: id.into() }
    }

    /// The reference that an element holds, if it holds one.
    pub fn of(element: &Element) -> Option<Self> {
        Some(Self::new(element.attribute("type")?, &element.text))
    }

    /// This reference as an argument called `name`.
    pub fn element(&self, name: &str) -> Element {
        Element::leaf(name, &self.id).attr("type", &self.kind)
    }

    /// A call of one of this object's methods. Add its arguments with [`Element::with`].
    pub fn method(&self, name: &str) -> Element {
        Element::new(name).attr("xmlns", "urn:vim25").with(self.element("_this"))
    }
}

/// vCenter's directory of its singletons, such as `searchIndex`.
#[derive(Default)]
pub(crate) struct Services(Element);

impl Services {
    pub fn get(&self, name: &str) -> Result<MoRef> {
        reference(&self.0, name)
    }
}

/// One call, and where it goes.
pub(crate) struct Request {
    pub method: Element,
    pub operation_id: Option<String>,
    /// For the storage policy service, which borrows the session.
    pub pbm: bool,
}

impl From<Element> for Request {
    fn from(method: Element) -> Self {
        Self { method, operation_id: None, pbm: false }
    }
}

impl Client {
    /// Calls a method (see [`MoRef::method`]), and gives its response element.
    pub async fn invoke(&self, method: Element) -> Result<Element> {
        self.soap(&method.into()).await
    }

    pub(crate) async fn soap(&self, request: &Request) -> Result<Element> {
        self.in_session(Api::Soap, &request.method.name, |session| async move {
            self.soap_in(&session, request).await
        })
        .await
    }

    pub(crate) async fn soap_in(&self, session: &Session, request: &Request) -> Result<Element> {
        response(request, &self.post(request, session).await?)
    }

    /// One of vCenter's singletons, by its name in the service content.
    pub async fn service(&self, name: &str) -> Result<MoRef> {
        self.peek(Api::Soap).await?.services.get(name)
    }

    /// Reads properties of one object. Each that is set becomes a child named by its path.
    pub async fn properties(&self, object: &MoRef, paths: &[&str]) -> Result<Element> {
        let wanted = Element::new("propSet")
            .leaf_child("type", &object.kind)
            .with_all(paths.iter().map(|path| Element::leaf("pathSet", path)));
        let spec = Element::new("specSet")
            .with(wanted)
            .with(Element::new("objectSet").with(object.element("obj")));
        let method = self.service("propertyCollector").await?.method("RetrievePropertiesEx");
        let request = &method.with(spec).with(Element::new("options")).into();
        self.in_session(Api::Soap, "RetrievePropertiesEx", |session| async move {
            properties(self.soap_in(&session, request).await?)
        })
        .await
    }

    pub(crate) async fn soap_login(&self, credentials: &Credentials) -> Result<Session> {
        let anonymous = Session { version: self.version().await?, ..Session::default() };
        let request = service_instance().method("RetrieveServiceContent").into();
        let content = self.soap_in(&anonymous, &request).await?;
        let services = Services(content.take("returnval").unwrap_or_default());

        let login = services.get("sessionManager")?.method("Login");
        let request = login
            .leaf_child("userName", credentials.username.expose_secret())
            .leaf_child("password", credentials.password.expose_secret())
            .into();
        let reply = self.post(&request, &anonymous).await?;
        let answer = response(&request, &reply).map_err(|error| match error {
            Error::Fault { kind, .. } if kind == "InvalidLogin" => Error::NotAuthenticated,
            error => error,
        })?;
        let token = reply.headers.get_all(SET_COOKIE).iter().find_map(|cookie| {
            cookie.to_str().ok()?.split(';').next()?.strip_prefix(COOKIE_NAME)?.strip_prefix('=')
        });
        let token = token.ok_or_else(|| Error::malformed("no session cookie"))?.into();
        let key = answer.child("returnval").map_or("", |session| session.text_of("key")).into();
        Ok(Session { token, key, services, ..anonymous })
    }

    /// The newest version that vCenter offers. A proxy in front of it may not pass the list on.
    async fn version(&self) -> Result<String> {
        let list = self.0.http.get(self.url(&["sdk", "vimServiceVersions.xml"]));
        let offered = match send(list.timeout(self.0.timeout / 2)).await {
            Err(error @ Error::Unreachable(_)) => return Err(error),
            reply => reply.ok().and_then(|reply| newest_version(&reply.body)),
        };
        Ok(offered.unwrap_or_else(|| VERSION.into()))
    }

    pub(crate) async fn soap_logout(&self, session: &Session) -> Result<()> {
        let request = session.services.get("sessionManager")?.method("Logout").into();
        self.soap_in(session, &request).await.map(drop)
    }

    async fn post(&self, request: &Request, session: &Session) -> Result<Reply> {
        let token = Some(session.token.expose_secret()).filter(|token| !token.is_empty());
        let borrowed = token.filter(|_| request.pbm).map(|token| token.trim_matches('"'));
        let header = Element::new("soapenv:Header")
            .with_all(borrowed.map(|token| Element::leaf("vcSessionCookie", token)))
            .with_all(request.operation_id.as_ref().map(|id| Element::leaf("operationID", id)));
        let body = Element::new("soapenv:Envelope")
            .attr("xmlns:soapenv", "http://schemas.xmlsoap.org/soap/envelope/")
            .attr("xmlns:xsd", "http://www.w3.org/2001/XMLSchema")
            .attr("xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance")
            .with(header)
            .with(Element::new("soapenv:Body").with(request.method.clone()))
            .to_xml()?;
        let (path, action) = match request.pbm {
            true => ("pbm", "urn:pbm/".into()),
            false => ("sdk", format!("urn:vim25/{}", session.version)),
        };
        let mut post = self.0.http.post(self.url(&[path])).timeout(self.0.timeout);
        if let Some(token) = token {
            post = post.header(COOKIE, format!("{COOKIE_NAME}={token}"));
        }
        let post =
            post.header(CONTENT_TYPE, "text/xml; charset=utf-8").header("SOAPAction", action);
        send(post.body(body)).await
    }
}

pub(crate) fn service_instance() -> MoRef {
    MoRef::new("ServiceInstance", "ServiceInstance")
}

fn newest_version(list: &[u8]) -> Option<String> {
    let list = Element::parse(list).ok()?;
    let version =
        list.all("namespace").find(|it| it.text_of("name") == "urn:vim25")?.text_of("version");
    let is_version = version.chars().all(|c| c == '.' || c.is_ascii_alphanumeric());
    (is_version && !version.is_empty()).then(|| version.into())
}

/// The reference in a child that must be there.
pub(crate) fn reference(parent: &Element, name: &str) -> Result<MoRef> {
    parent.child(name).and_then(MoRef::of).ok_or_else(|| Error::malformed(format!("no {name}")))
}

/// An empty response is an answer, so anything that is not the method's own response is an error.
fn response(request: &Request, reply: &Reply) -> Result<Element> {
    let content = Element::parse(&reply.body)
        .map(|envelope| envelope.take("Body").and_then(|body| body.children.into_iter().next()));
    let expected = format!("{}Response", request.method.name);
    match content {
        Ok(Some(fault)) if fault.name == "Fault" => {
            let detail = fault.child("detail").and_then(|detail| detail.children.first());
            let kind = detail.map_or("ServerFault", |detail| {
                detail.xsi_type().unwrap_or(detail.name.trim_end_matches("Fault"))
            });
            Err(Error::fault(kind, &explained(fault.text_of("faultstring"), detail)))
        }
        _ if !reply.status.is_success() => Err(Error::Http(reply.status.as_u16())),
        Ok(Some(response)) if response.name == expected => Ok(response),
        Ok(_) => Err(Error::malformed(format!("no {expected}"))),
        Err(error) => Err(error),
    }
}

/// The error in a `LocalizedMethodFault`, which is how a fault travels inside a reply.
pub(crate) fn localized_fault(localized: &Element) -> Error {
    let fault = localized.child("fault");
    let kind = fault.and_then(Element::xsi_type).unwrap_or("MethodFault");
    Error::fault(kind, &explained(localized.text_of("localizedMessage"), fault))
}

/// vCenter's message for `NoPermission` does not say which permission. The fault's fields do.
fn explained(message: &str, fault: Option<&Element>) -> String {
    match fault
        .map(|fault| (fault.text_of("privilegeId"), fault.child("object").and_then(MoRef::of)))
    {
        None | Some(("", _)) => message.into(),
        Some((privilege, None)) => format!("{message} The vCenter user needs {privilege}."),
        Some((privilege, Some(MoRef { kind, id }))) => {
            format!("{message} The vCenter user needs {privilege} on the {kind} {id}.")
        }
    }
}

/// Reads a successful reply to a request for properties, from its bytes on.
pub fn parse_properties(body: &[u8]) -> Result<Element> {
    let reply = Reply { status: <_>::default(), headers: <_>::default(), body: body.into() };
    properties(response(&Element::new("RetrievePropertiesEx").into(), &reply)?)
}

fn properties(response: Element) -> Result<Element> {
    let object = response.take("returnval").and_then(|result| result.take("objects"));
    let object = object.ok_or_else(|| Error::malformed("no properties"))?;
    // The collector reports an expired session or a missing right here, in a reply that succeeds.
    if let Some(missing) = object.child("missingSet") {
        return Err(localized_fault(missing.child("fault").unwrap_or(missing)));
    }
    Ok(Element::new("properties").with_all(object.children.into_iter().filter_map(|property| {
        let name = property.child("name")?.text.clone();
        Some(Element { name, ..property.take("val")? })
    })))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(status: u16, body: &str) -> Result<Element> {
        let status = status.try_into().unwrap();
        let reply = Reply { status, headers: Default::default(), body: body.into() };
        response(&Element::new("Ask").into(), &reply)
    }

    fn enveloped(content: &str) -> String {
        format!("<s:Envelope><s:Body>\n{content}\n</s:Body></s:Envelope>")
    }

    #[test]
    fn only_the_methods_own_response_is_an_answer() {
        assert!(answer(200, &enveloped("<AskResponse/>")).is_ok());
        assert_eq!(answer(503, &enveloped("<AskResponse/>")), Err(Error::Http(503)));
        assert_eq!(answer(404, "not here"), Err(Error::Http(404)));
        for body in ["", "<html/>", &enveloped(""), &enveloped("<OtherResponse/>")] {
            assert!(matches!(answer(200, body), Err(Error::Malformed(_))), "{body}");
        }
    }

    #[test]
    fn a_refusal_names_the_privilege_and_its_object() {
        let fault = r#"<s:Fault><faultstring>Denied.</faultstring><detail><NoPermissionFault>
            <object type="Folder">group-v3</object><privilegeId>A.B</privilegeId>
            </NoPermissionFault></detail></s:Fault>"#;
        let error = answer(500, &enveloped(fault)).unwrap_err();
        assert!(error.is_refusal() && !error.is_invalid() && !error.may_have_happened());
        assert!(
            error
                .to_string()
                .ends_with("Denied. The vCenter user needs A.B on the Folder group-v3."),
            "{error}"
        );
    }

    #[test]
    fn an_offered_version_is_taken_only_if_it_is_fit_for_a_header() {
        for (version, expected) in [("9.0.0.0", Some("9.0.0.0")), ("9\nX: y", None), ("", None)] {
            let list = format!(
                "<namespaces><namespace><name>urn:vim25</name><version>{version}</version>\
                 <priorVersions><version>8.0</version></priorVersions></namespace></namespaces>"
            );
            assert_eq!(newest_version(list.as_bytes()).as_deref(), expected);
        }
    }

    #[test]
    fn a_fault_is_typed_by_either_of_its_names_and_kept_to_one_line() {
        for detail in ["<DuplicateNameFault/>", r#"<X xsi:type="vim25:DuplicateName"/>"#] {
            let fault = format!(
                "<s:Fault><faultstring>a\nb</faultstring><detail>{detail}</detail></s:Fault>"
            );
            assert_eq!(answer(500, &enveloped(&fault)), Err(Error::AlreadyExists("a b".into())));
        }
    }
}
