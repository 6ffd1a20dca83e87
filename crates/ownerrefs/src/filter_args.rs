//! The flags that say which types, objects and references are in scope.

use clap::Args;
use common::ScopeArgs;
use reader::filter::{Filter, Glob, Scope};

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Scope")]
pub struct FilterArgs {
    #[command(flatten)]
    pub scope: ScopeArgs,

    /// Work only on these resources: globs on resource.group (repeatable) [default: all but Events]
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub include: Vec<Glob>,

    /// Leave these resources out: globs on resource.group (repeatable)
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub exclude: Vec<Glob>,

    /// Work only on references to owners in these API groups; `core` is the core group (repeatable)
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub owner_group: Vec<Glob>,
}

impl From<FilterArgs> for Filter {
    fn from(FilterArgs { scope, include, exclude, owner_group }: FilterArgs) -> Self {
        let ScopeArgs { mut namespaces, selector, .. } = scope;
        namespaces.sort();
        namespaces.dedup();
        let scope = Scope { namespaces, selector: selector.unwrap_or_default() };
        Self { scope, include, exclude, owner_groups: owner_group }
    }
}
