//! Finds the header and the library that belong to the running program.
//!
//! Invariant: they are found from where the program itself is, so a prefix can be moved.
//! Open MPI compiles its prefix in, and needs `OPAL_PREFIX` after a move.

use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::Result;

/// The library's name for the linker, and cargo's name for it.
pub const LINK_NAME: &str = "libmpi_abi.so";

/// The name that a linked program asks the loader for. The standard ABI fixes it.
pub const SONAME: &str = "libmpi_abi.so.1";

/// Where a prefix keeps the batch templates.
pub const INSTALLED_BATCH: &str = "share/glassmpi/batch";

const CHECKOUT_INCLUDE: &str = "runtime/c-abi/include";

/// The folders of one build or one installation.
pub struct Folders {
    pub bin: PathBuf,
    pub include: PathBuf,
    pub lib: PathBuf,
    pub batch: PathBuf,
}

impl Folders {
    pub fn of_this_program() -> Result<Self> {
        let program = std::env::current_exe()?;
        let bin = program.parent().ok_or("this program is in no folder")?;
        let prefix = bin.parent().unwrap_or(bin);
        // `cargo build` and `cargo test` both write the one in deps. Only the first copies it up.
        let built = [bin.join("deps"), bin.into()];
        if let Some(lib) = built.into_iter().find(|folder| folder.join(LINK_NAME).exists()) {
            return Self::of_build(bin, lib);
        }
        let [include, lib, batch] = ["include", "lib", INSTALLED_BATCH].map(|sub| prefix.join(sub));
        if lib.join(SONAME).exists() && include.join("mpi.h").exists() {
            return Ok(Self { bin: bin.into(), include, lib, batch });
        }
        Err(format!(
            "there is no {LINK_NAME} for {}: `cargo install` and `cargo run` make only programs\n\
             try, in a clone of Glass MPI: cargo build --release\n\
             then use target/release/mpicc, or install it all: target/release/glass install PREFIX",
            program.display()
        )
        .into())
    }

    fn of_build(bin: &Path, lib: PathBuf) -> Result<Self> {
        // The target folder is usually in the checkout. If not, this is where we were compiled.
        let compiled_in = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut above = bin.ancestors().chain(compiled_in.ancestors());
        let checkout = above.find(|folder| folder.join(CHECKOUT_INCLUDE).join("mpi.h").exists());
        let checkout = checkout.ok_or(
            "cannot find mpi.h: the clone that this was built from has moved\n\
             try, in that clone: cargo build --release",
        )?;
        let (include, batch) = (checkout.join(CHECKOUT_INCLUDE), checkout.join("batch"));
        Ok(Self { bin: bin.into(), include, lib, batch })
    }

    /// Cargo does not make a file of the library's [`SONAME`], without which no program starts.
    pub fn provide_soname(&self) -> Result<()> {
        let link = self.lib.join(SONAME);
        match symlink(LINK_NAME, &link) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists && !link.exists() => {
                Err(format!("cannot make the link {}: {error}", link.display()).into())
            }
            _ => Ok(()),
        }
    }
}
