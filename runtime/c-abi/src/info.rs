//! An info object: hints as pairs of strings. The library keeps them, and acts on none.
//!
//! Open MPI: `ompi/info`.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::abi::*;
use crate::error::Result;
use crate::handle::object;

#[derive(Default)]
pub struct Info(pub Mutex<BTreeMap<Vec<u8>, Vec<u8>>>);

object!(Info, "info object", MPI_INFO_NULL, MPI_ERR_INFO);

impl Info {
    /// What `MPI_INFO_ENV` holds.
    pub fn of_environment(ranks: usize, host: &str) -> Self {
        let mut arguments =
            std::env::args_os().map(|argument| argument.to_string_lossy().into_owned());
        let pairs = [
            ("command", arguments.next().unwrap_or_default()),
            ("argv", arguments.collect::<Vec<_>>().join(" ")),
            ("maxprocs", ranks.to_string()),
            ("host", host.to_owned()),
        ];
        Self(Mutex::new(pairs.map(|(key, value)| (key.into(), value.into())).into()))
    }

    /// Checks an argument that gives a call its hints, and may be `MPI_INFO_NULL`.
    pub fn check_hints(info: MPI_Info) -> Result<()> {
        if info == MPI_INFO_NULL { Ok(()) } else { info.get("info").map(drop) }
    }
}
