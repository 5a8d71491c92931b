//! Gives the library the name that the standard ABI fixes, and compiles its one C file.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpi_abi.so.1");
    println!("cargo::rerun-if-changed=src/op/long_double.c");
    cc::Build::new().file("src/op/long_double.c").compile("long_double");
}
