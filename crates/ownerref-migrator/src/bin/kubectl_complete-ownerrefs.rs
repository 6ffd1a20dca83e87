//! The kubectl plugin, under the name that kubectl runs to complete a command line.

fn main() -> std::process::ExitCode {
    ownerref_migrator::plugin_main()
}
