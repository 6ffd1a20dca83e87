//! `VirtualMachinePublishRequest`.

use api_types::{Condition, Meta, Object, OwnerRef};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    By, GROUP_KIND, MANAGED_BY, Phase, Reason, Stage, Status, VM_OPERATOR, has_upstream_finalizer,
    is_default, known,
};

#[derive(Debug, Clone, Deserialize)]
pub struct Request {
    pub metadata: Meta,
    #[serde(default)]
    pub spec: RequestSpec,
    pub status: Option<RequestStatus>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RequestSpec {
    pub source: Reference,
    pub target: Destination,
    pub ttl_seconds_after_finished: Option<i64>,
    /// Versions before v1alpha5 lack it.
    pub backoff_limit: Option<i64>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Reference {
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub api_version: String,
    #[serde(skip_serializing_if = "is_default")]
    pub kind: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Destination {
    #[serde(skip_serializing_if = "is_default")]
    pub item: ItemSpec,
    #[serde(skip_serializing_if = "is_default")]
    pub location: Reference,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ItemSpec {
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RequestStatus {
    pub source_ref: Option<Reference>,
    pub target_ref: Option<Destination>,
    #[schemars(with = "Option<String>")]
    pub start_time: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub last_attempt_time: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub completion_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub attempts: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub image_name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub ready: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
}

static NO_STATUS: RequestStatus = RequestStatus {
    source_ref: None,
    target_ref: None,
    start_time: None,
    last_attempt_time: None,
    completion_time: None,
    attempts: 0,
    image_name: String::new(),
    ready: false,
    conditions: Vec::new(),
};

impl Status for RequestStatus {
    fn conditions(&self) -> &[Condition] {
        &self.conditions
    }
}

impl RequestStatus {
    /// How the message of `Complete` begins while VM Operator keeps us from uploading.
    pub const RIVALLED: &str = "no upload starts while VM Operator publishes too";

    /// How the message of `Uploaded` begins once the latest attempt is known to have failed. The
    /// reason alone does not tell: VM Operator keeps `UploadFailure` through its next attempt.
    pub fn failure_prefix(&self) -> String {
        format!("attempt {} failed: ", self.attempts)
    }

    pub fn completed_at(&self) -> Option<Timestamp> {
        known(self.completion_time)
    }

    /// Since when a condition has been true.
    pub(crate) fn since(&self, stage: Stage) -> Option<Timestamp> {
        known(self.condition(stage).filter(|it| it.is_true())?.last_transition_time)
    }

    /// Whether the status shows an attempt and has lost their count, as when the API server prunes
    /// `attempts`. Activation IDs and `backoffLimit` both depend on that count.
    pub(crate) fn has_lost_count(&self) -> bool {
        self.attempts <= 0 && known(self.last_attempt_time).is_some()
    }

    /// A time by which its image was there.
    pub(crate) fn had_image_at(&self) -> Option<Timestamp> {
        self.completed_at().or(self.since(Stage::Complete)).or(self.since(Stage::ImageAvailable))
    }

    pub fn phase(&self) -> Phase {
        let has_image = !self.image_name.is_empty();
        let has_failed = |message: &str| message.starts_with(&self.failure_prefix());
        let was_tried = self.attempts > 0 || self.because(Reason::Uploading).is_some();
        if self.says(Stage::Complete) {
            let is_whole = self.ready && has_image && self.completed_at().is_some();
            if is_whole { Phase::Complete } else { Phase::Torn }
        } else if self.because(Reason::Fatal).is_some() {
            Phase::Failed
        } else if self.says(Stage::Uploaded) || has_image || self.ready {
            Phase::AwaitingImage
        } else if was_tried && !self.because(Reason::UploadFailure).is_some_and(has_failed) {
            Phase::Uploading
        } else {
            Phase::Pending
        }
    }
}

impl Request {
    pub fn status(&self) -> &RequestStatus {
        self.status.as_ref().unwrap_or(&NO_STATUS)
    }

    pub fn phase(&self) -> Phase {
        self.status().phase()
    }

    /// From the first attempt on, the status says what is published, whatever the spec becomes.
    fn fixed<'a, T>(&self, recorded: &'a Option<T>) -> Option<&'a T> {
        recorded.as_ref().filter(|_| self.status().attempts > 0 || self.phase() != Phase::Pending)
    }

    /// The VM, with the default filled in.
    pub fn source(&self) -> Reference {
        let mut source = self.fixed(&self.status().source_ref).unwrap_or(&self.spec.source).clone();
        if source.name.is_empty() {
            source.name.clone_from(&self.metadata.name);
        }
        source
    }

    /// The library and the item, with the default filled in.
    pub fn destination(&self) -> Destination {
        let mut target = self.fixed(&self.status().target_ref).unwrap_or(&self.spec.target).clone();
        if target.item.name.is_empty() {
            target.item.name = format!("{}-image", self.source().name);
        }
        target
    }

    /// A time before which its item cannot have been made, if the request tells one.
    pub(crate) fn began_at(&self) -> Option<Timestamp> {
        let status = self.status();
        let only_attempt = known(status.last_attempt_time).filter(|_| status.attempts == 1);
        // A restore gives the request a creation time that is later than its end.
        let starts = [
            known(status.start_time),
            self.metadata.creation_timestamp,
            status.since(Stage::SourceValid),
        ];
        let is_before_end = |time: &Timestamp| status.had_image_at().is_none_or(|end| *time <= end);
        only_attempt.or(starts.into_iter().flatten().filter(is_before_end).min())
    }

    /// How many failed attempts end the request, if any number does.
    pub fn backoff_limit(&self) -> Option<i64> {
        Some(self.spec.backoff_limit.unwrap_or(3)).filter(|limit| *limit > 0)
    }

    /// By this, an attempt's task is found again.
    pub fn activation_id(&self, attempt: i64) -> String {
        format!("{}-{attempt}", self.metadata.uid)
    }

    /// The line in a captured item's description that tells it from a stranger's.
    pub fn marker(&self) -> String {
        format!("virtualmachinepublishrequest.vmoperator.vmware.com: {}", self.metadata.uid)
    }

    /// The name of the group that made it. A restore keeps the item's name, `<group>-<vm>`, though
    /// it drops the owner reference and changes the group's UID.
    pub fn made_by(&self) -> Option<&str> {
        self.metadata.labels.get(MANAGED_BY)?;
        self.spec.target.item.name.strip_suffix(&self.spec.source.name)?.strip_suffix('-')
    }

    /// Its references to groups, with their places in the list.
    pub fn groups(&self) -> impl Iterator<Item = (usize, &OwnerRef)> {
        let references = self.metadata.owner_references.iter().enumerate();
        references.filter(|(_, owner)| owner.is(VM_OPERATOR, GROUP_KIND))
    }
}

impl Object for Request {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn slim(&mut self) {
        self.status.iter_mut().for_each(|status| status.conditions.shrink_to_fit());
    }

    fn index(&self) -> Vec<String> {
        let (source, target) = (self.source(), self.destination());
        let mut local: Vec<_> =
            self.groups().map(|(_, group)| By::Controller(&group.uid)).collect();
        match self.phase() {
            Phase::Complete | Phase::Failed => {}
            Phase::Pending => local.extend([
                By::Vm(&source.name),
                By::Library(&target.location.name),
                By::ItemName(&target.item.name),
            ]),
            Phase::Torn => local.extend([By::Torn, By::ItemName(&target.item.name)]),
            _ => local.push(By::ItemName(&target.item.name)),
        }
        local.extend(self.made_by().map(By::Maker));
        let image = &self.status().image_name;
        local.extend((!image.is_empty()).then_some(By::Image(image)));
        let waits = self.status().because(Reason::HasNotBeenUploaded).unwrap_or_default();
        let global = [
            self.metadata.is_deleting().then_some(By::Deleting),
            has_upstream_finalizer(&self.metadata).then_some(By::UpstreamFinalizer),
            waits.starts_with(RequestStatus::RIVALLED).then_some(By::Rivalled),
        ];
        let local = local.into_iter().map(|by| by.within(&self.metadata.namespace));
        local.chain(global.into_iter().flatten().map(|by| by.within(""))).collect()
    }
}
