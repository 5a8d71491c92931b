//! How many CPUs a job can really have, and who else is using them.

use std::collections::HashMap;
use std::time::{Duration, Instant};
use std::{fs, thread};

use glassmpi::rte::machine;

use super::Finding;
use crate::units;

const WATCH: Duration = Duration::from_millis(300);
/// The share of a CPU that makes a process count as busy.
const BUSY: f64 = 0.1;
const MOST_NAMED: usize = 5;

pub(super) fn count() -> Finding {
    judge_count(machine::allowed_cpus().len(), machine::cpu_quota())
}

fn judge_count(allowed: usize, quota: Option<f64>) -> Finding {
    let limit =
        quota.map_or("no cgroup quota".into(), |quota| format!("a cgroup quota of {quota:.1}"));
    let found = format!("{} allowed, and {limit}", units::count(allowed, "CPU"));
    if let Some(quota) = quota.filter(|&quota| quota < allowed as f64) {
        let ranks = units::count((quota as usize).max(1), "rank");
        let advice = format!(
            "A job that uses up the quota is paused for milliseconds. Time at most {ranks}, or \
             raise the quota (`--cpus` in Docker)."
        );
        Finding::warning(found, advice)
    } else if allowed < 2 {
        Finding::note(found, "Any number of ranks will run, but by turns: time them elsewhere.")
    } else {
        Finding::fine(found)
    }
}

pub(super) fn busy_processes() -> Finding {
    let (started, before) = (Instant::now(), cpu_ticks());
    thread::sleep(WATCH);
    let after = cpu_ticks();
    let all_ticks =
        started.elapsed().as_secs_f64() * rustix::param::clock_ticks_per_second() as f64;
    let share = |(pid, (name, ticks)): (u32, (String, u64))| {
        let used = ticks.saturating_sub(before.get(&pid).map_or(0, |earlier| earlier.1));
        (used as f64 / all_ticks, format!("{name} (pid {pid})"))
    };
    let others = after.into_iter().filter(|&(pid, _)| pid != std::process::id());
    judge_shares(others.map(share).collect())
}

fn judge_shares(mut shares: Vec<(f64, String)>) -> Finding {
    shares.retain(|&(share, _)| share >= BUSY);
    if shares.is_empty() {
        return Finding::fine(format!("none that can be seen uses {:.0}% of a CPU", BUSY * 100.0));
    }
    shares.sort_by(|a, b| b.0.total_cmp(&a.0));
    let named =
        shares.iter().take(MOST_NAMED).map(|(share, who)| format!("{who} {:.0}%", share * 100.0));
    let rest =
        (shares.len() > MOST_NAMED).then(|| format!("and {} more", shares.len() - MOST_NAMED));
    Finding::warning(
        named.chain(rest).collect::<Vec<_>>().join(", "),
        "A rank that shares its CPU holds up every collective, and timings jitter. Wait for these \
         or end them, or start fewer ranks than there are CPUs.",
    )
}

/// Each process's name and the CPU time that it has used.
fn cpu_ticks() -> HashMap<u32, (String, u64)> {
    let process = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        Some((pid, parse_stat(&fs::read_to_string(entry.path().join("stat")).ok()?)?))
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(process).collect()
}

/// Reads `PID (NAME) STATE ...`, whose 14th and 15th fields are the user and system time.
fn parse_stat(stat: &str) -> Option<(String, u64)> {
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
    let ticks = rest.split_whitespace().skip(11).take(2).map(|ticks| ticks.parse::<u64>().ok());
    Some((name.into(), ticks.sum::<Option<u64>>()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_quota_below_the_cpus_is_a_warning() {
        assert!(judge_count(8, Some(2.5)).advice().unwrap().contains("at most 2 ranks"));
        assert_eq!(
            [judge_count(2, Some(2.0)).status(), judge_count(1, None).status()],
            ["ok", "note"]
        );
    }

    #[test]
    fn the_busiest_processes_are_named_first() {
        let stat = "7 (a) b) R 1 7 7 0 -1 4194304 90 0 0 0 30 12 0 0 20 0 1";
        assert_eq!(parse_stat(stat), Some(("a) b".into(), 42)));
        let shares =
            [(0.5, "half"), (0.01, "idle"), (1.0, "full")].map(|(share, who)| (share, who.into()));
        assert_eq!(judge_shares(shares.into()).found, "full 100%, half 50%");
    }
}
