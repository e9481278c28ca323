//! One binary for every target. `PARSER` picks one, whose seeds go into `CORPUS`.

#![no_main]

use std::sync::LazyLock;
use std::{env, fs};

static CHECK: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let [name, corpus] = ["PARSER", "CORPUS"].map(|variable| env::var(variable).unwrap());
    let target = rollcall::TARGETS.into_iter().find(|target| target.name == name);
    let target = target.expect("there is no such parser");
    for (index, seed) in (target.seeds)().into_iter().enumerate() {
        fs::write(format!("{corpus}/seed-{index}"), seed).unwrap();
    }
    target.check
});

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&CHECK); }, |input: &[u8]| CHECK(input));
