//! Compiles the BPF program for the feature `kernel`, and orders the code of the `dist` profile.

use std::env;
use std::path::Path;
use std::process::Command;

const BPF_SOURCE: &str = "src/kernel/program.c";
const CODE_ORDER: &str = "hot-code.ld";

fn main() {
    println!("cargo::rerun-if-changed={BPF_SOURCE}");
    if env::var_os("CARGO_FEATURE_KERNEL").is_some() {
        compile_bpf_program();
    }
    // Cargo does not name the profile, but only `dist` has this level.
    if env::var("OPT_LEVEL").as_deref() == Ok("3") {
        order_code();
    }
}

/// The kernel reads and maps a binary in pieces of 64 KiB or more. So if the functions that run
/// lie scattered, most of the code takes memory.
fn order_code() {
    println!("cargo::rerun-if-changed={CODE_ORDER}");
    let project = env::var("CARGO_MANIFEST_DIR").expect("Cargo sets CARGO_MANIFEST_DIR");
    println!("cargo::rustc-link-arg-bins=-T{project}/{CODE_ORDER}");
}

fn compile_bpf_program() {
    let folder = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    let mut clang = Command::new("clang");
    // The loader reads the maps' definitions from the debug information.
    clang.args([
        "-target", "bpf", "-mcpu=v3", "-O2", "-g", "-Wall", "-Werror",
    ]);
    // Debian keeps the kernel's <asm/...> headers where clang does not look for this target.
    clang.arg(format!(
        "-idirafter/usr/include/{}-linux-gnu",
        env::consts::ARCH
    ));
    clang.args(["-c", BPF_SOURCE, "-o"]);
    clang.arg(Path::new(&folder).join("program.o"));

    let has_compiled = clang.status().is_ok_and(|status| status.success());
    assert!(
        has_compiled,
        "the feature `kernel` needs clang and libbpf's headers (libbpf-dev)"
    );
}
