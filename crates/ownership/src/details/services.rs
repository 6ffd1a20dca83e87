//! Services, and whether anything answers behind them.

use api_types::{Meta, Name, Pairs, Result};
use serde::Deserialize;

use super::{Details, Specified, parse};
use crate::builtin::Builtin;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Service {
    r#type: String,
    selector: Pairs,
}

impl Service {
    pub(crate) fn selects(&self, labels: &Pairs) -> bool {
        !self.selector.is_absent()
            && self.selector.iter().all(|(key, value)| labels.get(key) == Some(value))
    }
}

impl Details {
    pub(super) fn add_service(&mut self, json: &[u8]) -> Result<()> {
        let Specified::<Service> { metadata, spec, .. } = parse(json)?;
        self.services.insert(metadata.key(), spec);
        Ok(())
    }

    pub(super) fn add_endpoints(&mut self, json: &[u8]) -> Result<()> {
        #[derive(Deserialize)]
        struct Slice {
            metadata: Meta,
            endpoints: Option<Vec<Endpoint>>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Endpoint {
            conditions: Readiness,
        }
        #[derive(Default, Deserialize)]
        struct Readiness {
            ready: Option<bool>,
        }
        let Slice { metadata, endpoints } = parse(json)?;
        let service = metadata.labels.get("kubernetes.io/service-name").unwrap_or_default();
        *self.endpoints.entry(Name::new(&metadata.namespace, service)).or_default() |=
            endpoints.iter().flatten().any(|endpoint| endpoint.conditions.ready != Some(false));
        Ok(())
    }

    pub(crate) fn service_fault(&self, service: &Name) -> Option<ServiceFault> {
        let namespace = service.namespace();
        let Some(found) = self.services.get(service) else {
            return self
                .covers(Builtin::Service, namespace, Some(service.name()))
                .then_some(ServiceFault::Gone);
        };
        let is_empty = found.r#type != "ExternalName"
            && self.covers(Builtin::EndpointSlice, namespace, None)
            && self.endpoints.get(service) != Some(&true);
        is_empty.then_some(ServiceFault::NoReadyEndpoint)
    }
}

/// How the server of a webhook or an API is known not to answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ServiceFault {
    Gone,
    NoReadyEndpoint,
    /// An error of the API server says that it could not be called.
    Unreachable,
    /// The same delete has taken the Service, or all that runs behind it.
    Deleted,
}
