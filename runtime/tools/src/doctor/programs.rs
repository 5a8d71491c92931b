//! What the user's own set-up decides: which `mpirun` runs, and with which parameters.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use glassmpi::mca::Source;

use super::Finding;

pub(super) fn mpirun() -> Finding {
    let glass = env::current_exe().unwrap_or_default();
    let ours = glass.parent().unwrap_or(Path::new("."));
    let advice = format!("Put ours first: export PATH=\"{}:$PATH\"", ours.display());
    let is_ours = |program: &PathBuf| {
        program.canonicalize().is_ok_and(|program| program.parent() == Some(ours))
    };
    let first = ["mpirun", "mpiexec"].map(first_on_path);
    match (&first[0], first.iter().flatten().find(|program| !is_ours(program))) {
        (_, Some(other)) => Finding::warning(
            format!("{} comes first, and is not the one beside this glass", other.display()),
            format!("Our programs refuse to run under Open MPI's mpirun. {advice}"),
        ),
        (Some(mpirun), None) => Finding::fine(format!("{}, which is ours", mpirun.display())),
        (None, None) => Finding::note("there is none", advice),
    }
}

fn first_on_path(name: &str) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(is_program)
}

/// A setting that was left in a file or a profile steers every job, long after it is forgotten.
pub(super) fn parameters() -> Finding {
    let params = match glassmpi::load_params(&[]) {
        Ok(params) => params,
        Err(error) => {
            return Finding::warning(error.to_string(), "No job will start until this is mended.");
        }
    };
    let declared = glassmpi::components().into_iter().flat_map(|component| component.params);
    let settings = declared.map(|&param| params.setting(param));
    let set: Vec<String> = settings
        .filter(|setting| setting.source != Source::Default)
        .map(|setting| setting.to_string())
        .collect();
    if set.is_empty() {
        Finding::fine("all have their defaults")
    } else {
        Finding::note(
            set.join(", "),
            "These apply to every job, the labs too. Remove any you don't mean.",
        )
    }
}
