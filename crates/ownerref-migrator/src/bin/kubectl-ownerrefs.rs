//! The kubectl plugin, which kubectl runs for `kubectl ownerrefs`.

fn main() -> std::process::ExitCode {
    ownerref_migrator::plugin_main()
}
