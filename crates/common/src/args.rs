//! The shared flags.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use api_client::Access;
use api_types::Selector;
use clap::{
    ArgAction, Args, Command, ValueEnum,
    builder::{BoolishValueParser, TypedValueParser},
    value_parser,
};

use crate::output::{Printer, Style};

// Flags of every command.
#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Connection and logs")]
pub struct Global {
    /// The kubeconfig file [default: $KUBECONFIG, else ~/.kube/config, else in-cluster]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,

    /// Time limit for each request; a watch that is silent for three times this long is reopened; 0 for no limit
    #[arg(long, global = true, value_name = "DURATION", default_value = "30s", value_parser = timeout)]
    pub request_timeout: Duration,

    /// How to write logs, on standard error
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,

    /// One of error, warn, info, debug, trace
    #[arg(long, global = true, value_name = "LEVEL", default_value = "info")]
    pub log_level: tracing::Level,

    /// Impersonate this user or service account
    #[arg(long = "as", global = true, value_name = "USER")]
    pub as_user: Option<String>,

    /// Impersonate this group too (repeatable)
    #[arg(long, global = true, value_name = "GROUP", requires = "as_user")]
    pub as_group: Vec<String>,

    /// Print a table's rows alone; the summary goes to standard error
    #[arg(long, global = true, help_heading = "Output", display_order = 100)]
    pub no_headers: bool,

    /// List everything that could not be read, instead of a summary
    #[arg(long, global = true, help_heading = "Output", display_order = 101)]
    pub show_unseen: bool,
}

impl Global {
    pub fn access(&self) -> Access<'_> {
        Access {
            kubeconfig: self.kubeconfig.as_deref(),
            context: self.context.as_deref(),
            as_user: self.as_user.as_deref(),
            as_group: &self.as_group,
        }
    }

    /// `style` is the command's own `-o`.
    pub fn printer(&self, style: Style) -> Printer {
        Printer { style, no_headers: self.no_headers }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DryRun {
    None,
    Client,
    Server,
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Scope")]
pub struct ReleaseArgs {
    /// A name for this installation, which names its Lease and tells it apart from other installations [default: the controller's name]
    #[arg(long, value_name = "NAME", value_parser = release)]
    pub release: Option<String>,
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Output")]
pub struct PlanArgs {
    /// How to print the plan
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    pub output: Style,

    /// How many objects to plan at once
    #[arg(long, value_name = "N", default_value = "16", value_parser = value_parser!(u16).range(1..))]
    pub concurrency: u16,
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Writes")]
pub struct WriteArgs {
    /// Log and count writes without sending them; with =server, have the API server check each write without storing it
    #[arg(long, value_name = "client|server|none", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "none", default_missing_value = "client", hide_possible_values = true, value_parser = dry_run)]
    pub dry_run: DryRun,

    /// How many objects to work on at once
    #[arg(long, value_name = "N", default_value = "16", value_parser = value_parser!(u16).range(1..))]
    pub concurrency: u16,

    /// Writes per second; 0 for no limit
    #[arg(long, value_name = "RATE", default_value = "50", value_parser = rate, allow_negative_numbers = true)]
    pub qps: f64,

    /// Writes that may be sent in a burst before --qps applies
    #[arg(long, value_name = "N", default_value = "100")]
    pub burst: u32,

    /// The most deletes in any ten minutes; further deletes are postponed, and 0 allows none
    #[arg(long, value_name = "N", default_value = "0")]
    pub max_deletes: usize,
}

impl WriteArgs {
    /// Whether nothing may be stored.
    pub fn is_dry_run(&self) -> bool {
        self.dry_run != DryRun::None
    }

    /// Whether it is `--dry-run=server`.
    pub fn is_server_dry_run(&self) -> bool {
        self.dry_run == DryRun::Server
    }
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Serving")]
pub struct RunArgs {
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080", value_parser = address)]
    pub listen: SocketAddr,

    /// Elect a leader among the replicas, and write only while holding the Lease
    #[arg(long)]
    pub leader_elect: bool,

    /// The Lease's namespace [default: the pod's, or the context's]
    #[arg(long, value_name = "NAME", value_parser = dns_label)]
    pub lease_namespace: Option<String>,

    /// How long another replica waits before it takes over from a leader that stopped renewing the Lease
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = lease_duration)]
    pub lease_duration: Duration,
}

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Stopping the controller")]
pub struct UninstallArgs {
    /// First scale this Deployment to zero, and wait for its pods to end
    #[arg(long, value_name = "NAME", value_parser = release)]
    pub stop_deployment: Option<String>,

    /// The namespace of --stop-deployment [default: the pod's, or the context's]
    #[arg(long, value_name = "NAME", value_parser = dns_label)]
    pub lease_namespace: Option<String>,
}

/// Parses `30s`, `10m`, `1h30m`.
pub fn duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
    match humantime::parse_duration(text) {
        Ok(duration) if duration > LONGEST => Err("it must be under 100 years".into()),
        Ok(duration) => Ok(duration),
        Err(_) => Err("write a number and a unit, such as 30s, 10m or 1h30m".into()),
    }
}

pub fn dns_label(text: &str) -> Result<String, String> {
    let plain = !text.contains(|c: char| c.is_ascii_uppercase() || c == '.' || c == '_');
    let valid = plain && !text.is_empty() && Selector::is_value(text);
    let rule = "a name has 1 to 63 lower-case letters, digits and inner dashes";
    valid.then(|| text.into()).ok_or_else(|| rule.into())
}

pub fn rate(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|rate: &f64| rate.is_finite())
        .ok_or_else(|| "it must be a number".into())
}

fn release(text: &str) -> Result<String, String> {
    text.split('.').try_for_each(|part| dns_label(part).map(drop)).map(|()| text.into())
}

/// What `--request-timeout=0` stands for.
pub(super) const NO_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// As in kubectl, a bare number is seconds.
fn timeout(text: &str) -> Result<Duration, String> {
    let is_bare = text.chars().all(|c| c.is_ascii_digit());
    let time = duration(&format!("{text}{}", if is_bare { "s" } else { "" }))?;
    Ok(if time.is_zero() { NO_TIMEOUT } else { time })
}

/// It also takes the words of a switch, as `KINSHIP_DRY_RUN=true`.
pub fn dry_run(text: &str) -> Result<DryRun, String> {
    match text {
        "client" => Ok(DryRun::Client),
        "server" => Ok(DryRun::Server),
        "none" => Ok(DryRun::None),
        _ => BoolishValueParser::new()
            .parse_ref(&Command::new(""), None, text.as_ref())
            .map(|is_on| if is_on { DryRun::Client } else { DryRun::None })
            .map_err(|_| "write client, server or none".into()),
    }
}

fn lease_duration(text: &str) -> Result<Duration, String> {
    let valid = |time: &Duration| (1..=3600).contains(&time.as_secs()) && time.subsec_nanos() == 0;
    Some(duration(text)?)
        .filter(valid)
        .ok_or_else(|| "it must be whole seconds, from 1s to 1h".into())
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let full = match text.split_once(':') {
        Some(("", port)) => format!("0.0.0.0:{port}"),
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        _ => text.into(),
    };
    full.parse().map_err(|_| "write an IP address and a port, such as 127.0.0.1:8080".into())
}
