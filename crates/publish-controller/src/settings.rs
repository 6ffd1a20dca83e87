//! What the flags make of the controller's role.

use std::time::Duration;

use api_types::Meta;
use common::{InScope, Mode, Scope};

use crate::{Args, api::has_upstream_finalizer};

/// How long a new request is left untouched, so that a running VM Operator shows itself first.
const HEAD_START: Duration = Duration::from_secs(1);

/// What plans need of the flags.
#[derive(Debug, Clone)]
pub struct Settings {
    pub scope: Scope,
    pub mode: Mode,
    pub standalone: bool,
    pub take_over: bool,
    pub grace: Duration,
    pub head_start: Duration,
    pub task_wait: Duration,
    pub retry_delay: Duration,
    pub finalizer_timeout: Duration,
}

/// What this release is to one request or group.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Another release looks after it.
    Bystander,
    /// It is out of scope, or we are being uninstalled.
    Leaver,
    /// VM Operator publishes it; we only heal.
    Companion,
    Publisher,
}

impl Settings {
    pub fn new(args: &Args, scope: Scope, mode: Mode) -> Self {
        Self {
            scope,
            mode,
            standalone: args.vcenter.vcenter_url.is_some(),
            take_over: args.take_over,
            grace: args.grace,
            // `plan` looks once, and should show what follows the head start.
            head_start: if mode == Mode::Run { HEAD_START } else { Duration::ZERO },
            task_wait: args.task_wait,
            retry_delay: args.retry_delay,
            finalizer_timeout: args.finalizer_timeout,
        }
    }

    /// `rivalled` says that VM Operator has been seen publishing. Taking over would then be a fight.
    pub fn role(&self, meta: &Meta, rivalled: bool) -> Role {
        let is_upstreams = has_upstream_finalizer(meta) && (rivalled || !self.take_over);
        let standing = match self.mode {
            Mode::Uninstall => self.scope.standing_in_uninstall(meta),
            Mode::Run | Mode::Plan => self.scope.standing(meta),
        };
        match standing {
            InScope::OtherRelease => Role::Bystander,
            InScope::No => Role::Leaver,
            InScope::Yes if self.mode == Mode::Uninstall => Role::Leaver,
            InScope::Yes if !self.standalone || is_upstreams => Role::Companion,
            InScope::Yes => Role::Publisher,
        }
    }
}
