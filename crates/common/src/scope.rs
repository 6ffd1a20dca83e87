//! Which objects a release looks after, and how it marks and lets go of them.

use std::fmt::Display;

use api_types::{Meta, Selector};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};

use crate::{Note, Patch, args::dns_label};

/// The scope flags of a controller that does namespaced work.
#[derive(Debug, Clone, Default)]
pub struct ScopeArgs {
    /// Empty means all.
    pub namespaces: Vec<String>,
    pub selector: Option<Selector>,
    /// `--lease-namespace`, where the command has that flag.
    pub lease_namespace: Option<String>,
}

// These traits are not derived, because `-A` has no field: it empties `namespaces`.
impl Args for ScopeArgs {
    fn augment_args(command: Command) -> Command {
        let namespaces = Arg::new("namespaces")
            .short('n')
            .long("namespace")
            .value_name("NAME")
            .action(ArgAction::Append)
            .value_delimiter(',')
            .value_parser(dns_label)
            .help("Work only in this namespace (repeatable) [default: all]");
        let all = Arg::new("all_namespaces")
            .short('A')
            .long("all-namespaces")
            .action(ArgAction::SetTrue)
            .help("Work in every namespace, whatever -n says");
        let selector = Arg::new("selector")
            .short('l')
            .long("selector")
            .value_name("SELECTOR")
            .value_parser(value_parser!(Selector))
            .help("Work only on objects with these labels, such as `tier=web,zone in (a,b)`");
        command.next_help_heading("Scope").args([namespaces, all, selector])
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for ScopeArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut namespaces =
            Vec::from_iter(matches.get_many("namespaces").into_iter().flatten().cloned());
        let selector = matches.get_one("selector").cloned();
        // A variable does not widen what the command line has narrowed.
        if matches.get_flag("all_namespaces")
            && matches.value_source("all_namespaces") >= matches.value_source("namespaces")
        {
            namespaces.clear();
        }
        let lease_namespace = matches.try_get_one("lease_namespace").ok().flatten().cloned();
        Ok(Self { namespaces, selector, lease_namespace })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

/// Whether this release looks after an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InScope {
    /// In scope.
    Yes,
    /// Out of scope. Whatever of ours it carries comes off, and nothing else happens to it.
    No,
    /// Another release of this controller holds it, or may. Leave it alone.
    OtherRelease,
}

/// The objects that one release of a controller looks after.
#[derive(Debug, Clone)]
pub struct Scope {
    /// Sorted and distinct. Empty means all.
    pub namespaces: Vec<String>,
    pub selector: Selector,
    /// `kinship.dev/<controller>`.
    pub finalizer: String,
    /// All releases share the finalizer's name. So each writes its own name into this annotation
    /// beside it, or a release with a selector would take the object for one that has left it.
    mark: String,
    /// Helm releases in different namespaces can have one name. This annotation tells them apart.
    mark_namespace: String,
    /// This annotation lists the releases from which the object was taken over. None of them takes
    /// it back, so releases whose scopes overlap do not rewrite the mark without end.
    earlier: String,
    release: String,
    lease_namespace: Option<String>,
}

impl Scope {
    pub fn new(controller: &str, release: &str, args: ScopeArgs) -> Self {
        let mut namespaces = args.namespaces;
        namespaces.sort();
        namespaces.dedup();
        Self {
            namespaces,
            selector: args.selector.unwrap_or_default(),
            finalizer: format!("kinship.dev/{controller}"),
            mark: format!("kinship.dev/{controller}-release"),
            mark_namespace: format!("kinship.dev/{controller}-release-namespace"),
            earlier: format!("kinship.dev/{controller}-earlier-releases"),
            release: release.into(),
            lease_namespace: args.lease_namespace,
        }
    }

    pub fn has_namespace(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|ours| ours == namespace)
    }

    /// Judges an object of the kind that the selector picks among. A finalizer with no mark is the
    /// work of an older version, and counts as this release's, so that it is not left for ever.
    pub fn standing(&self, meta: &Meta) -> InScope {
        if !self.has_namespace(&meta.namespace) {
            InScope::OtherRelease
        } else if self.selector.matches(&meta.labels) {
            if meta.is_ignored() { InScope::No } else { InScope::Yes }
        } else if self.other_holder(meta).is_some() {
            InScope::OtherRelease
        } else {
            InScope::No
        }
    }

    /// As [`Scope::standing`], but `uninstall` takes nothing over from another release.
    pub fn standing_in_uninstall(&self, meta: &Meta) -> InScope {
        match self.standing(meta) {
            InScope::Yes if self.other_holder(meta).is_some() && !self.held_earlier(meta) => {
                InScope::OtherRelease
            }
            standing => standing,
        }
    }

    /// The warning of `uninstall` about an object in its scope that another release holds.
    pub fn left_to_another(&self, subject: impl Display, meta: &Meta) -> Option<Note> {
        let is_left =
            self.contains(meta) && self.standing_in_uninstall(meta) == InScope::OtherRelease;
        let holder = self.other_holder(meta).filter(|_| is_left)?;
        let message = format!(
            "leaving it to the release {holder:?}; if that is gone, run uninstall with its name as --release"
        );
        Some(Note::warning(subject, "OtherRelease", message))
    }

    pub fn contains(&self, meta: &Meta) -> bool {
        self.standing(meta) == InScope::Yes
    }

    /// Whether the object carries our finalizer.
    pub fn holds(&self, meta: &Meta) -> bool {
        meta.has_finalizer(&self.finalizer)
    }

    /// Puts our finalizer on, with this release's mark. Empty if there is nothing to do.
    pub fn hold(&self, meta: &Meta) -> Patch {
        Patch::new().add_finalizer(meta, &self.finalizer).then(self.claim(meta))
    }

    /// Puts this release's mark beside a finalizer that is there. Empty if there is nothing to do.
    pub fn mark(&self, meta: &Meta) -> Patch {
        if self.holds(meta) { self.claim(meta) } else { Patch::new() }
    }

    /// Takes our finalizer off. Empty if there is nothing to do.
    pub fn let_go(&self, meta: &Meta) -> Patch {
        Patch::new()
            .remove_finalizers(meta, |name| name == self.finalizer)
            .unannotate(meta, &self.mark)
            .unannotate(meta, &self.mark_namespace)
            .unannotate(meta, &self.earlier)
    }

    fn claim(&self, meta: &Meta) -> Patch {
        let other = self.other_holder(meta);
        if meta.annotations.contains(&self.mark) && (other.is_none() || self.held_earlier(meta)) {
            return Patch::new();
        }
        let patch = Patch::new().annotate(meta, &self.mark, &self.release);
        let patch = match &self.lease_namespace {
            Some(namespace) => patch.annotate(meta, &self.mark_namespace, namespace),
            None => patch.unannotate(meta, &self.mark_namespace),
        };
        let Some(other) = other else { return patch };
        let earlier = meta.annotations.get(&self.earlier).into_iter().chain([&*other]);
        patch.annotate(meta, &self.earlier, &Vec::from_iter(earlier).join(","))
    }

    /// The release that has marked the object, as `NAME` or `NAMESPACE/NAME`, unless it is this one.
    fn other_holder(&self, meta: &Meta) -> Option<String> {
        let name = meta.annotations.get(&self.mark)?;
        let namespace = meta.annotations.get(&self.mark_namespace);
        let holder = namespace.map_or_else(|| name.into(), |it| format!("{it}/{name}"));
        (!self.is_named(&holder)).then_some(holder)
    }

    fn held_earlier(&self, meta: &Meta) -> bool {
        let earlier = meta.annotations.get(&self.earlier).unwrap_or_default();
        earlier.split(',').any(|holder| self.is_named(holder))
    }

    /// The namespaces are compared only where both are known, so a command run by hand needs none.
    fn is_named(&self, holder: &str) -> bool {
        let Some((namespace, name)) = holder.split_once('/') else { return holder == self.release };
        name == self.release && self.lease_namespace.as_ref().is_none_or(|ours| ours == namespace)
    }
}

#[cfg(test)]
mod tests {
    use api_types::IGNORE;
    use serde_json::{Value, json};

    use super::*;

    fn release(name: &str) -> Scope {
        let selector = Some(format!("shard={name}").parse().unwrap());
        Scope::new("demo", name, ScopeArgs { selector, ..Default::default() })
    }

    fn everything(name: &str) -> Scope {
        Scope::new("demo", name, ScopeArgs::default())
    }

    fn meta(object: &Value) -> Meta {
        Meta::of(object).unwrap()
    }

    #[test]
    fn two_releases_leave_each_others_objects_alone() {
        let (a, b) = (release("a"), release("b"));
        let mut object = json!({"metadata": {"name": "x", "labels": {"shard": "a"}}});
        a.hold(&meta(&object)).apply(&mut object).unwrap();
        assert!(a.hold(&meta(&object)).is_empty());
        assert_eq!(a.standing(&meta(&object)), InScope::Yes);
        assert_eq!(b.standing(&meta(&object)), InScope::OtherRelease);

        object["metadata"]["labels"]["shard"] = json!("neither");
        assert_eq!(a.standing(&meta(&object)), InScope::No);
        assert_eq!(b.standing(&meta(&object)), InScope::OtherRelease);
        a.let_go(&meta(&object)).apply(&mut object).unwrap();
        assert!(!a.holds(&meta(&object)));
        assert_eq!(object["metadata"]["annotations"], json!({}));
    }

    #[test]
    fn a_release_with_a_selector_leaves_the_objects_of_one_without() {
        let mut object = json!({"metadata": {"name": "x"}});
        everything("east").hold(&meta(&object)).apply(&mut object).unwrap();
        assert_eq!(release("edge").standing(&meta(&object)), InScope::OtherRelease);
        assert_eq!(release("edge").standing_in_uninstall(&meta(&object)), InScope::OtherRelease);
        assert_eq!(release("edge").left_to_another("x", &meta(&object)), None);
        // The release that held it has since been given a selector.
        assert_eq!(release("east").standing(&meta(&object)), InScope::No);
    }

    #[test]
    fn uninstall_leaves_what_another_release_holds_in_its_scope_and_says_so() {
        let (a, b) = (everything("a"), everything("b"));
        let mut object = json!({"metadata": {"name": "x"}});
        a.hold(&meta(&object)).apply(&mut object).unwrap();
        assert_eq!(a.standing_in_uninstall(&meta(&object)), InScope::Yes);
        assert_eq!(b.standing_in_uninstall(&meta(&object)), InScope::OtherRelease);
        assert!(b.left_to_another("x", &meta(&object)).unwrap().message.contains("\"a\""));
    }

    #[test]
    fn an_unmarked_finalizer_is_marked_in_scope_and_cleaned_up_outside() {
        let mut object = json!({"metadata": {"finalizers": ["kinship.dev/demo"]}});
        assert_eq!(release("a").standing(&meta(&object)), InScope::No);
        assert_eq!(everything("b").standing_in_uninstall(&meta(&object)), InScope::Yes);
        everything("b").mark(&meta(&object)).apply(&mut object).unwrap();
        assert_eq!(release("a").standing(&meta(&object)), InScope::OtherRelease);
        assert!(everything("b").mark(&Meta::default()).is_empty());
    }

    #[test]
    fn namesakes_in_different_namespaces_are_different_releases() {
        let at = |home: &str| Scope { lease_namespace: Some(home.into()), ..release("a") };
        let mut object = json!({"metadata": {"name": "x"}});
        at("east").hold(&meta(&object)).apply(&mut object).unwrap();
        let standings =
            [at("edge"), at("east"), release("a")].map(|it| it.standing(&meta(&object)));
        assert_eq!(standings, [InScope::OtherRelease, InScope::No, InScope::No]);

        at("edge").hold(&meta(&object)).apply(&mut object).unwrap();
        assert!(["east", "edge"].iter().all(|home| at(home).hold(&meta(&object)).is_empty()));
    }

    #[test]
    fn releases_that_overlap_come_to_rest() {
        let all = ["a", "b", "c"].map(everything);
        let mut object = json!({"metadata": {"name": "x"}});
        all.iter().for_each(|scope| scope.hold(&meta(&object)).apply(&mut object).unwrap());
        for scope in &all {
            assert!(scope.hold(&meta(&object)).is_empty());
            assert_eq!(scope.standing_in_uninstall(&meta(&object)), InScope::Yes);
        }
        all[0].let_go(&meta(&object)).apply(&mut object).unwrap();
        assert_eq!(object["metadata"]["annotations"], json!({}));
    }

    #[test]
    fn the_annotation_takes_an_object_out() {
        let object =
            json!({"metadata": {"labels": {"shard": "a"}, "annotations": {IGNORE: "true"}}});
        assert_eq!(release("a").standing(&Meta::of(&object).unwrap()), InScope::No);
    }
}
