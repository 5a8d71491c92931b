//! Which rank goes to which node. Open MPI: `orte/mca/rmaps/round_robin`.

use glassmpi::Rank;
use glassmpi::rte::MAX_RANKS;

use crate::hosts::{Host, Pool, Scheduler};
use crate::{MapBy, Options};

/// More ranks than this on one machine are a typing mistake that would bring it down.
pub const MAX_RANKS_PER_HOST: usize = 2048;

/// A host or virtual node, with at least one rank.
#[derive(Debug)]
pub struct Node {
    pub host: Host,
    pub ranks: Vec<Rank>,
}

/// The place of every rank.
#[derive(Debug)]
pub struct Map {
    pub nodes: Vec<Node>,
    /// For each rank, the index of its node.
    pub node_of: Vec<usize>,
    /// Whether the nodes are virtual nodes of this machine.
    pub emulated: bool,
    pub scheduler: Option<Scheduler>,
}

impl Map {
    pub fn new(pool: Pool, options: &Options) -> Result<Self, String> {
        let by_node = options.bynode || options.map_by == Some(MapBy::Node);
        let mut node_of = deal(&pool, options, by_node)?;
        if !by_node {
            node_of.sort_unstable();
        }
        let hosts = pool.hosts.into_iter();
        let mut nodes: Vec<_> = hosts.map(|host| Node { host, ranks: Vec::new() }).collect();
        for (rank, &node) in node_of.iter().enumerate() {
            nodes[node].ranks.push(rank);
        }
        // Hosts are filled from the first, so only the last can be left empty.
        nodes.retain(|node| !node.ranks.is_empty());

        let fullest = nodes.iter().map(|node| node.ranks.len()).max().unwrap_or(0);
        let on_one_host = if pool.emulated { node_of.len() } else { fullest };
        if on_one_host > MAX_RANKS_PER_HOST {
            return Err(format!(
                "{on_one_host} ranks on one host are over the limit of {MAX_RANKS_PER_HOST}\n\
                 try: a smaller -np, or more hosts"
            ));
        }
        Ok(Self { nodes, node_of, emulated: pool.emulated, scheduler: pool.scheduler })
    }

    pub fn size(&self) -> usize {
        self.node_of.len()
    }

    pub fn node_name(&self, rank: Rank) -> &str {
        &self.nodes[self.node_of[rank]].host.name
    }

    /// Such as `rank 3 on beta`.
    pub fn describe(&self, rank: Rank) -> String {
        format!("rank {rank} on {}", self.node_name(rank))
    }
}

// ANCHOR: deal
/// Picks a host for each rank: first into free slots, then evenly among those that allow more.
fn deal(pool: &Pool, options: &Options, by_node: bool) -> Result<Vec<usize>, String> {
    let per_node = match options.map_by {
        Some(MapBy::PerNode(ranks)) => Some(ranks),
        _ => options.npernode.or(options.pernode.then_some(1)),
    };
    let ceiling = |host: &Host| host.max_slots.into_iter().chain(per_node).min();
    let slots = |host: &Host| per_node.unwrap_or(host.slots);
    let size = options.np.unwrap_or_else(|| pool.hosts.iter().map(slots).sum());
    if size > MAX_RANKS {
        return Err(format!("{size} slots are over the limit of {MAX_RANKS} ranks\ntry: -np N"));
    }

    let mut dealt = Vec::new();
    let mut taken = vec![0; pool.hosts.len()];
    for overfilling in [false, true] {
        let at_a_time = if by_node || overfilling { 1 } else { size };
        loop {
            let before = dealt.len();
            for (index, host) in pool.hosts.iter().enumerate() {
                let wanted = if overfilling { size } else { slots(host) };
                let room = wanted.min(ceiling(host).unwrap_or(size)) - taken[index];
                let ranks = room.min(at_a_time).min(size - dealt.len());
                dealt.extend(std::iter::repeat_n(index, ranks));
                taken[index] += ranks;
            }
            if dealt.len() == before {
                break;
            }
        }
    }
    if dealt.len() < size {
        return Err(too_many(pool, options, per_node, size, dealt.len()));
    }
    Ok(dealt)
}
// ANCHOR_END: deal

fn too_many(
    pool: &Pool,
    options: &Options,
    per_node: Option<usize>,
    size: usize,
    room: usize,
) -> String {
    let nodes = pool.hosts.len();
    let (limit, remedy) = match (per_node, pool.scheduler) {
        (Some(ranks), _) if ranks * nodes == room => {
            (format!("{ranks} on each of {nodes} nodes make"), "a larger -npernode")
        }
        (_, Some(scheduler)) if !options.oversubscribe => match scheduler {
            Scheduler::Pbs => {
                ("this PBS job has slots for".into(), "more mpiprocs, or --oversubscribe")
            }
            Scheduler::Slurm => {
                ("this Slurm job has slots for".into(), "more --ntasks, or --oversubscribe")
            }
        },
        _ => ("the hostfile's max_slots allow".into(), "a larger max_slots"),
    };
    format!("{size} ranks were asked for, but {limit} only {room}\ntry: fewer ranks, or {remedy}")
}

/// Rising numbers, with runs shortened: `0-3,8`.
pub fn ranges(numbers: &[usize]) -> String {
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command_line::tests::options;

    /// The ranks of hosts with 2 slots (3 at most), 1 slot and 2 slots.
    fn map(line: &str) -> Result<String, String> {
        let first = Host { max_slots: Some(3), ..Host::new("a", 2) };
        let hosts = vec![first, Host::new("b", 1), Host::new("c", 2)];
        let map = Map::new(Pool { hosts, scheduler: None, emulated: false }, &options(line))?;
        Ok(map.nodes.iter().map(|node| ranges(&node.ranks)).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn ranks_fill_slots_and_then_spread_evenly() {
        for (line, expected) in [
            ("", "0-1 2 3-4"),
            ("-np 2", "0-1"),
            ("-np 12", "0-2 3-6 7-11"),
            ("-bynode", "0,3 1 2,4"),
            ("--map-by node -np 7", "0,3,5 1,6 2,4"),
            ("-npernode 2", "0-1 2-3 4-5"),
            ("--map-by ppr:1:node -np 2", "0 1"),
        ] {
            assert_eq!(map(line).as_deref(), Ok(expected), "{line}");
        }
    }

    #[test]
    fn a_limit_is_named() {
        assert!(map("-npernode 1 -np 4").unwrap_err().contains("1 on each of 3 nodes make only 3"));
        assert!(map("-npernode 4").unwrap_err().contains("max_slots allow only 11"));
        assert!(map("-np 9000").unwrap_err().contains("limit of 2048"));
    }
}
