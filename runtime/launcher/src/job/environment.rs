//! The environment variables that ranks get from mpirun.

use std::env;
use std::ffi::OsString;

use glassmpi::rte::VIRTUAL_NODE_VARIABLE;
use glassmpi::{Rank, mca};

use crate::Options;
use crate::map::Map;
use crate::protocol::Variables;

/// The starts of the names that go to other hosts over ssh. The rest is the login's own.
const ALWAYS_SENT: &[&str] = &["GLASS_", "OMPI_", "OMP_", "PATH=", "LD_LIBRARY_PATH="];

/// The starts of the names that describe one host, or that its scheduler sets there.
const NEVER_SENT: &[&str] = &["PBS_", "SLURM", "SSH_", "XDG_", "HOSTNAME=", "TMPDIR=", "DISPLAY="];

/// What `--mca` and `-x` ask for.
pub fn asked_for(
    options: &Options,
    parameters: &[(String, String)],
    notices: &mut Vec<String>,
) -> Result<Variables, String> {
    let carrier = |(name, value): &(String, String)| {
        (mca::variable_for_command_line(name.trim()).into(), value.into())
    };
    let mut variables: Variables = parameters.iter().map(carrier).collect();
    for export in &options.export {
        match export.split_once('=') {
            Some(("", _)) => return Err(format!("-x {export} names no variable")),
            Some((name, value)) => variables.push((name.into(), value.into())),
            None => match env::var_os(export) {
                Some(value) => variables.push((export.into(), value)),
                None => notices.push(format!("ignoring -x {export}: no such variable is set")),
            },
        }
    }
    Ok(variables)
}

/// The part of mpirun's environment that ranks on other hosts get. A batch script expects all that
/// it exported to arrive, which `pbs_tmrsh` would not see to.
pub fn for_other_hosts(in_batch_job: bool) -> Variables {
    let is_sent = |(name, _): &(OsString, OsString)| {
        let assignment = format!("{}=", name.display());
        let among = |starts: &[&str]| starts.iter().any(|start| assignment.starts_with(start));
        name != VIRTUAL_NODE_VARIABLE && (among(ALWAYS_SENT) || in_batch_job && !among(NEVER_SENT))
    };
    env::vars_os().filter(is_sent).collect()
}

// ANCHOR: of_rank
/// What tells a rank who it is. Its node adds the numbers of its two sockets.
pub fn of_rank(map: &Map, rank: Rank) -> Variables {
    let node = &map.nodes[map.node_of[rank]];
    let local_rank = node.ranks.partition_point(|&other| other < rank);
    let numbers = [
        ("PMI_RANK", rank),
        ("PMI_SIZE", map.size()),
        ("OMPI_COMM_WORLD_RANK", rank),
        ("OMPI_COMM_WORLD_SIZE", map.size()),
        ("OMPI_COMM_WORLD_LOCAL_RANK", local_rank),
        ("OMPI_COMM_WORLD_LOCAL_SIZE", node.ranks.len()),
    ];
    let mut variables = Vec::from(numbers.map(|(name, n)| (name.into(), n.to_string().into())));
    if map.emulated {
        variables.push((VIRTUAL_NODE_VARIABLE.into(), node.host.name.clone().into()));
    }
    variables
}
// ANCHOR_END: of_rank
