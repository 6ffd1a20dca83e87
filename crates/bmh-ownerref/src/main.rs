fn main() -> std::process::ExitCode {
    common::cli::main::<bmh_ownerref::BmhOwnerRef>()
}
