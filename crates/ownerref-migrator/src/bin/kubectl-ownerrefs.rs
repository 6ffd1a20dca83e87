//! The same program, under the name by which kubectl finds the plugin.

fn main() -> std::process::ExitCode {
    ownerref_migrator::main()
}
