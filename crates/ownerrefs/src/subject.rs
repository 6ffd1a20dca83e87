//! Finds the objects that a command line names, as kubectl does.

use std::{collections::BTreeSet, sync::Arc};

use api_types::{Category, Error, Name, Propagation, Query, Result};
use clap::Args;
use common::{cli::dns_label, output};
use ownership::{
    builtin::Builtin,
    catalog::{Catalog, Type},
    graph::Node,
    snapshot::Seen,
};
use reader::{
    Source, Survey,
    dump::Keep,
    filter::{Filter, Glob, suggest_type},
    lookup,
};

use crate::{
    Program,
    source::{SourceArgs, noun, say_reach},
};

/// Beyond this many namespaces, one list of the whole cluster takes the place of a list in each.
pub const FEW_NAMESPACES: usize = 4;

#[derive(Debug, Args)]
pub struct PlaceArgs {
    /// The namespace of the named objects [default: the context's]
    #[arg(short, long, value_name = "NAME", value_parser = dns_label)]
    namespace: Option<String>,

    /// Look only at these resources: globs on resource.group (repeatable) [default: all]
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    include: Vec<Glob>,

    /// Leave these resources out: globs on resource.group (repeatable)
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    exclude: Vec<Glob>,

    #[command(flatten)]
    pub source: SourceArgs,
}

/// A cluster or a dump, and the namespace in which names are looked up.
pub struct Place {
    pub source: Source,
    pub catalog: Arc<Catalog>,
    pub namespace: String,
    /// By `--include` and `--exclude`.
    pub types: Filter,
}

impl Place {
    pub async fn connect(program: Program<'_>, args: PlaceArgs) -> Result<Self> {
        let source = args.source.open(program, Keep::Details).await?;
        let catalog = source.catalog().await?;
        let namespace = args.namespace.unwrap_or_else(|| source.default_namespace().into());
        let (include, exclude) = (args.include, args.exclude);
        let types = Filter { include, exclude, ..Filter::default() };
        types.require_types(&catalog, &[])?;
        Ok(Self { source, catalog, namespace, types })
    }

    /// The types that a word names: one, or all of a category such as `all`.
    pub async fn types(&self, word: &str) -> Result<Vec<&Type>> {
        let types = match self.catalog.named(word) {
            Some(ty) => vec![ty],
            None => self.source.category(&self.catalog, word).await?,
        };
        if types.is_empty() {
            let has = if self.source.dump().is_some() { "has" } else { "serves" };
            let meant = suggest_type(&self.catalog, word);
            let message = format!("{} {has} no resource type {word:?}{meant}", noun(&self.source));
            return Err(Error::new("NoSuchType", message));
        }
        Ok(types)
    }

    /// The reads for `KIND/NAME ...` or `KIND[,KIND] NAME ...`.
    pub async fn queries(&self, words: &[String]) -> Result<Vec<Query>> {
        let mut queries = Vec::new();
        for (kind, name) in kinds_and_names(words)? {
            let one = |ty: &Type| Query::one(ty.current(), &self.namespace, name).metadata();
            queries.extend(self.types(kind).await?.into_iter().map(one));
        }
        Ok(queries)
    }

    /// The objects that those words name. Each must be there.
    pub async fn objects(&self, words: &[String]) -> Result<Vec<Seen>> {
        let mut objects = Vec::new();
        for query in self.queries(words).await? {
            match lookup::read(&self.source, &query).await? {
                Some(found) => objects.push(Arc::unwrap_or_clone(found)),
                None => return Err(self.not_found(&query).await),
            }
        }
        Ok(objects)
    }

    /// Blames the namespace, if that is not there either.
    pub async fn not_found(&self, Query { resource, namespace, name, .. }: &Query) -> Error {
        let name = Name::new(namespace, name.as_deref().unwrap_or_default());
        let message = format!("there is no {resource} {name}");
        match resource.namespaced {
            true if let Err(error) = self.source.require_namespace(namespace).await => {
                error.context(message)
            }
            _ => Error::new(Category::NotFound, message),
        }
    }

    /// Scans the objects' namespaces and the cluster-scoped types, or with `is_far` the whole cluster.
    pub async fn survey(&self, objects: &[Seen], is_far: bool) -> Survey {
        self.scan(self.types.clone(), homes(objects), is_far).await
    }

    pub async fn scan(&self, types: Filter, namespaces: Vec<String>, is_far: bool) -> Survey {
        let is_whole = is_far || namespaces.len() > FEW_NAMESPACES;
        let (source, catalog) = (&self.source, self.catalog.clone());
        Survey::of_types(source, catalog, types, namespaces, is_whole, crate::progress_bar()).await
    }

    /// What could not be read, but for the types that the user has left out.
    pub fn gaps(&self, mut unseen: Vec<Error>) -> Vec<Error> {
        unseen.retain(|gap| !self.types.accepts(&self.catalog, gap));
        unseen
    }

    /// Says what the answer leaves out.
    pub fn say_reach(&self) {
        say_reach(&self.source);
        if self.types.is_narrowed() {
            output::say(
                "This answer claims nothing about the resources that are left out, or what they own.",
            );
        }
    }
}

/// The namespaces that these objects are in, or are.
pub fn homes(objects: &[Seen]) -> Vec<String> {
    let home = |object: &Seen| match Builtin::Namespace.is(&object.resource) {
        true => object.meta.name.clone(),
        false => object.meta.namespace.clone(),
    };
    let homes: BTreeSet<_> = objects.iter().map(home).filter(|it| !it.is_empty()).collect();
    homes.into_iter().collect()
}

/// Whether the delete is sure to reach beyond its objects' namespaces, so that one scan will do.
pub fn reaches_far(objects: &[Seen], policy: Propagation) -> bool {
    policy == Propagation::Foreground || objects.iter().any(|object| !object.resource.namespaced)
}

/// A Namespace counts as being in itself.
pub fn home(node: Node<'_>) -> &str {
    if Builtin::Namespace.is(node.resource()) { node.name() } else { node.namespace() }
}

pub fn kinds_and_names(words: &[String]) -> Result<Vec<(&str, &str)>> {
    let wrong =
        |word: &str| Error::usage(format!("{word:?} should read KIND/NAME, such as deploy/web"));
    let pairs: Vec<_> = match words {
        [kinds, names @ ..]
            if !names.is_empty() && !words.iter().any(|word| word.contains('/')) =>
        {
            kinds
                .split(',')
                .flat_map(|kind| names.iter().map(move |name| (kind, &**name)))
                .collect()
        }
        _ => words
            .iter()
            .map(|word| word.split_once('/').ok_or_else(|| wrong(word)))
            .collect::<Result<_>>()?,
    };
    match pairs.iter().find(|(kind, name)| kind.is_empty() || name.is_empty()) {
        Some((kind, name)) => Err(wrong(&format!("{kind}/{name}"))),
        None => Ok(pairs),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn objects_are_named_as_kubectl_names_them() {
        let parse = |line: &str| {
            let words: Vec<_> = line.split(' ').map(String::from).collect();
            let pairs = super::kinds_and_names(&words).ok()?;
            Some(
                pairs
                    .iter()
                    .map(|(kind, name)| format!("{kind}/{name}"))
                    .collect::<Vec<_>>()
                    .join(" "),
            )
        };
        assert_eq!(parse("deploy/a cm/b").as_deref(), Some("deploy/a cm/b"));
        assert_eq!(parse("deploy,svc a b").as_deref(), Some("deploy/a deploy/b svc/a svc/b"));
        for wrong in ["deploy", "deploy/", "/a", "deploy a cm/b", "deploy, a"] {
            assert_eq!(parse(wrong), None, "{wrong}");
        }
    }
}
