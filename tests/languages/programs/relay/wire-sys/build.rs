use std::process::Command;

fn succeed(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?} failed");
}

/// Many crates try a feature of nightly Rust in this way, and use it if that works.
fn is_nightly() -> bool {
    let variable = |name| std::env::var(name).unwrap();
    let probe = format!("{}/probe.rs", variable("OUT_DIR"));
    std::fs::write(&probe, "#![feature(never_type)]").unwrap();
    let compiles = |command: &mut std::process::Command| {
        let flags = ["--crate-type=lib", "--emit=dep-info,metadata", "--out-dir", &variable("OUT_DIR"), &probe];
        command.args(flags).output().unwrap().status.success()
    };
    compiles(std::process::Command::new(variable("RUSTC_WRAPPER")).arg(variable("RUSTC")))
        && !compiles(&mut std::process::Command::new(variable("RUSTC")))
}

fn main() {
    assert!(!is_nightly(), "the wrapper makes the compiler seem nightly");
    let folder = std::path::PathBuf::from(std::env::var_os("OUT_DIR").unwrap());
    let object = folder.join("wire.o");
    succeed(Command::new("cc").args(["-O2", "-DROOM=16", "-c", "native/wire.c", "-o"]).arg(&object));
    succeed(Command::new("ar").arg("rcs").arg(folder.join("libwire.a")).arg(&object));
    println!("cargo:rustc-link-search={}", folder.display());
    println!("cargo:rustc-link-lib=static=wire");
    println!("cargo:rerun-if-changed=native");
}
