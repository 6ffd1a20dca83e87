use common::cli;
use guestoptions_gc::GuestOptionsGc;

fn main() -> std::process::ExitCode {
    // A guest's status takes most of a megabyte while it is being sent, so work on few at once.
    let command = cli::command::<GuestOptionsGc>()
        .mut_subcommand("run", |run| run.mut_arg("concurrency", |arg| arg.default_value("4")));
    cli::launch(command, cli::dispatch::<GuestOptionsGc>)
}
