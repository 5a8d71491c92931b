//! Which CPUs each of a machine's ranks may run on.
//!
//! Invariant: only CPUs that the launcher itself may use are handed out, so a scheduler's cpuset
//! or `taskset` is obeyed. Open MPI: `orte/mca/rmaps/base/rmaps_base_binding.c`, over hwloc.

use std::collections::BTreeMap;
use std::fs;

use rustix::thread::{CpuSet, sched_getaffinity};

use crate::BindTo;
use crate::map::ranges;

/// What Linux calls a CPU: a core, or one of a core's hardware threads.
#[derive(Clone, Copy)]
struct Cpu {
    number: usize,
    socket: usize,
    core: usize,
}

/// For each rank its CPUs, or `None` to leave it unbound.
pub fn plan(bind_to: Option<BindTo>, ranks: usize) -> Result<Vec<Option<Vec<usize>>>, String> {
    let allowed = sched_getaffinity(None)
        .map_err(|error| format!("cannot tell which CPUs may be used: {error}"))?;
    let locate = |number| {
        let read = |what| {
            let path = format!("/sys/devices/system/cpu/cpu{number}/topology/{what}");
            fs::read_to_string(path).ok()?.trim().parse().ok()
        };
        let (socket, core) = (read("physical_package_id"), read("core_id"));
        Cpu { number, socket: socket.unwrap_or(0), core: core.unwrap_or(number) }
    };
    let numbers = (0..CpuSet::MAX_CPU).filter(|&number| allowed.is_set(number));
    Ok(share_out(&numbers.map(locate).collect::<Vec<_>>(), bind_to, ranks))
}

// ANCHOR: share_out
fn share_out(cpus: &[Cpu], bind_to: Option<BindTo>, ranks: usize) -> Vec<Option<Vec<usize>>> {
    let mut cores = group(cpus, |cpu| (cpu.socket, cpu.core));
    if cores.len() < ranks {
        // Ranks must share cores, so let each hardware thread count as one.
        cores = cores.concat().into_iter().map(|thread| vec![thread]).collect();
    }
    let sockets = group(cpus, |cpu| (cpu.socket, 0));
    let share = cores.len() / ranks;
    let cpus_of = |rank: usize| match bind_to {
        Some(BindTo::None) => None,
        Some(BindTo::Core) => Some(cores[rank % cores.len()].clone()),
        Some(BindTo::Socket) => Some(sockets[rank % sockets.len()].clone()),
        None if share == 0 => None,
        None => Some(cores[rank * cores.len() / ranks..][..share].concat()),
    };
    (0..ranks).map(cpus_of).collect()
}
// ANCHOR_END: share_out

fn group(cpus: &[Cpu], key: impl Fn(&Cpu) -> (usize, usize)) -> Vec<Vec<usize>> {
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    cpus.iter().for_each(|cpu| groups.entry(key(cpu)).or_default().push(cpu.number));
    groups.into_values().collect()
}

/// For `--report-bindings`.
pub fn describe(cpus: Option<&[usize]>) -> String {
    let mut cpus = cpus.unwrap_or_default().to_vec();
    cpus.sort_unstable();
    match cpus.as_slice() {
        [] => "not bound".into(),
        [cpu] => format!("bound to CPU {cpu}"),
        cpus => format!("bound to CPUs {}", ranges(cpus)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On two sockets of two cores of two threads, numbered as Linux does.
    fn bound(bind_to: Option<BindTo>, ranks: usize) -> String {
        let cpu = |number| Cpu { number, socket: number / 2 % 2, core: number % 2 };
        let plan = share_out(&(0..8).map(cpu).collect::<Vec<_>>(), bind_to, ranks);
        let last_word = |cpus: &Option<Vec<usize>>| {
            describe(cpus.as_deref()).rsplit(' ').next().unwrap().replace("bound", "any")
        };
        plan.iter().map(last_word).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn by_default_ranks_get_equal_shares_or_nothing() {
        assert_eq!(bound(None, 1), "0-7");
        assert_eq!(bound(None, 2), "0-1,4-5 2-3,6-7");
        assert_eq!(bound(None, 3), "0,4 1,5 2,6");
        assert_eq!(bound(None, 8), "0 4 1 5 2 6 3 7");
        assert_eq!(bound(None, 9), ["any"; 9].join(" "));
    }

    #[test]
    fn cores_and_sockets_are_taken_in_turn() {
        assert_eq!(bound(Some(BindTo::Core), 2), "0,4 1,5");
        assert_eq!(bound(Some(BindTo::Core), 9), "0 4 1 5 2 6 3 7 0");
        assert_eq!(bound(Some(BindTo::Socket), 3), "0-1,4-5 2-3,6-7 0-1,4-5");
        assert_eq!(bound(Some(BindTo::None), 2), "any any");
    }
}
