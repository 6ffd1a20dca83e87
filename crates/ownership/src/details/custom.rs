//! The little that the model keeps of custom resources, and the Events about any object.

use api_types::{Resource, Result, text::shorten};
use serde::Deserialize;
use serde_json::Value;

use super::{Details, parse};

/// Others' words are cut to this many bytes.
const QUOTE: usize = 300;

pub(crate) struct Custom {
    /// It has `spec.paused`.
    pub is_paused: bool,
    /// What its status says about its deletion, or else about a failure.
    pub complaint: Option<String>,
    /// A BareMetalHost's provisioning state.
    pub state: String,
    pub has_consumer: bool,
    /// The fields that an operator's rules read, by their JSON Pointers.
    pub fields: Vec<(&'static str, Value)>,
}

impl Details {
    pub(super) fn add_custom(&mut self, resource: &Resource, uid: &str, json: &[u8]) -> Result<()> {
        // Any field of a custom resource can have any type.
        let object: Value = parse(json)?;
        let (spec, status) = (&object["spec"], &object["status"]);
        let conditions = || status["conditions"].as_array().into_iter().flatten();
        let told = |condition: &Value| {
            let message = condition["message"].as_str().filter(|message| !message.is_empty())?;
            Some(format!("{}: {message}", condition["type"].as_str()?))
        };
        let is_about_deleting =
            |it: &&Value| it["type"].as_str().is_some_and(|ty| ty.contains("Delet"));
        let failure = status["errorMessage"].as_str().filter(|it| !it.is_empty()).map(String::from);
        let complaint = (conditions().filter(is_about_deleting).find_map(told))
            .or(failure)
            .or_else(|| conditions().filter(|it| it["status"] == "False").find_map(told));
        let custom = Custom {
            is_paused: spec["paused"] == true,
            complaint: complaint.map(|text| shorten(&text, QUOTE).into()),
            state: status["provisioning"]["state"].as_str().unwrap_or_default().into(),
            has_consumer: spec["consumerRef"].is_object(),
            fields: crate::operators::fields_of(resource, object),
        };
        self.customs.insert(uid.into(), custom);
        Ok(())
    }

    pub(super) fn add_event(&mut self, json: &[u8]) -> Result<()> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Event {
            involved_object: Involved,
            reason: String,
            message: String,
            last_timestamp: Option<jiff::Timestamp>,
            event_time: Option<jiff::Timestamp>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Involved {
            uid: String,
        }
        let Event { involved_object, reason, message, last_timestamp, event_time } = parse(json)?;
        let text = format!("{reason}: {}", shorten(&message, QUOTE));
        let event = (last_timestamp.max(event_time).unwrap_or_default(), text);
        let latest = self.events.entry(involved_object.uid).or_insert_with(|| event.clone());
        *latest = event.max(latest.clone());
        Ok(())
    }
}
