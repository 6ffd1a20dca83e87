//! `preflight`: what would an upgrade or an install of CRDs break or delete?

mod moves;
mod target;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, hash_map::Entry},
    path::PathBuf,
    sync::Arc,
};

use api_types::{
    Crd, Error, OwnerRef, Result,
    text::{count, printable, suggestion},
};
use clap::Args;
use common::{
    cli::Exit,
    output::{self, Style},
};
use ownership::{
    catalog::{Catalog, Type},
    crd_update,
    findings::{self, Finding},
    graph::Graph,
    remedy::Remains,
    snapshot::{Link, Owner, Seen},
};
use reader::{
    Child, Source, Survey,
    dump::Keep,
    filter::Filter,
    lookup,
    manifests::crds::{self, Definition},
    reread::Children,
    scan, unseen,
};

use crate::{
    FilterArgs, Program, conclude,
    report::{Report, verdict},
    source::{SourceArgs, say_reach},
    warn,
};

#[derive(Debug, Args)]
pub struct Flags {
    /// The new CRDs: a YAML or JSON file, a folder, or - for standard input (repeatable)
    #[arg(short, long, value_name = "PATH", required_unless_present_any = ["remove", "move"])]
    filename: Vec<PathBuf>,

    /// A version that will no longer be served, such as cluster.x-k8s.io/v1beta1 (repeatable)
    #[arg(long, value_name = "GROUP/VERSION", value_delimiter = ',', value_parser = group_version)]
    remove: Vec<(String, String)>,

    /// List what would stop `clusterctl move`, and the Clusters' objects that it would leave behind, in the namespace of -n or of the context
    #[arg(long = "move", id = "move", conflicts_with_all = ["filename", "remove"])]
    is_move: bool,

    #[command(flatten)]
    target: target::TargetArgs,

    /// How to print the findings
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Style,

    #[command(flatten)]
    filter: FilterArgs,

    #[command(flatten)]
    source: SourceArgs,
}

fn group_version(text: &str) -> Result<(String, String), String> {
    match text.trim().split('/').collect::<Vec<_>>()[..] {
        [group, version] if !group.is_empty() && !version.is_empty() => {
            Ok((group.to_lowercase(), version.to_lowercase()))
        }
        _ => Err("write group/version, such as cluster.x-k8s.io/v1beta1".into()),
    }
}

/// Whether it has the usual form of an API version, as `v1` and `v2beta1` do.
fn is_version(text: &str) -> bool {
    let (major, minor) =
        text.split_once("alpha").or(text.split_once("beta")).unwrap_or((text, "1"));
    [major.strip_prefix('v').unwrap_or_default(), minor].iter().all(|it| it.parse::<u32>().is_ok())
}

struct Upgrade {
    /// By group and plural.
    crds: BTreeMap<(String, String), Definition>,
    removed: Vec<(String, String)>,
}

impl Upgrade {
    fn crd(&self, ty: &Type) -> Option<&Crd> {
        let resource = ty.current();
        // Where a dump has no CRD, the type's plural is a guess.
        let by_kind = || {
            let mut all = self.crds.values().take_while(|_| !ty.has_known_versions());
            all.find(|it| {
                it.crd.spec.group == resource.group && it.crd.spec.names.kind == resource.kind
            })
        };
        Some(
            &self
                .crds
                .get(&(resource.group.clone(), resource.plural.clone()))
                .or_else(by_kind)?
                .crd,
        )
    }

    /// What the cluster serves once the CRDs are applied.
    fn applied_to(&self, catalog: &Catalog) -> Catalog {
        self.crds.values().fold(catalog.clone(), |catalog, it| {
            catalog.with_applied(&it.crd, it.namespaced == Some(true))
        })
    }

    fn removes(&self, group: &str, version: &str) -> bool {
        self.removed.iter().any(|removed| removed.0 == group && removed.1 == version)
    }

    /// Whether the type is served at this version afterwards, given whether it is now.
    fn serves(&self, ty: &Type, version: &str) -> bool {
        let is_served = || !ty.has_known_versions() || ty.versions().any(|now| now == version);
        let served = self.crd(ty).map_or_else(is_served, |crd| crd.serves(version));
        served && !self.removes(&ty.current().group, version)
    }

    /// What is left of the reference's type, if the reference resolves now and will not.
    fn breaks(&self, catalog: &Catalog, reference: &OwnerRef) -> Option<Remains> {
        let ty = catalog
            .find(reference.group(), &reference.kind)
            .filter(|_| catalog.verdict(reference).resolves())?;
        let future =
            self.crd(ty).into_iter().flat_map(|crd| &crd.spec.versions).map(|it| &*it.name);
        if self.serves(ty, reference.version()) {
            None
        } else if self.serves(ty, &ty.current().version) {
            Some(Remains::CurrentVersion)
        } else if ty.versions().chain(future).any(|version| self.serves(ty, version))
            || !ty.has_known_versions() && self.crd(ty).is_none()
        {
            Some(Remains::AnotherVersion)
        } else {
            Some(Remains::Nothing)
        }
    }

    /// A typo in `--remove` must not let an upgrade pass. A version that has gone already may.
    fn require_groups(&self, catalog: &Catalog) -> Result<()> {
        let served =
            catalog.types().flat_map(|ty| ty.versions().map(|it| (&*ty.current().group, it)));
        let coming = self.crds.values().flat_map(|Definition { crd, .. }| {
            crd.spec.versions.iter().map(|it| (&*crd.spec.group, &*it.name))
        });
        let known: BTreeSet<_> = served.chain(coming).collect();
        for (group, version) in &self.removed {
            let versions = Vec::from_iter(known.iter().filter(|it| it.0 == group).map(|it| it.1));
            let problem = if catalog.unavailable().any(|it| it == group) {
                continue;
            } else if versions.is_empty() {
                format!(
                    "there is no API group {group}{}",
                    suggestion(group, known.iter().map(|it| it.0))
                )
            } else if !versions.contains(&&**version) && !is_version(version) {
                format!("{version} is no version{}", suggestion(version, versions))
            } else {
                continue;
            };
            return Err(Error::usage(format!("--remove {group}/{version}: {problem}")));
        }
        Ok(())
    }

    /// The findings on the installed CRDs that the API server would not replace.
    fn refusals(&self, catalog: &Catalog) -> Vec<(Seen, Finding)> {
        let served = catalog.types().filter_map(|ty| Some((ty.crd.as_ref()?, Some(ty.current()))));
        let unserved = catalog.listed_crds().into_iter().flatten();
        let unserved = unserved.filter(|crd| crd.spec.versions.iter().all(|it| !it.served));
        let refusals =
            served.chain(unserved.map(|crd| (crd, None))).filter_map(|(crd, resource)| {
                let new =
                    self.crds.get(&(crd.spec.group.clone(), crd.spec.names.plural.clone()))?;
                let scopes = resource.map(|it| it.namespaced).zip(new.namespaced);
                Some(crd_update::refusals(
                    crd,
                    &new.crd,
                    scopes.is_some_and(|(old, new)| old != new),
                ))
            });
        refusals.flatten().collect()
    }

    fn warnings(&self, catalog: &Catalog) -> Vec<String> {
        let (mut warnings, mut going) = (Vec::new(), BTreeSet::new());
        for ty in catalog.types() {
            let (resource, group) = (ty.current(), &ty.current().group);
            going.extend(
                ty.versions()
                    .filter(|version| !self.serves(ty, version))
                    .map(|version| format!("{group}/{version}")),
            );
            let status = ty.crd.as_ref().and_then(|crd| crd.status.as_ref());
            for stored in
                status.into_iter().flat_map(|status| status.stored_versions.iter().flatten())
            {
                let consequence = match self.crd(ty) {
                    // That is one of the findings.
                    Some(crd) if crd.version(stored).is_none() => continue,
                    _ if self.removes(group, stored) => {
                        "the API server refuses to drop it from the CRD"
                    }
                    Some(crd) if !crd.serves(stored) => "it cannot be dropped from the CRD later",
                    _ => continue,
                };
                warnings.push(format!(
                    "{stored} is still in status.storedVersions of {resource}: {consequence} until the stored objects are migrated"
                ));
            }
        }
        for name in self.removed.iter().map(|(group, version)| format!("{group}/{version}")) {
            let is_unknown = |ty: &Type| {
                !ty.has_known_versions() && name.starts_with(&format!("{}/", ty.current().group))
            };
            if !going.contains(&name) && !catalog.types().any(is_unknown) {
                warnings.push(format!("{name} is not served now, so removing it changes nothing"));
            }
        }
        if !going.is_empty() {
            warnings.push(format!(
                "once {} goes, the garbage collector may stall on those types even where every reference is right; \
                 restart kube-controller-manager after the upgrade, or use --collect=stalled",
                Vec::from_iter(going).join(", ")
            ));
        }
        warnings
    }
}

pub async fn run(program: Program<'_>, flags: Flags) -> Result<Exit> {
    flags.source.check_beside(&flags.filename)?;
    let upgrade = Upgrade { crds: crds::read(&flags.filename)?, removed: flags.remove };
    let filter = Filter::from(flags.filter);
    if flags.is_move
        && filter.scope.namespaces.is_empty()
        && program.matches.get_flag("all_namespaces")
    {
        return Err(Error::usage("clusterctl moves one namespace; name it with -n in place of -A"));
    }
    let keep = match upgrade.crds.is_empty() && !flags.is_move {
        true => Keep::References(filter.scope.selector.clone()),
        false => Keep::Details,
    };
    let source = flags.source.open(program, keep).await?;
    let catalog = source.catalog().await?;
    filter.require_types(&catalog, &[])?;
    // The group may be in a file that could not be read, which fails the command anyway.
    if source.dump().is_none_or(|dump| dump.problems.is_empty()) {
        upgrade.require_groups(&catalog)?;
    }
    if flags.is_move {
        let target = flags.target.open(program).await?;
        return moves::run(program, &source, &catalog, &filter, target, flags.output).await;
    }
    let progress = crate::progress_bar();
    let graph = scan::scope(&source, &catalog, &filter, &progress).await;
    scan::require_scope(&source, &catalog, &filter, &graph).await?;
    let in_scope = |reference: &&OwnerRef| filter.covers_owner_group(reference.group());
    let objects = || graph.originals(&catalog);
    let hit = objects().filter(|node| {
        node.references().filter(in_scope).any(|r| upgrade.breaks(&catalog, r).is_some())
    });
    let (hit, mut children) = (Vec::from_iter(hit.map(|it| it.id)), Children::none(graph.clone()));
    let failures = children.read(&source, &hit, &progress).await;
    progress.finish();
    let (doomed, gaps) = deletions(&source, &catalog, &upgrade, &filter, &graph).await;

    let (mut report, mut looked_up, mut breaking) =
        (Report::new(program.global.printer(flags.output)), HashMap::new(), 0);
    for (_, Child { object, writers }) in children.iter() {
        let namespace = &object.meta.namespace;
        for (reference, writer) in object.meta.owner_references.iter().zip(writers) {
            let Some(remains) =
                upgrade.breaks(&catalog, reference).filter(|_| in_scope(&reference))
            else {
                continue;
            };
            // The advice depends on whether `fix` would find the owner.
            let owner = match graph.owner(&catalog, namespace, reference) {
                Some(owner) => Owner::There(owner.seen().into()),
                None => match looked_up.entry((reference.clone(), namespace.clone())) {
                    Entry::Occupied(entry) => Owner::clone(entry.get()),
                    Entry::Vacant(entry) => entry
                        .insert(lookup::owner(&source, &catalog, namespace, reference).await)
                        .clone(),
                },
            };
            let link = Link { writer, ..Link::new(reference, catalog.verdict(reference), owner) };
            report.add(&object, &findings::breaks_on_upgrade(&link, remains))?;
            breaking += 1;
        }
    }
    let refusals = upgrade.refusals(&catalog);
    doomed.iter().chain(&refusals).try_for_each(|(object, finding)| report.add(object, finding))?;
    let exit =
        if breaking + doomed.len() + refusals.len() == 0 { Exit::Success } else { Exit::Findings };
    let breaking = count(breaking, "reference");
    let deleted = match doomed.len() {
        0 => String::new(),
        number => format!(" The install would delete {}.", count(number, "object")),
    };
    let refused =
        match HashSet::<_>::from_iter(refusals.iter().map(|(crd, _)| &crd.meta.name)).len() {
            0 => String::new(),
            number => format!(" The API server would refuse {}.", count(number, "CRD")),
        };
    let scanned = count(objects().count(), "object");
    let total = format!("{breaking} would break, in {scanned}.{deleted}{refused}");
    report.finish()?;
    if !upgrade.crds.is_empty() {
        let installed = catalog.types().filter(|ty| upgrade.crd(ty).is_some()).count();
        output::say(&printable(&format!(
            "Read {}; {installed} installed now.",
            count(upgrade.crds.len(), "CRD")
        )));
    }
    upgrade.warnings(&catalog).iter().for_each(|warning| warn(warning));
    let broken = objects()
        .flat_map(|node| node.references())
        .filter(in_scope)
        .filter(|r| !catalog.verdict(r).resolves())
        .count();
    if broken > 0 {
        warn(&format!(
            "{} cannot be resolved even now; see `check`",
            count(broken, "other reference")
        ));
    }
    say_reach(&source);
    // Only a type that is served now can be told from one that the install brings.
    let unknown = catalog.types().filter(|ty| ty.is_only_named() && upgrade.crd(ty).is_some());
    let doubt = |ty: &Type| {
        let kind = &ty.current().kind;
        let message = format!(
            "the dump does not show whether {kind} is installed; if it is not, the install may delete the objects that name one as their owner"
        );
        Error::new("Incomplete", message)
    };
    let gaps = [gaps, unknown.map(doubt).collect()].concat();
    let exit = conclude(
        program.global,
        &unseen::distinct([graph.unseen.clone(), failures, gaps].concat()),
        exit,
    );
    verdict(&total, exit, program.global.printer(flags.output))
}

/// What the garbage collector would delete once it can resolve references that it cannot today,
/// and what could not be read to tell.
async fn deletions(
    source: &Source,
    catalog: &Arc<Catalog>,
    upgrade: &Upgrade,
    filter: &Filter,
    scope: &Graph,
) -> (Vec<(Seen, Finding)>, Vec<Error>) {
    let future = upgrade.applied_to(catalog);
    let awakes = |reference: &&OwnerRef| {
        !catalog.verdict(reference).resolves()
            && future.verdict(reference).resolves()
            && !upgrade.removes(reference.group(), reference.version())
            && filter.covers_owner_group(reference.group())
    };
    let awoken = scope.originals(catalog).filter(|node| node.references().any(|it| awakes(&it)));
    let awoken: Vec<_> = awoken.map(|node| node.seen()).collect();
    if awoken.is_empty() {
        return Default::default();
    }
    let namespaces = filter.scope.namespaces.clone();
    let is_whole = namespaces.is_empty();
    let mut survey =
        Survey::new(source, catalog.clone(), namespaces, is_whole, crate::progress_bar()).await;
    let impact = survey.predict_serving(future.clone(), &awoken).await;
    let going = impact.entries.iter().filter(|entry| entry.is_doomed());
    let mut doomed = Vec::new();
    for entry in going {
        let node = survey.cluster.graph.node(entry.id);
        let (object, cause) = (node.seen(), wording::outcomes::cause(&survey.cluster.graph, entry));
        let reference = node.references().find(awakes).filter(|_| entry.goes_with().is_none());
        if !object.meta.is_deleting() {
            let finding = findings::deleted_on_install(&object, reference, cause);
            doomed.push((object, finding));
        }
    }
    doomed.sort_by_key(|(object, _)| (object.resource.clone(), object.meta.key()));
    (doomed, survey.finish())
}
