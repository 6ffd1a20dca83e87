//! Reads the target cluster of a move.

use std::{path::PathBuf, sync::Arc};

use api_types::{Crd, Error, Result};
use clap::Args;
use common::cli::Global;
use ownership::{
    clusterctl::{GROUP, Object},
    findings::{Finding, target},
    snapshot::Seen,
};
use reader::{
    Source, Survey,
    dump::{Absence, Keep},
    unseen,
};

use crate::{
    Program,
    source::{all_crds, open_dump},
    why::commands::Shell,
};

const CONTEXT: &str = "the target cluster";

#[derive(Debug, Args)]
#[group(skip)]
pub struct TargetArgs {
    /// With --move: also check that the cluster of this kubeconfig is ready for what would arrive
    #[arg(long, value_name = "FILE", requires = "move", conflicts_with_all = ["filename", "remove"])]
    to_kubeconfig: Option<PathBuf>,

    /// The context to use in --to-kubeconfig
    #[arg(long, value_name = "NAME", requires = "to_kubeconfig", conflicts_with = "to_dump")]
    to_kubeconfig_context: Option<String>,

    /// With --move: read the target cluster from this dump instead
    #[arg(long, value_name = "PATH", requires = "move", conflicts_with_all = ["to_kubeconfig", "filename", "remove"])]
    to_dump: Option<PathBuf>,
}

pub struct Target {
    survey: Survey,
    crds: Vec<Arc<Crd>>,
    /// It words the commands for the target cluster. A dump does not say how to reach that.
    pub shell: Option<Shell>,
    is_complete: bool,
}

impl TargetArgs {
    pub async fn open(self, program: Program<'_>) -> Result<Option<Target>> {
        self.read(program).await.map_err(|error| error.context(CONTEXT))
    }

    async fn read(self, program: Program<'_>) -> Result<Option<Target>> {
        let (source, shell) = match (self.to_dump, self.to_kubeconfig) {
            (Some(path), _) => {
                (open_dump(program, &[path], Keep::Details, Absence::FromWholeLists)?, None)
            }
            (None, kubeconfig @ Some(_)) => {
                let context = self.to_kubeconfig_context;
                let global = &Global { kubeconfig, context, ..program.global.clone() };
                let shell = Shell::new(Program { global, ..program }, None);
                (Source::Live(global.connect(program.about).await?), Some(shell))
            }
            (None, None) => return Ok(None),
        };
        let catalog = source.catalog().await?;
        let Some(crds) = all_crds(&source, &catalog) else {
            let gaps = catalog.gaps(|_| false).into_iter();
            let cause = gaps.map(|gap| format!(": {gap}")).collect::<String>();
            return Err(Error::new("Incomplete", format!("its CRDs could not be read{cause}")));
        };
        Ok(Some(Target {
            survey: Survey::on_demand(&source, catalog).await,
            crds,
            shell,
            is_complete: true,
        }))
    }
}

impl Target {
    /// What it lacks for these objects of one namespace.
    pub async fn lacks(
        &mut self,
        source: &mut Survey,
        moved: &[&Object],
    ) -> Result<Vec<(Seen, Finding)>> {
        let result = loop {
            let mut result =
                target::compare(moved, &source.cluster, &self.survey.cluster, &self.crds);
            let source_grew = source.read(std::mem::take(&mut result.source_wants)).await;
            if !self.survey.read(std::mem::take(&mut result.target_wants)).await && !source_grew {
                break result;
            }
        };
        let is_there = |it: &&&Object| self.survey.cluster.find(&it.seen.meta.uid).is_some();
        if let Some(cluster) = moved.iter().filter(|it| it.is(GROUP, "Cluster")).find(is_there) {
            let message = format!(
                "the target is the source cluster itself: both have {}, with one UID",
                cluster.seen
            );
            return Err(Error::new("BadInput", message));
        }
        self.is_complete &= result.is_complete;
        Ok(result.findings)
    }

    /// What could not be read of it.
    pub fn unseen(&self) -> Vec<Error> {
        let mut gaps = unseen::distinct(self.survey.finish());
        if gaps.is_empty() && !self.is_complete {
            let message = "cannot tell whether it has the guard and every controller";
            gaps.push(Error::new("Incomplete", message));
        }
        gaps.into_iter().map(|gap| gap.context(CONTEXT)).collect()
    }
}
