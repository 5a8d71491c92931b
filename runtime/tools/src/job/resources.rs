//! The values of PBS resources: chunks of a node, amounts of memory, and spans of time.
//!
//! Invariant: every number is bounded as it is read, so sums and products of them cannot overflow.

use std::time::Duration;

/// The most chunks, CPUs or ranks that one number in a directive may ask for.
const LARGEST_COUNT: u64 = 1 << 20;

/// Some like shares of a node: `2:ncpus=4:mpiprocs=4`, or in Torque's words `2:ppn=4`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Chunk {
    pub count: u64,
    pub cpus: u64,
    /// `mpiprocs`, if it was given.
    pub mpiprocs: Option<u64>,
    /// `ompthreads`, if it was given.
    pub threads: Option<u64>,
    /// Bytes of memory in each.
    pub memory: Option<u64>,
    /// Whatever else was asked of it, as typed.
    pub others: Vec<String>,
}

impl Chunk {
    pub fn of_cpus(cpus: u64) -> Self {
        Self { count: 1, cpus, mpiprocs: None, threads: None, memory: None, others: Vec::new() }
    }

    /// The lines that each of them adds to the nodefile.
    pub fn slots(&self) -> u64 {
        self.mpiprocs.unwrap_or(1)
    }
}

/// The value of `select` or of `nodes`.
pub(super) fn chunks(text: &str, is_torque: bool) -> Result<Vec<Chunk>, String> {
    const MOST_KINDS: usize = 1024;
    if text.split('+').count() > MOST_KINDS {
        return Err(format!("more than {MOST_KINDS} kinds of chunk"));
    }
    text.split('+').map(|text| chunk(text, is_torque)).collect()
}

fn chunk(text: &str, is_torque: bool) -> Result<Chunk, String> {
    let mut chunk = Chunk { mpiprocs: is_torque.then_some(1), ..Chunk::of_cpus(1) };
    for (at, part) in text.split(':').enumerate() {
        match part.to_lowercase().split_once('=') {
            Some(("ppn", cpus)) if is_torque => {
                chunk.cpus = count(cpus, 1)?;
                chunk.mpiprocs = Some(chunk.cpus);
            }
            Some(("ppn", _)) => {
                return Err("ppn belongs to nodes=; write ncpus=N:mpiprocs=N".into());
            }
            Some(("ncpus", cpus)) => chunk.cpus = count(cpus, 1)?,
            Some(("mpiprocs", ranks)) => chunk.mpiprocs = Some(count(ranks, 0)?),
            Some(("ompthreads", threads)) => chunk.threads = Some(count(threads, 1)?),
            Some(("mem", amount)) => chunk.memory = Some(memory(amount)?),
            Some(_) => chunk.others.push(part.into()),
            // Torque also takes a host's name for the count, and bare properties after it.
            None if is_torque && part.starts_with(char::is_alphabetic) => {
                chunk.others.push(part.into())
            }
            None if at == 0 => chunk.count = count(part, 1)?,
            None => return Err(format!("{part:?} should be name=value")),
        }
    }
    Ok(chunk)
}

/// A whole number of at least `least`.
pub(super) fn count(text: &str, least: u64) -> Result<u64, String> {
    let count = text.parse().ok().filter(|count| (least..=LARGEST_COUNT).contains(count));
    count.ok_or(format!("{text:?} should be a whole number from {least} to {LARGEST_COUNT}"))
}

/// The bytes in an amount such as `512mb` or `2GB`.
pub(super) fn memory(text: &str) -> Result<u64, String> {
    let lower = text.to_lowercase();
    let digits = lower.trim_end_matches(char::is_alphabetic);
    let (prefix, word) = match lower[digits.len()..].strip_suffix('w') {
        Some(prefix) => (prefix, 8),
        None => (lower[digits.len()..].trim_end_matches('b'), 1),
    };
    let power = ["", "k", "m", "g", "t", "p"].iter().position(|&known| known == prefix);
    let bytes = || digits.parse::<u64>().ok()?.checked_mul(word << (10 * power?));
    bytes().ok_or(format!("{text:?} should be a whole number and a unit, such as 1500mb or 2gb"))
}

/// A span of time as `[[hours:]minutes:]seconds[.fraction]`.
pub(super) fn walltime(text: &str) -> Result<Duration, String> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let parts: Option<Vec<u32>> = whole.split(':').map(|part| part.parse().ok()).collect();
    let is_digits = fraction.bytes().all(|digit| digit.is_ascii_digit());
    match (parts, format!("0.{fraction}").parse()) {
        (Some(parts), Ok(fraction)) if parts.len() <= 3 && is_digits => {
            let seconds = parts.iter().fold(0, |seconds, &part| seconds * 60 + u64::from(part));
            Ok(Duration::from_secs(seconds) + Duration::from_secs_f64(fraction))
        }
        _ => Err(format!("{text:?} should be hours:minutes:seconds, such as 00:05:00")),
    }
}

/// `HH:MM:SS`, without any fraction of a second.
pub(super) fn clock(time: Duration) -> String {
    let seconds = time.as_secs();
    format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_dialects_give_the_same_chunks() {
        assert_eq!(chunks("2:ncpus=4:mpiprocs=4+mpiprocs=1", false), chunks("2:ppn=4+1", true));
        for wrong in ["", "0", "2:4", "2:ncpus=x", "2:ppn=4", "99999999999", "1:mem=1.5gb"] {
            assert!(chunks(wrong, false).is_err(), "{wrong}");
        }
    }

    #[test]
    fn amounts_and_times_are_read_in_every_form() {
        assert_eq!(["2GB", "3mb", "1kw", "7"].map(memory), [2 << 30, 3 << 20, 8192, 7].map(Ok));
        let seconds =
            ["90", "1:30", "100:00:01.25"].map(|text| walltime(text).unwrap().as_secs_f64());
        assert_eq!(seconds, [90.0, 90.0, 360_001.25]);
        for wrong in ["", "5m", "1:2:3:4", "-1", "1.2e9"] {
            assert!(walltime(wrong).is_err(), "{wrong}");
        }
    }
}
