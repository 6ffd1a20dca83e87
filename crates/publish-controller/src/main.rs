fn main() -> std::process::ExitCode {
    common::cli::main::<publish_controller::PublishController>()
}
