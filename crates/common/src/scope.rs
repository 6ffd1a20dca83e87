//! Which objects a release looks after, and how it marks and lets go of them.

use clap::{ArgMatches, Args, Command, FromArgMatches};

use crate::{Meta, Patch, Selector};

/// The scope flags of a controller that does namespaced work.
#[derive(Debug, Clone, Default)]
pub struct ScopeArgs {
    /// Empty means all.
    pub namespaces: Vec<String>,
    pub selector: Option<Selector>,
}

#[derive(Args)]
#[command(next_help_heading = "Scope")]
struct ScopeFlags {
    /// Work only in this namespace (repeatable) [default: all]
    #[arg(short, long = "namespace", value_name = "NAME", value_delimiter = ',', value_parser = crate::cli::dns_label)]
    namespaces: Vec<String>,

    /// Work in every namespace, whatever -n says
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// Work only on objects with these labels, such as `tier=web,zone in (a,b)`
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
}

impl Args for ScopeArgs {
    fn augment_args(command: Command) -> Command {
        ScopeFlags::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        ScopeFlags::augment_args_for_update(command)
    }
}

impl FromArgMatches for ScopeArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let ScopeFlags { mut namespaces, all_namespaces, selector } =
            ScopeFlags::from_arg_matches(matches)?;
        // A variable does not widen what the command line has narrowed.
        if all_namespaces
            && matches.value_source("all_namespaces") >= matches.value_source("namespaces")
        {
            namespaces.clear();
        }
        Ok(Self { namespaces, selector })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

/// Where an object stands with this release.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// In scope.
    In,
    /// Out of scope. Whatever of ours it carries comes off, and nothing else happens to it.
    Out,
    /// Out of scope, and held by another release of this controller. Leave it alone.
    Theirs,
}

/// The objects that one release of a controller looks after.
#[derive(Debug, Clone)]
pub struct Scope {
    /// Sorted and distinct. Empty means all.
    pub namespaces: Vec<String>,
    pub selector: Selector,
    /// `kinship.dev/<controller>`.
    pub finalizer: String,
    /// All releases share the finalizer's name. So a release with a selector writes its own name
    /// into this annotation beside it, or its neighbour would take the object for a leaver.
    mark: String,
    release: String,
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
            release: release.into(),
        }
    }

    pub fn has_namespace(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|ours| ours == namespace)
    }

    /// Judges an object of the kind that the selector picks among.
    pub fn standing(&self, meta: &Meta) -> Standing {
        if !self.has_namespace(&meta.namespace) {
            Standing::Theirs
        } else if self.selector.matches(&meta.labels) {
            if meta.is_ignored() { Standing::Out } else { Standing::In }
        } else if meta.annotations.get(&self.mark).is_some_and(|holder| holder != self.release) {
            Standing::Theirs
        } else {
            Standing::Out
        }
    }

    pub fn contains(&self, meta: &Meta) -> bool {
        self.standing(meta) == Standing::In
    }

    /// Whether the object carries our finalizer.
    pub fn holds(&self, meta: &Meta) -> bool {
        meta.has_finalizer(&self.finalizer)
    }

    /// Puts our finalizer on. Empty if there is nothing to do.
    pub fn hold(&self, meta: &Meta) -> Patch {
        let patch = Patch::new().add_finalizer(meta, &self.finalizer);
        if self.selector.is_empty() {
            patch.unannotate(meta, &self.mark)
        } else {
            patch.annotate(meta, &self.mark, &self.release)
        }
    }

    /// Takes our finalizer off. Empty if there is nothing to do.
    pub fn let_go(&self, meta: &Meta) -> Patch {
        Patch::new()
            .remove_finalizers(meta, |name| name == self.finalizer)
            .unannotate(meta, &self.mark)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::IGNORE;

    fn release(name: &str) -> Scope {
        let selector = Some(format!("shard={name}").parse().unwrap());
        Scope::new("demo", name, ScopeArgs { selector, ..Default::default() })
    }

    #[test]
    fn two_releases_leave_each_others_objects_alone() {
        let (a, b) = (release("a"), release("b"));
        let meta = |object: &serde_json::Value| Meta::of(object).unwrap();
        let mut object = json!({"metadata": {"name": "x", "labels": {"shard": "a"}}});
        a.hold(&meta(&object)).apply(&mut object).unwrap();
        assert!(a.hold(&meta(&object)).is_empty());
        assert_eq!(a.standing(&meta(&object)), Standing::In);
        assert_eq!(b.standing(&meta(&object)), Standing::Theirs);

        object["metadata"]["labels"]["shard"] = json!("neither");
        assert_eq!(a.standing(&meta(&object)), Standing::Out);
        assert_eq!(b.standing(&meta(&object)), Standing::Theirs);
        a.let_go(&meta(&object)).apply(&mut object).unwrap();
        assert!(!a.holds(&meta(&object)));
        assert_eq!(object["metadata"]["annotations"], json!({}));
    }

    #[test]
    fn the_annotation_takes_an_object_out() {
        let object =
            json!({"metadata": {"labels": {"shard": "a"}, "annotations": {IGNORE: "true"}}});
        assert_eq!(release("a").standing(&Meta::of(&object).unwrap()), Standing::Out);
    }
}
