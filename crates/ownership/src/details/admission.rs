//! Admission webhooks and aggregated APIs: what the API server has to call.

use api_types::{Condition, Meta, Name, Result};
use serde::{Deserialize, de::IgnoredAny};

use super::{Conditions, Details, Specified, parse};
use crate::{admission::Matching, builtin::Builtin};

pub(crate) struct Webhook {
    /// The type, name and UID of its configuration.
    pub configuration: (Builtin, String, String),
    pub name: String,
    /// `None` if it is called at a URL.
    pub service: Option<Name>,
    pub matching: Matching,
    /// Its `matchConditions` are CEL, which is not evaluated.
    pub has_conditions: bool,
    /// It refuses every request that it cannot be asked about.
    pub fails_closed: bool,
}

/// An API that is served from behind a Service.
pub(crate) struct ApiService {
    pub name: String,
    pub uid: String,
    pub service: Name,
    /// Why it is not available, if it is not.
    pub failure: String,
}

impl Webhook {
    /// Whether an error says that this webhook could not be called.
    pub(crate) fn is_quoted(&self, error: &str) -> bool {
        error.contains(&format!("failed calling webhook \"{}\"", self.name))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Client {
    service: Option<ServiceRef>,
}

#[derive(Deserialize)]
struct ServiceRef {
    namespace: String,
    name: String,
}

impl Client {
    fn service(&self) -> Option<Name> {
        self.service.as_ref().map(|service| Name::new(&service.namespace, &service.name))
    }
}

impl Details {
    pub(super) fn add_webhooks(&mut self, builtin: Builtin, json: &[u8]) -> Result<()> {
        #[derive(Deserialize)]
        struct Configuration {
            metadata: Meta,
            #[serde(default)]
            webhooks: Vec<Entry>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Entry {
            name: String,
            failure_policy: String,
            client_config: Client,
            match_conditions: Vec<IgnoredAny>,
            #[serde(flatten)]
            matching: Matching,
        }
        let Configuration { metadata, webhooks } = parse(json)?;
        let has_rules = |entry: &Entry| entry.matching.has_rules();
        self.webhooks.extend(webhooks.into_iter().filter(has_rules).map(|entry| Webhook {
            configuration: (builtin, metadata.name.clone(), metadata.uid.clone()),
            service: entry.client_config.service(),
            has_conditions: !entry.match_conditions.is_empty(),
            fails_closed: entry.failure_policy != "Ignore",
            name: entry.name,
            matching: entry.matching,
        }));
        Ok(())
    }

    pub(super) fn add_api_service(&mut self, json: &[u8]) -> Result<()> {
        let Specified::<Client, Conditions> { metadata: Meta { name, uid, .. }, spec, status } =
            parse(json)?;
        let failure = Condition::find(&status.conditions, "Available").filter(|it| !it.is_true());
        let failure = failure.map(|it| it.message.clone()).unwrap_or_default();
        self.api_services.extend(spec.service().map(|service| ApiService {
            name,
            uid,
            service,
            failure,
        }));
        Ok(())
    }
}
