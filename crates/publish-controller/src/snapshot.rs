//! Everything that a plan may know about one key.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use api_types::{Name, Resource, Target};
use jiff::Timestamp;
use vsphere::{Progress, Task, TaskState};

use crate::{
    api::{Group, Image, Library, Request, Vm, VmGroup},
    history::End,
    settings::Role,
    vcenter::Slot,
};

#[derive(Debug)]
pub enum Snapshot {
    Nothing,
    /// A cache lacks its first list, or our own latest attempt. Catching up queues the key again.
    Outdated,
    Request(Box<RequestView>),
    Group(Box<GroupView>),
}

/// What is known alike of a request and of a group.
#[derive(Debug, Clone)]
pub struct Subject {
    pub target: Target,
    pub role: Role,
    /// For how long this process has seen it in its present phase and attempt.
    pub age: Duration,
    /// The request or group that showed VM Operator to be publishing as well.
    pub rival: Option<Name>,
}

#[derive(Debug)]
pub struct RequestView {
    pub subject: Subject,
    pub request: Arc<Request>,
    pub vm: Option<Arc<Vm>>,
    pub library: Option<Arc<Library>>,
    pub namesakes: Vec<Namesake>,
    /// The image of the request's own item.
    pub image: Option<Arc<Image>>,
    pub vcenter: Answer,
}

/// An image that has the name of a request's item, and leads to its library.
#[derive(Debug, Clone, Default)]
pub struct Namesake {
    pub name: String,
    /// When its item was made, by vCenter's clock.
    pub made: Option<Timestamp>,
    /// When the image was created, by the cluster's clock. A restore makes this later.
    pub created: Option<Timestamp>,
    /// Another request, whose status names it.
    pub named_by: Option<String>,
}

/// What vCenter was asked, and said.
#[derive(Debug)]
pub enum Answer {
    /// It was not needed, or no upload slot is free.
    Unasked,
    /// Nothing is known, for this cause.
    Failed(String),
    Trail(Trail),
    Preflight(Preflight),
}

/// What a request's attempts have left behind.
#[derive(Debug, Clone, Default)]
pub struct Trail {
    /// This process's own call for the latest attempt.
    pub call: Option<Call>,
    /// By attempt. Earlier ones are looked for only once the latest has ended or is overdue.
    pub tasks: BTreeMap<i64, Progress>,
    /// It is read after the tasks, and not at all while the latest attempt's is running.
    pub occupant: Occupant,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Call {
    InFlight,
    /// With the item's ID.
    Made(String),
    /// It is over, for this cause.
    Ended(End, String),
    /// It has failed with this cause, which does not tell whether its work had begun.
    Erred(String),
    /// It may have made something, or be at it still.
    Lost,
}

/// What has the item's name in the library.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Occupant {
    #[default]
    Nobody,
    Stranger,
    /// It has our marker, and this ID. It may still be being filled.
    Ours(String),
    /// A template that is still being made shows no marker.
    Unmarked,
}

/// What must be known just before an attempt.
#[derive(Debug)]
pub struct Preflight {
    pub slot: Arc<Slot>,
    pub occupant: Occupant,
    /// The VM as vCenter has it, for a clone only.
    pub original: Option<Arc<vsphere::Vm>>,
    pub policy: Policy,
}

/// The storage policy of an inventory library.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Policy {
    /// The library names no storage class, so the template gets the VM's policy.
    Inherited,
    /// The storage class is missing or names no policy.
    Missing,
    /// `fits` is false if the VM's disks are encrypted and the policy does not encrypt.
    Named { id: String, fits: bool },
}

impl Trail {
    /// The task that is making the item, or has made it.
    pub fn maker(&self) -> Option<&Progress> {
        self.tasks.values().rfind(|it| !matches!(it.task.state, TaskState::Failed(_)))
    }

    /// The state of that task.
    pub fn state(&self) -> Option<&TaskState> {
        self.maker().map(|it| &it.task.state)
    }

    /// Why an attempt's task has failed, if it has.
    pub fn failure(&self, attempt: i64) -> Option<&vsphere::Error> {
        match &self.tasks.get(&attempt)?.task.state {
            TaskState::Failed(error) => Some(error),
            _ => None,
        }
    }

    /// The ID of the item that is known to be finished.
    pub fn product(&self) -> Option<&str> {
        match (&self.call, self.state(), &self.occupant) {
            (Some(Call::Made(id)), ..)
            | (_, Some(TaskState::Succeeded(Some(id))), _)
            | (_, Some(TaskState::Succeeded(None)), Occupant::Ours(id)) => Some(id),
            _ => None,
        }
    }

    /// The ID of the request's item, finished or not.
    pub fn item(&self) -> Option<&str> {
        match &self.occupant {
            Occupant::Ours(id) => self.product().or(Some(id)),
            _ => self.product(),
        }
    }

    pub fn running(&self) -> Option<&Task> {
        self.maker()
            .map(|it| &it.task)
            .filter(|task| matches!(task.state, TaskState::Queued | TaskState::Running))
    }
}

#[derive(Debug)]
pub struct GroupView {
    pub subject: Subject,
    pub group: Arc<Group>,
    pub requests: Arc<Resource>,
    pub children: Vec<Child>,
    /// Names in the group's status that belong to requests which are not its children.
    pub taken_names: Vec<String>,
    /// Children that had begun and are absent, though this process saw no delete. The subject's age
    /// counts from the last change to this list.
    pub vanished: Vec<String>,
    /// Versions that children's references name, and that the cluster no longer serves.
    pub dead_versions: Vec<String>,
    /// Those of the namespace, until the members are fixed.
    pub vm_groups: Vec<Arc<VmGroup>>,
    pub libraries: Vec<Arc<Library>>,
}

#[derive(Debug)]
pub struct Child {
    pub request: Arc<Request>,
    /// As in [`RequestView`], where the child is torn.
    pub namesakes: Vec<Namesake>,
}
