use common::cli;
use delete_guard::DeleteGuard;

fn main() -> std::process::ExitCode {
    let about = "Delete this release's LienSets; stop the controller first";
    let command = cli::command::<DeleteGuard>().mut_subcommand("uninstall", |it| it.about(about));
    cli::launch(command, cli::dispatch::<DeleteGuard>)
}
