//! `--accept`: the warnings and unforeseen finalizers that do not count for the exit status.

use std::str::FromStr;

use ownership::{
    graph::Graph,
    impact::{Unforeseen, Warning},
    operators::helm::HOOK,
};
use wildmatch::WildMatch;
use wording::warnings::{Reason, Worded};

use super::helm::Hooks;

const UNFORESEEN: &str = "Unforeseen";

#[derive(Debug, Clone)]
pub struct Accept {
    /// `None` stands for unforeseen finalizers.
    reason: Option<Reason>,
    glob: Option<WildMatch>,
}

impl FromStr for Accept {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, glob) =
            text.split_once('=').map_or((text, None), |(name, glob)| (name, Some(glob.trim())));
        let is_meant = |known: &str| known.eq_ignore_ascii_case(name.trim());
        let reason = Reason::all().iter().copied().find(|it| is_meant(&it.to_string()));
        if reason.is_none() && !is_meant(UNFORESEEN) {
            let known = Vec::from_iter(Reason::all().iter().map(Reason::to_string));
            return Err(format!("the reasons are {} and {UNFORESEEN}", known.join(", ")));
        }
        if glob == Some("") {
            return Err("the glob after = is empty".into());
        }
        Ok(Self { reason, glob: glob.map(WildMatch::new) })
    }
}

/// Whether any of the flags for this reason matches any of these spellings of one thing.
fn matches(flags: &[Accept], reason: Option<Reason>, spellings: &[&str]) -> bool {
    let mut globs = flags.iter().filter(|it| it.reason == reason).map(|it| &it.glob);
    globs.any(|glob| glob.as_ref().is_none_or(|glob| spellings.iter().any(|it| glob.matches(it))))
}

/// A warning is accepted only if all of its objects are, or all of its finalizers.
pub(super) fn warning(
    flags: &[Accept],
    graph: &Graph,
    Worded { reason, warning, .. }: &Worded<'_>,
) -> bool {
    let is_accepted = |spellings: &[&str]| matches(flags, Some(*reason), spellings);
    let mut objects = warning.objects().iter().map(|id| graph.node(*id));
    match warning {
        Warning::ServiceLost { service, .. } => {
            is_accepted(&[service.name(), &service.to_string()])
        }
        Warning::FinalizerOutlivesController(it)
            if it.finalizers.iter().all(|name| is_accepted(&[name])) =>
        {
            true
        }
        _ => objects
            .all(|it| is_accepted(&[it.name(), &it.key().to_string(), &it.resource().to_string()])),
    }
}

/// Helm's hooks are accepted by their annotation, by their event, or by the names of all of them.
pub(super) fn hooks(flags: &[Accept], Hooks { event, objects }: &Hooks) -> bool {
    objects.iter().all(|(_, name)| matches(flags, None, &[HOOK, event, name.name()]))
}

pub(super) fn unforeseen(flags: &[Accept], it: &Unforeseen) -> bool {
    matches(flags, None, &[&it.finalizer])
}
