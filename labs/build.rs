//! Sets `has_solutions` if that folder is there, so that a lecturer can simply delete it.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(has_solutions)");
    println!("cargo::rerun-if-changed=labs/exercises");
    if std::path::Path::new("labs/exercises/solutions/mod.rs").exists() {
        println!("cargo::rustc-cfg=has_solutions");
    }
}
