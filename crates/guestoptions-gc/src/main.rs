fn main() -> std::process::ExitCode {
    common::cli::main::<guestoptions_gc::GuestOptionsGc>()
}
