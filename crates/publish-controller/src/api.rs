//! The fields of VM Operator's and the image registry's types that we read or write.

pub(crate) mod fields;
mod group;
mod image;
mod library;
pub(crate) mod origin;
mod reason;
mod request;
mod vm;

use api_types::{Condition, Kind, Meta};
pub use group::{Group, GroupSpec, GroupStatus, MemberImage};
pub use image::{Image, ImageStatus, Item};
use jiff::Timestamp;
pub use library::{Library, LibrarySpec, StorageClass};
pub use reason::{Reason, Stage};
pub use request::{Destination, ItemSpec, Reference, Request, RequestSpec, RequestStatus};
pub use vm::{Vm, VmGroup, VmGroupStatus, VmStatus};

pub const VM_OPERATOR: &str = "vmoperator.vmware.com";
pub const IMAGE_REGISTRY: &str = "imageregistry.vmware.com";
pub const GROUP_KIND: &str = "VirtualMachineGroupPublishRequest";

/// On a group's child, with the group's UID.
pub const MANAGED_BY: &str = "vmoperator.vmware.com/virtualmachinepublishrequest-managed-by";

/// On a library, as a label, it asks for a quota check. On a request, as an annotation, it starts one.
pub const QUOTA_CHECK: &str = "vmware-system-vcfa-storage-quota";
pub const QUOTA_CAPACITY: &str = "vcfa.storage.quota.check.vmware.com/requested-capacity";
pub const QUOTA_STATUS: &str = "vcfa.storage.quota.check.vmware.com/status";
pub const QUOTA_MESSAGE: &str = "vcfa.storage.quota.check.vmware.com/message";

pub const UPSTREAM_FINALIZERS: [&str; 3] = [
    "vmoperator.vmware.com/virtualmachinepublishrequest",
    "virtualmachinepublishrequest.vmoperator.vmware.com",
    "vmoperator.vmware.com/virtualmachinegrouppublishrequest",
];

pub fn has_upstream_finalizer(meta: &Meta) -> bool {
    UPSTREAM_FINALIZERS.iter().any(|name| meta.has_finalizer(name))
}

pub(crate) fn vm_operator_kind(kind: &str) -> Kind {
    let versions = ["v1alpha6", "v1alpha5", "v1alpha4", "v1alpha3", "v1alpha2", "v1alpha1"];
    Kind::new(VM_OPERATOR, kind, &versions)
}

pub(crate) fn registry_kind(kind: &str) -> Kind {
    Kind::new(IMAGE_REGISTRY, kind, &["v1alpha2", "v1alpha1"])
}

/// The keys under which caches index objects. Each is for one namespace, or for all if that is empty.
#[derive(Debug, Clone, Copy)]
pub(crate) enum By<'a> {
    Vm(&'a str),
    Library(&'a str),
    ItemName(&'a str),
    ItemId(&'a str),
    /// An image's name.
    Image(&'a str),
    /// A group's UID.
    Controller(&'a str),
    /// A request's name.
    Child(&'a str),
    /// The name of the group that made a request, whatever that group's UID was.
    Maker(&'a str),
    Torn,
    Unstarted,
    Deleting,
    UpstreamFinalizer,
    Rivalled,
}

impl By<'_> {
    pub fn within(self, namespace: &str) -> String {
        let (field, value) = match self {
            Self::Vm(name) => ("vm", name),
            Self::Library(name) => ("library", name),
            Self::ItemName(name) => ("item", name),
            Self::ItemId(id) => ("id", id),
            Self::Image(name) => ("image", name),
            Self::Controller(uid) => ("controller", uid),
            Self::Child(name) => ("child", name),
            Self::Maker(name) => ("maker", name),
            flag => return format!("{namespace}/{flag:?}"),
        };
        format!("{namespace}/{field}={value}")
    }
}

/// What the statuses of requests and of groups have in common.
pub trait Status: Clone + Default + serde::Serialize {
    fn conditions(&self) -> &[Condition];

    fn condition(&self, stage: Stage) -> Option<&Condition> {
        Condition::find(self.conditions(), stage.name())
    }

    fn says(&self, stage: Stage) -> bool {
        self.condition(stage).is_some_and(Condition::is_true)
    }

    /// The message of the false condition that has this reason.
    fn because(&self, reason: Reason) -> Option<&str> {
        let condition = self.condition(reason.stage())?;
        (!condition.is_true() && condition.reason == reason.name()).then_some(&condition.message)
    }
}

/// How far a request or a group has come, judged on its whole status.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Phase {
    /// No upload is under way.
    Pending,
    /// A request's attempt is unresolved, or a group's children are at work.
    Uploading,
    AwaitingImage,
    Complete,
    /// `Complete` is true, and the rest of the status does not bear that out.
    Torn,
    Failed,
}

impl Phase {
    pub const ALL: [Self; 6] = [
        Self::Pending,
        Self::Uploading,
        Self::AwaitingImage,
        Self::Complete,
        Self::Torn,
        Self::Failed,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Uploading => "uploading",
            Self::AwaitingImage => "awaiting_image",
            Self::Complete => "complete",
            Self::Torn => "torn",
            Self::Failed => "failed",
        }
    }
}

/// Go's zero time means "not set", and must not read as long ago.
fn known(time: Option<Timestamp>) -> Option<Timestamp> {
    time.filter(|time| *time > Timestamp::UNIX_EPOCH)
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
