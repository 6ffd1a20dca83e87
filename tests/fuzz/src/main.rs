//! libFuzzer, on the target that `FUZZ_TARGET` names.

#![cfg_attr(fuzzing, no_main)]

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    static CHECK: std::sync::LazyLock<fn(&[u8]) -> bool> = std::sync::LazyLock::new(|| {
        let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
        fuzz::TARGETS.iter().find(|it| it.name == name).expect("FUZZ_TARGET names a target").check
    });
    CHECK(input);
});

#[cfg(not(fuzzing))]
fn main() -> std::process::ExitCode {
    eprintln!("this build has no fuzzer in it; run `cargo xtask fuzz`");
    std::process::ExitCode::FAILURE
}
