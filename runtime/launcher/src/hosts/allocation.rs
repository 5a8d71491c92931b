//! The nodes that PBS or Slurm has given the job that mpirun runs in.
//!
//! Open MPI: `orte/mca/ras/tm` and `orte/mca/ras/slurm`.

use std::{env, iter};

use glassmpi::rte::MAX_RANKS;

use super::{Host, hostfile};
use crate::options::count;

const PBS_NODES: &str = "PBS_NODEFILE";
const SLURM_NODES: &str = "SLURM_JOB_NODELIST";
const SLURM_SLOTS: &str = "SLURM_TASKS_PER_NODE";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheduler {
    Pbs,
    Slurm,
}

impl Scheduler {
    /// Slurm comes first, because it can imitate PBS's variables but has no `pbs_tmrsh`. A
    /// rehearsal of a PBS job may itself be running under Slurm, though.
    pub(super) fn detect(rehearsal: bool) -> Option<Self> {
        let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
        let slurm = is_set(SLURM_NODES).then_some(Self::Slurm);
        let pbs = is_set(PBS_NODES).then_some(Self::Pbs);
        if rehearsal { pbs.or(slurm) } else { slurm.or(pbs) }
    }

    pub(super) fn hosts(self) -> Result<Vec<Host>, String> {
        let variable = |name| env::var(name).unwrap_or_default();
        match self {
            Self::Pbs => hostfile::read(variable(PBS_NODES).as_ref())
                .map_err(|why| format!("{why} (this is the PBS job's {PBS_NODES})")),
            Self::Slurm => {
                let (nodes, slots) = (variable(SLURM_NODES), variable(SLURM_SLOTS));
                slurm_hosts(&nodes, &slots).ok_or(format!(
                    "cannot read this Slurm job's {SLURM_NODES}={nodes} with \
                     {SLURM_SLOTS}={slots}; they must list the same number of nodes, up to the \
                     limit of {MAX_RANKS}"
                ))
            }
        }
    }
}

/// Pairs a list such as `node[1-3],big` with counts such as `2(x3),8`.
fn slurm_hosts(nodes: &str, slots: &str) -> Option<Vec<Host>> {
    let mut depth = 0;
    let comma_outside_brackets = |c| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        c == ',' && depth == 0
    };
    let mut names = Vec::new();
    for pattern in nodes.split(comma_outside_brackets) {
        expand(pattern, &mut names)?;
    }
    let mut names = names.iter();
    let mut hosts = Vec::new();
    for run in slots.split(',') {
        let (slots, times) = run.trim_end_matches(')').split_once("(x").unwrap_or((run, "1"));
        for slots in iter::repeat_n(count(slots).ok()?, count(times).ok()?) {
            hosts.push(Host::new(names.next()?, slots));
        }
    }
    names.next().is_none().then_some(hosts)
}

/// Adds the names that a pattern such as `rack[1-2]n[08-10,12]` stands for.
fn expand(pattern: &str, names: &mut Vec<String>) -> Option<()> {
    let Some((before, rest)) = pattern.split_once('[') else {
        hostfile::check_name("host", pattern).ok()?;
        names.push(pattern.to_owned());
        return (names.len() <= MAX_RANKS).then_some(());
    };
    let (ranges, after) = rest.split_once(']')?;
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let width = first.len();
        let numbers = first.parse::<u64>().ok()?..=last.parse().ok()?;
        for number in Some(numbers).filter(|numbers| !numbers.is_empty())? {
            expand(&format!("{before}{number:0width$}{after}"), names)?;
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slurms_compressed_lists_are_expanded() {
        let hosts = slurm_hosts("r[1-2]n[09-10],big,x[1,3]", "2(x4),8,1(x2)").unwrap();
        let shown: Vec<_> = hosts.iter().map(|h| format!("{}:{}", h.name, h.slots)).collect();
        assert_eq!(shown.join(" "), "r1n09:2 r1n10:2 r2n09:2 r2n10:2 big:8 x1:1 x3:1");
    }

    #[test]
    fn a_wrong_or_absurd_list_is_refused() {
        for (nodes, slots) in [
            ("n[1-2]", "1"),
            ("n", "1,1"),
            ("n[1-99999999999]", "1"),
            ("n[", "1"),
            ("n[1-99999999999][2-1]", "1"),
        ] {
            assert_eq!(slurm_hosts(nodes, slots), None, "{nodes}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_list_gives_safe_hosts_or_none(
            nodes in r"(n|\[[0-9]-[0-9]\]|[-,;\[\]0-9é]){1,6}",
            slots in r"[0-4](\(x[0-9]\))?(,[0-9(x)]){0,2}",
        ) {
            for host in slurm_hosts(&nodes, &slots).unwrap_or_default() {
                assert!(host.slots > 0 && hostfile::check_name("host", &host.name).is_ok());
            }
        }
    }
}
