//! Which of an object's references the migrator rewrites, and when it collects the object. The
//! migrator's plan carries these decisions out, and [`crate::remedy`] bases its advice on them.
//!
//! The garbage collector skips an object that has a reference which it cannot resolve. A rewrite
//! ends that, so it is held back if the collector would then destroy what could still be saved.

use std::sync::Arc;

use api_types::Resource;

use crate::{
    catalog::Verdict,
    finalizers::in_foreground_deletion,
    side_effects,
    snapshot::{FieldManager, Link, Owner, Seen},
};

/// The default is a plain `fix`.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Whether a reference is pointed at the object that now has its owner's name.
    pub relink: bool,
    /// Whether a reference that resolves is left at its old version.
    pub only_broken: bool,
    pub is_in_scope: &'a dyn Fn(&Link) -> bool,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self { relink: false, only_broken: false, is_in_scope: &|_| true }
    }
}

/// What to do with one reference.
#[derive(Debug, Clone, Copy)]
pub enum Repair<'a> {
    /// It needs nothing, or is out of scope.
    Keep,
    Rewrite(Rewrite<'a>),
    /// It resolves, and a rewrite would make this manager's next apply conflict.
    Applied(&'a FieldManager),
    /// It resolves, and the operator with this field manager might not find the object afterwards.
    OldOperator(&'a str),
    /// Another controller keeps putting the old version back.
    Contested,
    /// This object has the owner's name, but is being deleted or is named by another reference.
    CannotRelink(&'a Seen),
    /// No rewrite is safe. The link's [`Owner`] says why.
    Impossible,
}

#[derive(Debug, Clone, Copy)]
pub enum Rewrite<'a> {
    /// To the type of the owner, which has the reference's name and UID.
    ToOwner(&'a Seen),
    /// To the current version of an owner that is gone, while `keeper` keeps the object alive. Left
    /// as it is, the reference would make the collector skip the object even after `keeper` goes.
    ToLostOwner { resource: &'a Arc<Resource>, keeper: &'a Seen },
    /// To the UID of the object that now has the owner's name.
    ToNamesake(&'a Seen),
}

/// Why the references that do not resolve are not rewritten yet (safety rule 11).
#[derive(Debug, Clone, Copy)]
pub enum Hold<'a> {
    /// The collector would drop this other reference, or delete the object despite it.
    Endangers(&'a Link),
    /// The collector would delete this Namespace or CRD, with all that belongs to it.
    Empties,
}

pub struct Repairs<'a> {
    /// One for each reference, before [`Repairs::hold`] is applied.
    pub each: Vec<Repair<'a>>,
    pub hold: Option<Hold<'a>>,
    /// Whether the rewrites would make the collector act on an object that it has skipped so far.
    pub wakes_collector: bool,
}

impl<'a> Repairs<'a> {
    pub fn of(child: &'a Seen, links: &'a [Link], options: Options<'_>) -> Self {
        // An owner that keeps the child alive, by a reference that resolves or is about to.
        let keeper = links.iter().find_map(|link| {
            let will_work = works(link) || (options.is_in_scope)(link) && link.back_off.is_none();
            link.owner_to_name(child).filter(|owner| will_work && !owner.meta.is_deleting())
        });
        let repair = |link: &'a Link| match &link.owner {
            _ if !(options.is_in_scope)(link) => Repair::Keep,
            Owner::Namesake(namesake) if options.relink => match link.relinkable(links) {
                Some(_) => Repair::Rewrite(Rewrite::ToNamesake(namesake)),
                None => Repair::CannotRelink(namesake),
            },
            _ if works(link) && (link.verdict != Verdict::Behind || options.only_broken) => {
                Repair::Keep
            }
            _ => of_outdated(child, link, keeper.map(|it| &**it)),
        };
        let each: Vec<_> = links.iter().map(repair).collect();
        let is_rewritten = |index: usize| matches!(each[index], Repair::Rewrite(_));
        let wakes_collector =
            !child.meta.is_deleting() && side_effects::makes_resolvable(links, is_rewritten);
        let hold = wakes_collector.then(|| {
            let endangered = side_effects::of_rewrite(links, is_rewritten).map(Hold::Endangers);
            let empties = || side_effects::empties(child, links, is_rewritten);
            endangered.or_else(|| empties().then_some(Hold::Empties))
        });
        Self { each, hold: hold.flatten(), wakes_collector }
    }

    /// Whether the reference at this place is rewritten, at once or when the hold has ended.
    pub fn rewrites(&self, index: usize) -> bool {
        matches!(self.each[index], Repair::Rewrite(_))
    }

    /// What holds back the rewrite of `link`, which is the reference at this place.
    pub fn hold_of(&self, index: usize, link: &Link) -> Option<Hold<'a>> {
        self.hold.filter(|_| self.rewrites(index) && !link.verdict.resolves())
    }
}

/// For a reference that is broken, or names an old version.
fn of_outdated<'a>(child: &Seen, link: &'a Link, keeper: Option<&'a Seen>) -> Repair<'a> {
    if let Some(writer) = link.writer.as_ref().filter(|writer| works(link) && writer.applies) {
        return Repair::Applied(writer);
    }
    if let Some(operator) = link.old_operator.as_ref().filter(|_| works(link)) {
        return Repair::OldOperator(operator);
    }
    if link.back_off.is_some() {
        return Repair::Contested;
    }
    if let Some(owner) = link.owner_to_name(child) {
        return Repair::Rewrite(Rewrite::ToOwner(owner));
    }
    match (&link.owner, keeper) {
        (Owner::Unknown(_), _) => Repair::Impossible,
        (Owner::Unasked, _) => Repair::Keep,
        // The collector can see for itself that this owner is gone.
        _ if works(link) => Repair::Keep,
        (Owner::Gone(resource), Some(keeper)) => {
            Repair::Rewrite(Rewrite::ToLostOwner { resource, keeper })
        }
        _ => Repair::Impossible,
    }
}

/// Whether the collector can resolve the reference, and looks in the owner's group.
pub fn works(link: &Link) -> bool {
    link.verdict.resolves() && !link.has_wrong_group()
}

/// Whether there are owners, and each is gone or in foreground deletion, so that `--collect` deletes
/// the object. `--collect=all` also accepts a lost owner whose version is no longer served.
pub fn owners_have_let_go(links: &[Link], accepts_unserved: bool) -> bool {
    let has_let_go = |link: &Link| match &link.owner {
        Owner::There(owner) => works(link) && in_foreground_deletion(&owner.meta),
        Owner::Gone(_) => {
            link.verdict.resolves() || accepts_unserved && link.verdict == Verdict::Unserved
        }
        // A namesake, an owner under another type, a type that is gone, or no answer.
        _ => false,
    };
    !links.is_empty() && links.iter().all(has_let_go)
}
