use std::process::Command;

fn succeed(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?} failed");
}

fn main() {
    let folder = std::path::PathBuf::from(std::env::var_os("OUT_DIR").unwrap());
    let object = folder.join("wire.o");
    succeed(Command::new("cc").args(["-O2", "-DROOM=16", "-c", "native/wire.c", "-o"]).arg(&object));
    succeed(Command::new("ar").arg("rcs").arg(folder.join("libwire.a")).arg(&object));
    println!("cargo:rustc-link-search={}", folder.display());
    println!("cargo:rustc-link-lib=static=wire");
    println!("cargo:rerun-if-changed=native");
}
