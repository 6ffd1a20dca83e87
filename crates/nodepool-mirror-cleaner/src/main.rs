fn main() -> std::process::ExitCode {
    common::cli::main::<nodepool_mirror_cleaner::MirrorCleaner>()
}
