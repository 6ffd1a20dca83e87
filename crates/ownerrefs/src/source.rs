//! The flags that say where to read: a cluster, and at which pace, or a dump.

use std::{path::PathBuf, sync::Arc};

use api_client::RateLimit;
use api_types::{Crd, Error, Query, Result};
use clap::{Args, parser::ValueSource};
use common::{cli, output};
use ownership::catalog::Catalog;
use reader::{
    Source,
    dump::{Absence, Dump, Keep},
};

use crate::Program;

/// The burst where the user sets no pace. A scan sends a request for each type, a few at a time, and
/// a cluster can have a thousand types.
const UNPACED_BURST: u32 = 2000;

#[derive(Debug, Args)]
#[command(next_help_heading = "Source")]
pub struct SourceArgs {
    /// Read a dump or a backup instead of a cluster: a file, a folder, an archive, or - for standard input (repeatable)
    #[arg(long, value_name = "PATH")]
    from: Vec<PathBuf>,

    /// With --from: the dump was made with no selector and no names, so an object that it lacks, of a type that it has, is gone
    #[arg(long, requires = "from")]
    pub whole_lists: bool,

    /// Requests per second; 0 or less for no limit
    #[arg(long, value_name = "RATE", default_value = "200", value_parser = cli::rate, allow_negative_numbers = true)]
    qps: f64,

    /// Requests that may be sent in a burst before --qps applies; with neither flag, 2000 may
    #[arg(long, value_name = "N", default_value = "400")]
    burst: u32,
}

impl SourceArgs {
    /// `manifests` are the paths of `-f`.
    pub fn check_beside(&self, manifests: &[PathBuf]) -> Result<()> {
        let has_stdin = |paths: &[PathBuf]| paths.iter().any(|path| path.as_os_str() == "-");
        match has_stdin(&self.from) && has_stdin(manifests) {
            true => Err(Error::usage("--from and -f cannot both read standard input")),
            false => Ok(()),
        }
    }

    pub async fn open(&self, program: Program<'_>, keep: Keep) -> Result<Source> {
        if !self.from.is_empty() {
            let absence =
                if self.whole_lists { Absence::FromAnyObject } else { Absence::FromWholeLists };
            return open_dump(program, &self.from, keep, absence);
        }
        let cluster = program.global.connect(program.about).await?;
        let is_default =
            |flag| program.matches.value_source(flag) == Some(ValueSource::DefaultValue);
        let burst =
            if is_default("qps") && is_default("burst") { UNPACED_BURST } else { self.burst };
        Ok(Source::Live(cluster.with_read_limit(RateLimit::new(self.qps, burst))))
    }
}

pub fn open_dump(
    program: Program<'_>,
    paths: &[PathBuf],
    keep: Keep,
    absence: Absence,
) -> Result<Source> {
    let dump = Dump::read(paths, keep, absence, &crate::progress_bar())?;
    program.unread.borrow_mut().extend_from_slice(&dump.problems);
    Ok(Source::Dump(Arc::new(dump)))
}

/// Says that the answer leaves out whatever a dump lacks.
pub fn say_reach(source: &Source) {
    if source.dump().is_some_and(Dump::is_partial) {
        output::say("The dump may lack some types. This answer is only about the objects in it.");
    }
}

/// Every CRD of the cluster. `None` if they could not be listed, or a dump may lack some.
pub fn all_crds(source: &Source, catalog: &Catalog) -> Option<Vec<Arc<Crd>>> {
    let Some(dump) = source.dump() else { return catalog.listed_crds().map(Vec::from) };
    let is_whole = dump.graph.covers(&Query::all(&Crd::resource(), ""));
    is_whole.then(|| catalog.types().filter_map(|ty| ty.crd.clone()).collect())
}

/// What to call it in a message.
pub fn noun(source: &Source) -> &'static str {
    if source.dump().is_some() { "the dump" } else { "the cluster" }
}
