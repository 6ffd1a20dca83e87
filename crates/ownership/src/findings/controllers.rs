//! Finalizers that no controller would take off.

use std::sync::Arc;

use api_types::{Query, Resource};

use super::{Consequence, Fault, Finding};
use crate::{
    ClusterState,
    controllers::{ControllerState as State, Controllers},
    remedy::Remedy,
    snapshot::Seen,
};

/// A finalizer on the objects of one type in one namespace.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Held<'a> {
    pub resource: &'a Arc<Resource>,
    pub namespace: &'a str,
    pub finalizer: &'a str,
}

/// The controller of Kinship that sets this finalizer, if one does.
pub fn controller_name(finalizer: &str) -> Option<&str> {
    finalizer.strip_prefix("kinship.dev/")
}

/// For each finalizer, whether its controller runs, or `None` if that cannot be told.
/// Also gives the reads that could change those answers.
pub fn have_controllers<'a>(
    cluster: &ClusterState,
    finalizers: impl IntoIterator<Item = &'a Held<'a>>,
) -> (Vec<Option<bool>>, Vec<Query>) {
    let mut controllers = Controllers::new(cluster);
    let has_controller = |held: &Held<'_>| {
        match controllers.lookup(held.resource, held.namespace, held.finalizer).state {
            // There is nothing to install for the last two.
            State::Installed(_) | State::Outside | State::None => Some(true),
            State::Down(..) | State::ScaledToZero(_) | State::Doubtful | State::Gone => Some(false),
            State::Unread => None,
        }
    };
    let answers = finalizers.into_iter().map(has_controller).collect();
    (answers, controllers.into_queries())
}

pub fn no_controller(object: &Seen, finalizer: &str) -> Finding {
    let fault = Fault::NoController(finalizer.into());
    Finding::on_object(object, fault, Consequence::DeleteHangs, Remedy::InstallOrUninstall)
}
