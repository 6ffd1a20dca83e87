fn main() -> std::process::ExitCode {
    ownerref_migrator::main()
}
