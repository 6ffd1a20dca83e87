//! Content library items, and capturing a VM as one.

use std::sync::atomic::Ordering;

use reqwest::Method;
use serde_json::{Value, json};

use crate::{Client, Error, RestCall, Result, rest::fault};

/// An item of a content library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LibraryItem {
    pub id: String,
    pub name: String,
    pub description: String,
}

/// What to capture as an OVF item, and where.
#[derive(Clone, Debug)]
pub struct Capture {
    /// The source VM's ID, such as `vm-42`.
    pub vm: String,
    /// The library's UUID.
    pub library: String,
    pub name: String,
    pub description: String,
    /// By this, [`Client::capture_progress`] finds the task again.
    pub activation_id: String,
}

impl Client {
    /// Captures a VM, with its extra config, and gives the new item's ID. This can take hours, and
    /// has no time limit. Dropping the future does not stop the capture.
    ///
    /// The inner error is that of a capture which started and failed.
    /// If an earlier capture with the same `token` has succeeded, vCenter gives that one's item.
    pub async fn capture(&self, capture: &Capture, token: Option<&str>) -> Result<Result<String>> {
        let Capture { vm, library, name, description, activation_id } = capture;
        let mut body = json!({
            "create_spec": {"name": name, "description": description, "flags": ["EXTRA_CONFIG"]},
            "source": {"type": "VirtualMachine", "id": vm},
            "target": {"library_id": library},
        });
        if let Some(token) = token {
            body["client_token"] = token.into();
        }
        let call = RestCall {
            name: "Capture",
            method: Method::POST,
            path: &["vcenter", "ovf", "library-item"],
            body: Some(body),
            activation_id: Some(activation_id),
            ..RestCall::default()
        };
        self.0.open_captures.fetch_add(1, Ordering::Relaxed);
        let result = self.rest(call).await.and_then(|result| captured(&result));
        if !result.as_ref().is_err_and(Error::may_have_happened) {
            self.0.open_captures.fetch_sub(1, Ordering::Relaxed);
        }
        result
    }

    /// The library's item of this name, if it has one.
    pub async fn find_item(&self, library: &str, name: &str) -> Result<Option<LibraryItem>> {
        if library.is_empty() || name.is_empty() {
            // To vCenter, an empty field matches everything.
            return Err(Error::Unsendable("the library ID or the item name is empty".into()));
        }
        let call = RestCall {
            name: "FindItem",
            method: Method::POST,
            path: &["content", "library", "item"],
            action: Some("find"),
            body: Some(json!({"spec": {"library_id": library, "name": name}})),
            ..RestCall::default()
        };
        let ids = self.rest_value(call).await?.ok_or_else(|| Error::malformed("no item IDs"))?;
        let ids: Option<Vec<String>> = serde_json::from_value(ids).map_err(Error::malformed)?;
        match ids.unwrap_or_default().as_slice() {
            [] => Ok(None),
            [id] => self.item(id).await.map(Some),
            several => Err(Error::malformed(format!("{} items are named {name}", several.len()))),
        }
    }

    /// An item, by its ID.
    pub async fn item(&self, id: &str) -> Result<LibraryItem> {
        let path = &["content", "library", "item", &format!("id:{id}")];
        let item = self.rest(RestCall { name: "GetItem", path, ..RestCall::default() }).await?;
        Ok(LibraryItem {
            id: text(&item, "id")?,
            name: text(&item, "name")?,
            description: text(&item, "description").unwrap_or_default(),
        })
    }

    /// Replaces an item's description, and changes nothing else.
    pub async fn describe_item(&self, id: &str, description: &str) -> Result<()> {
        let call = RestCall {
            name: "UpdateItem",
            method: Method::PATCH,
            path: &["content", "library", "item", &format!("id:{id}")],
            body: Some(json!({"update_spec": {"description": description}})),
            ..RestCall::default()
        };
        self.rest(call).await.map(drop)
    }
}

/// A capture that starts and then fails is reported in a reply that succeeds.
fn captured(result: &Value) -> Result<Result<String>> {
    if result["succeeded"] == true {
        return text(result, "ovf_library_item_id").map(Ok);
    }
    let failure = &result["error"]["errors"][0];
    let messages = [&failure["message"], &failure["issues"][0]["message"]];
    let message = messages.into_iter().find_map(|m| m["default_message"].as_str());
    Ok(Err(match failure["error"]["@class"].as_str() {
        Some(kind) => fault(kind, &failure["error"]),
        None if result["succeeded"] != false => {
            return Err(Error::malformed("no result of the capture"));
        }
        None => Error::fault("CaptureFailed", message.unwrap_or("no cause given")),
    }))
}

fn text(object: &Value, field: &str) -> Result<String> {
    object[field].as_str().map(Into::into).ok_or_else(|| Error::malformed(format!("no {field}")))
}
