fn main() -> std::process::ExitCode {
    ownerref_migrator::controller_main()
}
