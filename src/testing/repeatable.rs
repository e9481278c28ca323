//! Inputs that are the same on every run: stored samples, and seeded random cases.

/// A file in a released format, which must open for ever. With `ROLLCALL_NEW_FORMAT`
/// set, a sample that does not exist yet is made from `current`.
pub fn format_sample(name: &str, current: impl FnOnce() -> Vec<u8>) -> Vec<u8> {
    let path = format!("{}/tests/formats/{name}", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("ROLLCALL_NEW_FORMAT").is_some() && !std::fs::exists(&path).unwrap() {
        std::fs::write(&path, current()).unwrap();
    }
    std::fs::read(path).unwrap()
}

/// Settings with which proptest tries the same cases on every run.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
