//! As much of XML as SOAP needs: a tree of elements, each with text or with children.

use std::str::FromStr;

use quick_xml::{
    Reader, XmlVersion,
    escape::{escape, resolve_xml_entity},
    events::{BytesStart, Event},
};

use crate::{Error, Result};

/// Trees are dropped and written recursively. vCenter's go about ten deep.
const MAX_DEPTH: usize = 64;

/// An element takes some thirty times the memory of its shortest spelling, so the limit on a
/// reply's bytes is not enough. A config option has about 25,000.
const MAX_ELEMENTS: usize = 200_000;

/// An XML element. Parsing drops the prefixes of element names, and namespace declarations.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Element {
    pub name: String,
    /// A prefixed `type` is always called `xsi:type` here, whatever the sender's prefix.
    pub attributes: Vec<(String, String)>,
    pub text: String,
    pub children: Vec<Element>,
}

impl Element {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// An element that holds text.
    pub fn leaf(name: &str, text: impl ToString) -> Self {
        Self { text: text.to_string(), ..Self::new(name) }
    }

    /// Adds an attribute.
    pub fn attr(mut self, name: &str, value: &str) -> Self {
        self.attributes.push((name.into(), value.into()));
        self
    }

    /// Adds a child.
    pub fn with(self, child: Self) -> Self {
        self.with_all([child])
    }

    /// Adds children.
    pub fn with_all(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    /// Adds a child that holds text.
    pub fn leaf_child(self, name: &str, text: impl ToString) -> Self {
        self.with(Self::leaf(name, text))
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The element's dynamic type, without a prefix.
    pub fn xsi_type(&self) -> Option<&str> {
        self.attribute("xsi:type")?.rsplit(':').next()
    }

    /// The children of this name.
    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// The first child of this name.
    pub fn child(&self, name: &str) -> Option<&Self> {
        self.all(name).next()
    }

    /// Gives up the element for its first child of this name.
    pub fn take(self, name: &str) -> Option<Self> {
        self.children.into_iter().find(|child| child.name == name)
    }

    /// A child's text, which is empty if there is no such child.
    pub fn text_of(&self, name: &str) -> &str {
        self.child(name).map_or("", |child| &child.text)
    }

    /// The text of each child of this name.
    pub fn texts(&self, name: &str) -> Vec<String> {
        self.all(name).map(|child| child.text.clone()).collect()
    }

    /// A child's value, if it is there and is a `T`.
    pub fn value<T: FromStr>(&self, name: &str) -> Option<T> {
        self.child(name)?.text.trim().parse().ok()
    }

    /// Reads a whole document. A truncated one is an error, and no entity is ever defined.
    pub fn parse(document: &[u8]) -> Result<Self> {
        let mut reader = Reader::from_str(str::from_utf8(document).map_err(Error::malformed)?);
        reader.config_mut().expand_empty_elements = true;
        let mut open: Vec<Self> = Vec::new();
        let mut count = 0;
        loop {
            let mut buffer = [0; 4];
            let text = match reader.read_event().map_err(Error::malformed)? {
                Event::Start(_) if open.len() == MAX_DEPTH || count == MAX_ELEMENTS => {
                    return Err(Error::malformed("too many elements, or nested too deeply"));
                }
                Event::Start(start) => {
                    count += 1;
                    open.push(Self::start(&start)?);
                    continue;
                }
                Event::End(_) => {
                    let mut element = open.pop().ok_or_else(|| Error::malformed("a stray tag"))?;
                    if !element.children.is_empty() {
                        element.text = String::new();
                        element.children.shrink_to_fit();
                    }
                    match open.last_mut() {
                        Some(parent) => parent.children.push(element),
                        None => return Ok(element),
                    }
                    continue;
                }
                Event::Text(text) => text.xml10_content(),
                Event::CData(text) => text.xml10_content(),
                Event::GeneralRef(name) => {
                    match name.resolve_char_ref().map_err(Error::malformed)? {
                        Some(c) => (&*c.encode_utf8(&mut buffer)).into(),
                        None => resolve_xml_entity(&name.xml10_content())
                            .ok_or_else(|| Error::malformed("an unknown entity"))?
                            .into(),
                    }
                }
                Event::Eof => return Err(Error::malformed("it is not a whole XML document")),
                _ => continue,
            };
            if let Some(element) = open.last_mut() {
                element.text.push_str(&text);
            }
        }
    }

    fn start(start: &BytesStart<'_>) -> Result<Self> {
        let mut element = Self::new(start.local_name().into_inner());
        for attribute in start.attributes() {
            let attribute = attribute.map_err(Error::malformed)?;
            let name = match attribute.key.into_inner() {
                _ if attribute.key.as_namespace_binding().is_some() => continue,
                name if name.ends_with(":type") => "xsi:type",
                name => name,
            };
            let value = attribute.normalized_value(XmlVersion::Implicit1_0);
            element = element.attr(name, &value.map_err(Error::malformed)?);
        }
        Ok(element)
    }

    /// Writes the element, with all text escaped. XML has no spelling for most control characters.
    pub fn to_xml(&self) -> Result<String> {
        let mut xml = String::new();
        self.write(&mut xml)?;
        Ok(xml)
    }

    fn write(&self, xml: &mut String) -> Result<()> {
        xml.extend(["<", &self.name]);
        for (name, value) in &self.attributes {
            xml.extend([" ", name, "=\"", &self.escaped(value)?, "\""]);
        }
        xml.extend([">", &self.escaped(&self.text)?]);
        self.children.iter().try_for_each(|child| child.write(xml))?;
        xml.extend(["</", &self.name, ">"]);
        Ok(())
    }

    fn escaped(&self, text: &str) -> Result<String> {
        let mut escaped = String::with_capacity(text.len());
        for c in escape(text).chars() {
            match c {
                // Spelled out, or the reader would normalize them.
                '\t' | '\n' | '\r' => escaped.push_str(&format!("&#{};", u32::from(c))),
                ..' ' | '\u{fffe}' | '\u{ffff}' => {
                    let name = &self.name;
                    return Err(Error::Unsendable(format!("{name} holds a control character")));
                }
                c => escaped.push(c),
            }
        }
        Ok(escaped)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    const TEXT: &str = "[a-z<>&\"' \t\r\n;#\\]\u{e9}\u{1f600}]{0,12}";

    fn tree() -> impl Strategy<Value = Element> {
        let leaf = ("[a-z]{1,3}", TEXT, TEXT)
            .prop_map(|(name, text, value)| Element::leaf(&name, text).attr("type", &value));
        leaf.prop_recursive(4, 24, 4, |inner| {
            ("[a-z]{1,3}", vec(inner, 1..4))
                .prop_map(|(name, all)| Element::new(&name).with_all(all))
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_stays_text(tree in tree()) {
            prop_assert_eq!(Element::parse(tree.to_xml()?.as_bytes())?, tree);
        }

        #[test]
        fn a_truncated_document_is_never_an_answer(tree in tree(), cut: prop::sample::Index) {
            let xml = tree.to_xml()?.into_bytes();
            prop_assert!(Element::parse(&xml[..cut.index(xml.len())]).is_err());
        }

        #[test]
        fn damage_gives_a_tree_or_a_printable_error(
            tree in tree(),
            damage in vec((any::<prop::sample::Index>(), 0..130u8), 1..4),
        ) {
            let mut xml = tree.to_xml()?.into_bytes();
            for (at, byte) in damage {
                *at.get_mut(&mut xml) = byte;
            }
            if let Err(error) = Element::parse(&xml) {
                prop_assert!(!error.to_string().contains(char::is_control));
            }
        }
    }

    #[test]
    fn prefixes_are_the_senders_choice() {
        let xml =
            r#"<?xml version="1.0"?><s:a xmlns:s="u" x:type="v:T" type="t"><![CDATA[<]]></s:a>"#;
        let element = Element::parse(xml.as_bytes()).unwrap();
        assert_eq!(element, Element::leaf("a", "<").attr("xsi:type", "v:T").attr("type", "t"));
        assert_eq!(element.xsi_type(), Some("T"));
    }

    #[test]
    fn a_document_cannot_exhaust_memory_or_the_stack() {
        let deep = "<a>".repeat(MAX_DEPTH + 1) + &"</a>".repeat(MAX_DEPTH + 1);
        let wide = format!("<a>{}</a>", "<b/>".repeat(MAX_ELEMENTS));
        for xml in [&deep, &wide, r#"<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>"#] {
            assert!(Element::parse(xml.as_bytes()).is_err());
        }
    }

    #[test]
    fn a_control_character_is_refused() {
        assert!(matches!(Element::leaf("a", "\0").to_xml(), Err(Error::Unsendable(_))));
    }
}
