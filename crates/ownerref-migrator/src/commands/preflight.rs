//! `preflight`: which references would an upgrade break?

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use clap::Args;
use common::{
    OwnerRef, Result,
    api::Crd,
    cli::{Exit, Format, Global, output},
    text::{count, printable},
};

use super::{Pace, check, conclude, manifests, warn};
use crate::{
    audit::{reread::reread, scan},
    catalog::{Catalog, Type},
    filter::{Filter, FilterArgs},
    findings::{Class, Finding},
};

#[derive(Debug, Args)]
pub struct Flags {
    /// The new CRDs: a YAML or JSON file, a folder, or - for standard input (repeatable)
    #[arg(short, long, value_name = "PATH", required_unless_present = "remove")]
    filename: Vec<PathBuf>,

    /// A version that will no longer be served, such as cluster.x-k8s.io/v1beta1 (repeatable)
    #[arg(long, value_name = "GROUP/VERSION", value_delimiter = ',', value_parser = group_version)]
    remove: Vec<(String, String)>,

    /// A table, or one JSON object per reference
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,

    #[command(flatten)]
    filter: FilterArgs,

    #[command(flatten)]
    pace: Pace,
}

fn group_version(text: &str) -> Result<(String, String), String> {
    match text.trim().split('/').collect::<Vec<_>>()[..] {
        [group, version] if !group.is_empty() && !version.is_empty() => {
            Ok((group.to_lowercase(), version.to_lowercase()))
        }
        _ => Err("write group/version, such as cluster.x-k8s.io/v1beta1".into()),
    }
}

struct Upgrade {
    /// By group and plural.
    crds: BTreeMap<(String, String), Crd>,
    removed: Vec<(String, String)>,
}

impl Upgrade {
    fn crd(&self, ty: &Type) -> Option<&Crd> {
        self.crds.get(&(ty.current().group.clone(), ty.current().plural.clone()))
    }

    fn removes(&self, group: &str, version: &str) -> bool {
        self.removed.iter().any(|removed| removed.0 == group && removed.1 == version)
    }

    /// Whether the type is served at this version afterwards, given whether it is now.
    fn serves(&self, ty: &Type, version: &str) -> bool {
        let served = self
            .crd(ty)
            .map_or_else(|| ty.versions().any(|now| now == version), |crd| crd.serves(version));
        served && !self.removes(&ty.current().group, version)
    }

    fn breaks(&self, catalog: &Catalog, reference: &OwnerRef) -> Option<Finding> {
        let ty = catalog
            .find(reference.group(), &reference.kind)
            .filter(|_| catalog.verdict(reference).resolves())?;
        if self.serves(ty, reference.version()) {
            return None;
        }
        let mut future = self
            .crd(ty)
            .into_iter()
            .flat_map(|crd| &crd.spec.versions)
            .map(|version| &*version.name);
        let can_move = catalog.verdict(reference) == crate::catalog::Verdict::Behind;
        let remedy = if can_move && self.serves(ty, &ty.current().version) {
            "run `fix` before the upgrade"
        } else if ty.versions().any(|version| self.serves(ty, version))
            || future.any(|version| self.serves(ty, version))
        {
            "run `fix` right after the upgrade, or have the controller running during it"
        } else {
            "no version of the owner's type remains: delete the objects or remove their references first"
        };
        Some(Finding {
            class: Class::UnservedVersion,
            reference: reference.clone(),
            message: format!(
                "{} {} is named at {}, which the upgrade stops serving",
                reference.kind, reference.name, reference.api_version
            ),
            consequence: "after the upgrade the object leaks when its owner goes, and a foreground delete of the owner hangs",
            remedy,
        })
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
                let is_dropped = self.removes(group, stored)
                    || self.crd(ty).is_some_and(|crd| crd.version(stored).is_none());
                let consequence = match self.crd(ty) {
                    _ if is_dropped => "the API server refuses to drop it from the CRD",
                    Some(crd) if !crd.serves(stored) => "it cannot be dropped from the CRD later",
                    _ => continue,
                };
                warnings.push(format!(
                    "{stored} is still in status.storedVersions of {resource}: {consequence} until the stored objects are migrated"
                ));
            }
        }
        for name in self.removed.iter().map(|(group, version)| format!("{group}/{version}")) {
            if !going.contains(&name) {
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

pub async fn run(global: &Global, flags: Flags) -> Result<Exit> {
    let upgrade = Upgrade { crds: manifests::read(&flags.filename)?, removed: flags.remove };
    let (cluster, filter) = (flags.pace.connect(global).await?, Filter::from(flags.filter));
    let (catalog, progress) = (Catalog::load(&cluster).await?, scan::progress_bar());
    filter.warn_of_misses(&catalog, &[]);
    let graph = scan::scope(&cluster, &catalog, &filter, &progress).await;
    let in_scope = |reference: &&OwnerRef| filter.covers_owner_group(reference.group());
    let hit = graph.nodes().filter(|node| {
        node.references().filter(in_scope).any(|r| upgrade.breaks(&catalog, r).is_some())
    });
    let (mut children, failures) =
        reread(&cluster, hit.map(|node| node.seen().target()).collect(), &progress).await;
    progress.finish_and_clear();
    children.sort_by_key(|child| crate::key::Key::from(&child.object));

    let mut findings = Vec::new();
    for object in children.iter().map(|child| &child.object) {
        let broken = object
            .meta
            .owner_references
            .iter()
            .filter(in_scope)
            .filter_map(|r| upgrade.breaks(&catalog, r));
        findings.extend(broken.map(|finding| (object, finding)));
    }
    let total = format!(
        "{} would break, in {}.",
        count(findings.len(), "reference"),
        count(graph.len(), "object")
    );
    check::report(
        &findings.iter().map(|(object, finding)| (*object, finding)).collect::<Vec<_>>(),
        flags.output,
        &total,
    )?;
    if !upgrade.crds.is_empty() {
        let installed = catalog.types().filter(|ty| upgrade.crd(ty).is_some()).count();
        output::say(&printable(&format!(
            "Read {}; {installed} installed now.",
            count(upgrade.crds.len(), "CRD")
        )));
    }
    upgrade.warnings(&catalog).iter().for_each(|warning| warn(warning));
    let broken = graph
        .nodes()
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
    let exit = if findings.is_empty() { Exit::Success } else { Exit::Findings };
    Ok(conclude(&[graph.unseen.clone(), failures].concat(), exit))
}
