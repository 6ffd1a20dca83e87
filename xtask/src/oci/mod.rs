//! OCI artifacts: images and charts as blobs and manifests, named by their digests.

mod registry;

use harness::assets::sha256;
use harness::{Object, Value, json};

pub use self::registry::Registry;

pub const INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

/// Content with its type and digest.
#[derive(Clone)]
pub struct Blob {
    pub media_type: &'static str,
    pub digest: String,
    pub content: Vec<u8>,
}

impl Blob {
    pub fn new(media_type: &'static str, content: impl Into<Vec<u8>>) -> Self {
        let content = content.into();
        Self { media_type, digest: digest(&content), content }
    }

    /// A manifest of one configuration and one layer.
    pub fn manifest(config: &Self, layer: &Self, annotations: &Value) -> Self {
        let parts = json!({"config": config.descriptor(), "layers": [layer.descriptor()]});
        Self::document(MANIFEST, parts.with(json!({"annotations": annotations})))
    }

    /// A manifest or an index with these fields.
    pub fn document(media_type: &'static str, fields: Value) -> Self {
        let document = fields.with(json!({"schemaVersion": 2, "mediaType": media_type}));
        Self::new(media_type, document.to_string())
    }

    /// How a manifest refers to it.
    pub fn descriptor(&self) -> Value {
        json!({"mediaType": self.media_type, "digest": self.digest, "size": self.content.len()})
    }

    /// Where an OCI layout keeps it.
    pub fn path(&self) -> String {
        format!("blobs/{}", self.digest.replace(':', "/"))
    }
}

/// An image or a chart.
pub struct Artifact {
    /// The manifest or index that a tag names.
    pub top: Blob,
    /// All that `top` refers to, each after what it refers to itself.
    pub parts: Vec<Blob>,
}

/// `sha256:` and the hash of `content`.
pub fn digest(content: &[u8]) -> String {
    format!("sha256:{}", sha256(content))
}
