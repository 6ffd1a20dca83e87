//! The flags, and what they make of the controller's role.

use std::time::Duration;

use common::{Meta, Mode, Scope, ScopeArgs, Standing, cli::duration};

use crate::api::has_upstream_finalizer;

/// How long a new request is left untouched, so that a running VM Operator shows itself first.
const HEAD_START: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Publishing")]
pub struct Args {
    /// How long one of VM Operator's statuses must have been torn before it is healed
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    pub grace: Duration,

    /// Take over requests that carry VM Operator's finalizer; its publish controllers must be off
    #[arg(long)]
    pub take_over: bool,

    /// How many uploads may run at once
    #[arg(long, value_name = "N", default_value = "4", value_parser = clap::value_parser!(u16).range(1..))]
    pub max_uploads: u16,

    /// How long an attempt's task may take to appear in vCenter
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    pub task_wait: Duration,

    /// The wait before a second attempt; it doubles with each further one, up to 10m
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    pub retry_delay: Duration,

    /// Let a deleted request go after this long, even if its upload could not be cancelled
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    pub finalizer_timeout: Duration,

    #[command(flatten)]
    pub vcenter: vsphere::Args,

    #[command(flatten)]
    pub scope: ScopeArgs,
}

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
        match self.scope.standing(meta) {
            Standing::Theirs => Role::Bystander,
            Standing::Out => Role::Leaver,
            Standing::In if self.mode == Mode::Uninstall => Role::Leaver,
            Standing::In if !self.standalone || is_upstreams => Role::Companion,
            Standing::In => Role::Publisher,
        }
    }
}
