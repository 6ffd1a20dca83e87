//! Objects as they come off the wire, parsed one by one so that a bad one spoils only itself.

use api_types::{Error, LAST_APPLIED, Meta, Partial, Result};
use bytes::Bytes;
use memchr::memmem::Finder;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};

use super::protobuf;

/// One unparsed object. It pins its whole page in memory, so parse it and drop it.
#[derive(Clone)]
pub enum Item {
    Json(Bytes),
    /// The metadata alone.
    Protobuf(Bytes),
}

/// One entry of `managedFields`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Manager {
    pub manager: String,
    /// `Apply` or `Update`.
    pub operation: String,
    /// The version at which it wrote.
    #[serde(rename = "apiVersion")]
    pub api_version: String,
    /// When it last changed one of its fields.
    pub time: Option<jiff::Timestamp>,
    #[serde(rename = "fieldsV1")]
    pub fields: Value,
}

impl Item {
    /// Its bytes on the wire.
    pub(super) fn size(&self) -> usize {
        let (Self::Json(bytes) | Self::Protobuf(bytes)) = self;
        bytes.len()
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        match self {
            Self::Json(bytes) => parse_json(bytes),
            Self::Protobuf(_) => {
                serde_json::from_value(json!({"metadata": self.meta()?})).map_err(unreadable)
            }
        }
    }

    pub fn meta(&self) -> Result<Meta> {
        match self {
            Self::Json(bytes) => Ok(parse_json::<Partial>(bytes)?.metadata),
            Self::Protobuf(bytes) => protobuf::meta(bytes).map_err(unreadable),
        }
    }

    /// Like [`Item::meta`] but cheaper, as it may leave out labels and annotations.
    pub fn outline(&self) -> Result<Meta> {
        let mut meta = Meta::default();
        self.outline_into(&mut meta).map(|()| meta)
    }

    /// [`Item::outline`] for a loop over many items: it reuses the allocations of `meta`.
    pub fn outline_into(&self, meta: &mut Meta) -> Result<()> {
        match self {
            Self::Json(_) => self.meta().map(|parsed| *meta = parsed),
            Self::Protobuf(bytes) => protobuf::outline(bytes, meta).map_err(unreadable),
        }
    }

    /// The `creationTimestamp` in the manifest that `kubectl apply` was last given, which only a
    /// copy of a live object has. The rest of that manifest may be secret, and stays here.
    pub fn applied_creation_time(&self) -> Option<jiff::Timestamp> {
        let manifest = match self {
            Self::Json(bytes) => {
                let object = parse_json::<Value>(bytes).ok()?;
                object["metadata"]["annotations"][LAST_APPLIED].as_str()?.to_owned()
            }
            Self::Protobuf(bytes) => protobuf::annotation(bytes, LAST_APPLIED).ok()??,
        };
        parse_json::<Partial>(manifest.as_bytes()).ok()?.metadata.creation_timestamp
    }

    pub fn managers(&self) -> Result<Vec<Manager>> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Managed,
        }
        #[derive(Deserialize)]
        struct Managed {
            #[serde(default, rename = "managedFields")]
            entries: Vec<Manager>,
        }
        match self {
            Self::Json(bytes) => Ok(parse_json::<Object>(bytes)?.metadata.entries),
            Self::Protobuf(bytes) => protobuf::managers(bytes).map_err(unreadable),
        }
    }
}

/// A label that few objects have.
pub struct RareLabel {
    key: &'static str,
    finder: Finder<'static>,
}

impl RareLabel {
    pub fn new(key: &'static str) -> Self {
        Self { key, finder: Finder::new(key) }
    }

    /// Its value on this item, which is parsed only if the key is somewhere in it.
    pub fn of(&self, item: &Item) -> Option<String> {
        let (Item::Json(bytes) | Item::Protobuf(bytes)) = item;
        self.finder.find(bytes)?;
        item.meta().ok()?.labels.get(self.key).map(String::from)
    }
}

impl From<&Value> for Item {
    fn from(object: &Value) -> Self {
        Self::Json(object.to_string().into())
    }
}

/// One page of a list.
pub struct Page {
    pub items: Vec<Item>,
    pub resource_version: String,
    /// The token for the next page; empty on the last.
    pub next: String,
}

impl Page {
    /// Reads the reply to a list, in JSON or protobuf.
    pub fn parse(body: &Bytes) -> Result<Self> {
        #[derive(Deserialize)]
        struct List<'a> {
            metadata: ListMeta,
            #[serde(default)]
            kind: &'a str,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct ListMeta {
            resource_version: String,
            r#continue: String,
        }
        if body.starts_with(protobuf::MAGIC) {
            return protobuf::page(body).map_err(unreadable);
        }
        let List { metadata, kind, items } = parse_json(body)?;
        // Kubernetes 1.30 leaves `items` out of some empty lists. Any other reply without it is
        // no list, and no proof of absence.
        if items.is_none() && !kind.ends_with("List") {
            return Err(unreadable("it is not a list"));
        }
        let item = |raw: &RawValue| Item::Json(body.slice_ref(raw.get().as_bytes()));
        Ok(Self {
            items: items.into_iter().flatten().map(item).collect(),
            resource_version: metadata.resource_version,
            next: metadata.r#continue,
        })
    }
}

pub(crate) fn parse_json<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(unreadable)
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::new("Unreadable", format!("cannot parse it: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_that_is_no_list_is_not_an_empty_list() {
        let parse = |text: &'static str| Page::parse(&text.into()).map(|page| page.items.len());
        assert_eq!(parse(r#"{"kind": "PodList", "metadata": {}, "items": null}"#), Ok(0));
        assert_eq!(parse(r#"{"kind": "ValidatingAdmissionPolicyList", "metadata": {}}"#), Ok(0));
        assert!(parse(r#"{"kind": "Status", "metadata": {}}"#).is_err());
        assert!(parse("<html>").is_err());
        assert!(parse("").is_err());
    }

    #[test]
    fn one_bad_item_spoils_only_itself() {
        let body = r#"{"metadata":{},"items":[{"metadata":{"name":1}},{"metadata":{"name":"b"}}]}"#;
        let page = Page::parse(&body.into()).unwrap();
        assert!(page.items[0].meta().is_err());
        assert_eq!(page.items[1].meta().unwrap().name, "b");
    }
}
