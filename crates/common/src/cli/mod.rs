//! The command line that every binary shares.

mod flag_order;
mod logging;

use std::process::ExitCode;

use clap::{ArgAction, ArgMatches, Args, Command, FromArgMatches, builder::BoolishValueParser};
use clap_complete::Shell;
pub use flag_order::{command_first, flag_with_value};

pub use crate::{
    args::{DryRun, Global, RunArgs, WriteArgs, dns_label, dry_run, duration, rate},
    output::Exit,
};
use api_client::Cluster;
use api_types::{Category, Error, Name, Result, text::printable};

use crate::{
    About, Controller, Mode,
    args::{self, PlanArgs, ReleaseArgs, UninstallArgs},
    output,
    run::{self, once::Once},
};

impl Global {
    /// Connects as the program that `about` describes.
    pub async fn connect(&self, about: &About) -> Result<Cluster> {
        let agent = format!("{}/{}", about.name, about.version);
        self.access().connect(&agent, self.request_timeout).await
    }
}

/// The whole `main` of a controller that has no commands of its own.
pub fn main<C: Controller>() -> ExitCode {
    launch(command::<C>(), dispatch::<C>)
}

/// `run`, `plan`, `completions`, and `uninstall` where the controller has one.
pub fn command<C: Controller>() -> Command {
    let about = C::ABOUT;
    let base = |name| ReleaseArgs::augment_args(C::Args::augment_args(Command::new(name)));
    let writing = |name| with_write_args::<C>(base(name));
    let run = RunArgs::augment_args(writing("run")).about("Run the controller");
    let plan = PlanArgs::augment_args(base("plan"))
        .about("Print what `run` would write, keep or wait for, and exit");
    let uninstall = UninstallArgs::augment_args(writing("uninstall")).about(
        "Remove this controller's owner references and finalizers from every object in scope; stop the controller first",
    );
    let completions = Command::new("completions")
        .about("Print a shell's completion script")
        .arg(clap::Arg::new("shell").required(true).value_parser(clap::value_parser!(Shell)));
    let commands = [Some(run), Some(plan), about.uninstall.then_some(uninstall), Some(completions)];
    Global::augment_args(Command::new(about.name))
        .version(about.version)
        .about(about.summary)
        .long_about(None)
        .subcommands(commands.into_iter().flatten().map(|command| command.long_about(None)))
        .subcommand_required(true)
        .arg_required_else_help(true)
}

/// Adds [`WriteArgs`], with the controller's own defaults.
pub fn with_write_args<C: Controller>(command: Command) -> Command {
    WriteArgs::augment_args(command)
        .mut_arg("max_deletes", |arg| arg.default_value(C::ABOUT.max_deletes.to_string()))
        .mut_arg("concurrency", |arg| arg.default_value(C::ABOUT.concurrency.to_string()))
}

/// Carries out one of the commands of [`command`].
pub async fn dispatch<C: Controller>(
    global: &Global,
    name: &str,
    matches: &ArgMatches,
) -> Result<Exit> {
    let args: C::Args = parse(matches)?;
    let release = parse::<ReleaseArgs>(matches)?.release.unwrap_or_else(|| C::ABOUT.name.into());
    if name == "run" && global.request_timeout == args::NO_TIMEOUT {
        return Err(Error::usage(
            "`run` needs a --request-timeout, or one request that hangs could block it for ever",
        ));
    }
    let cluster = global.connect(&C::ABOUT).await?;
    if name == "run" {
        run::serve::<C>(cluster, &release, parse(matches)?, parse(matches)?, args).await?;
        return Ok(Exit::Success);
    }
    let start = async |context| C::start(args, context).await;
    if name == "plan" {
        let PlanArgs { output, concurrency } = parse(matches)?;
        for namespace in
            matches.try_get_many::<String>("namespaces").ok().flatten().into_iter().flatten()
        {
            cluster.require_namespace(namespace).await?;
        }
        let write =
            WriteArgs { dry_run: DryRun::Client, concurrency, qps: 0.0, burst: 0, max_deletes: 0 };
        return Once::new(cluster, Mode::Plan, &release, &write, start)
            .await?
            .plan(global.printer(output))
            .await;
    }
    let (UninstallArgs { stop_deployment, lease_namespace }, write) =
        (parse(matches)?, parse::<WriteArgs>(matches)?);
    if let Some(deployment) = stop_deployment.filter(|_| !write.is_dry_run()) {
        let namespace = lease_namespace.as_deref().unwrap_or(cluster.default_namespace());
        run::halt(&cluster, &Name::new(namespace, &deployment)).await?;
    }
    Once::new(cluster, Mode::Uninstall, &release, &write, start).await?.uninstall().await
}

/// Reads a group of flags from the matches of the command that has them.
pub fn parse<A: FromArgMatches>(matches: &ArgMatches) -> Result<A> {
    A::from_arg_matches(matches).map_err(|error| Error::usage(error.to_string()))
}

/// Parses the command line, sets up logs and the runtime, and runs `body` for the chosen command.
pub fn launch(
    command: Command,
    body: impl AsyncFnOnce(&Global, &str, &ArgMatches) -> Result<Exit>,
) -> ExitCode {
    let command = complete_command(command);
    let words = command_first(&command, std::env::args_os().collect());
    let matches = command.clone().get_matches_from(words);
    let run = || {
        let (name, matches) = matches.subcommand().ok_or_else(|| Error::usage("name a command"))?;
        if let Ok(Some(shell)) = matches.try_get_one::<Shell>("shell") {
            // As a plugin its name has a space, and its file's name a dash.
            let file = command.get_bin_name().unwrap_or(command.get_name()).replace(' ', "-");
            let (mut script, mut command) = (Vec::new(), command.name(file.clone()));
            clap_complete::generate(*shell, &mut command, file, &mut script);
            return output::print(&String::from_utf8_lossy(&script)).map(|()| Exit::Success);
        }
        drop(command);
        let global: Global = parse(matches)?;
        logging::init(global.log_format, global.log_level);
        raise_file_limit();
        block_on(body(&global, name, matches))
    };
    match { run }() {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error) => {
            if logging::is_json() {
                tracing::error!(reason = error.category, "{error}");
            } else {
                output::say(&format!("error: {}", printable(&error.message)));
            }
            ExitCode::from(if error.is(Category::Usage) { 2 } else { 1 })
        }
    }
}

/// Adds what [`launch`] gives every command.
pub fn complete_command(command: Command) -> Command {
    // As with kubectl, a flag that is given again replaces its first value.
    with_environment(command.long_about(None)).args_override_self(true)
}

/// Runs `work` on a runtime of its own.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    // One thread: controllers wait on the network, and each further thread costs memory.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Error::from_chain("Runtime", &error))?;
    let result = runtime.block_on(work);
    // Do not wait for a name look-up that hangs.
    runtime.shutdown_background();
    result
}

/// Allows this process as many open files as it may have, and gives that number. Each watch is a
/// connection, and container runtimes give a soft limit of 1,024.
#[cfg(unix)]
pub fn raise_file_limit() -> u64 {
    use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Nofile).maximum;
    // Where this is refused, the soft limit still serves most clusters.
    let _ = setrlimit(Nofile, Rlimit { current: maximum, maximum });
    getrlimit(Nofile).current.unwrap_or(u64::MAX)
}

/// Windows has no such limit.
#[cfg(not(unix))]
pub fn raise_file_limit() -> u64 {
    u64::MAX
}

/// Lets every flag be given as `KINSHIP_<FLAG>`, except those that are marked `hide_env`.
fn with_environment(command: Command) -> Command {
    let with_variable = |arg: clap::Arg| {
        let Some(long) = arg.get_long().filter(|_| !arg.is_hide_env_set()) else { return arg };
        let variable = format!("KINSHIP_{}", long.to_uppercase().replace('-', "_"));
        let arg = arg.env(variable).hide_env_values(true);
        match arg.get_action() {
            ArgAction::SetTrue => arg.value_parser(BoolishValueParser::new()),
            _ => arg,
        }
    };
    command.mut_args(with_variable).mut_subcommands(with_environment)
}
