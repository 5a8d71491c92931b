//! The benchmarks: who sends what to whom. Their names and patterns are those of Intel's IMB.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use glassmpi::coll::Kind;
use glassmpi::mca::parse;
use glassmpi::{Comm, Rank, Result};
use glassmpi_tools::timing::{self, Conditions, Effort, Timing};

const TAG: i32 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Benchmark {
    /// Rank 0 sends to rank 1, which answers. The time is half that of the round trip.
    PingPong,
    /// In a ring, every rank sends to its right and receives from its left.
    Sendrecv,
    /// In a ring, every rank swaps messages with both of its neighbours.
    Exchange,
    Collective(Kind),
}

use Benchmark::*;

// ANCHOR: patterns
fn ping_pong(comm: &Comm, send: &[u8], recv: &mut [u8]) -> Result<()> {
    if comm.rank() == 0 {
        comm.send(send, 1, TAG)?;
        comm.recv(recv, 1, TAG)?;
    } else {
        comm.recv(recv, 0, TAG)?;
        comm.send(send, 0, TAG)?;
    }
    Ok(())
}

fn sendrecv(comm: &Comm, send: &[u8], recv: &mut [u8]) -> Result<()> {
    let [left, right] = neighbours(comm.rank(), comm.size());
    comm.sendrecv(send, right, TAG, recv, left, TAG).map(drop)
}

fn exchange(comm: &Comm, send: &[u8], recv: &mut [u8]) -> Result<()> {
    let [left, right] = neighbours(comm.rank(), comm.size());
    comm.scope(|scope| {
        let _sends = [scope.isend(send, left, TAG)?, scope.isend(send, right, TAG)?];
        comm.recv(recv, left, TAG)?;
        comm.recv(recv, right, TAG).map(drop)
    })
}
// ANCHOR_END: patterns

fn neighbours(rank: Rank, ranks: usize) -> [Rank; 2] {
    [(rank + ranks - 1) % ranks, (rank + 1) % ranks]
}

impl Benchmark {
    pub fn all() -> impl Iterator<Item = Self> {
        [PingPong, Sendrecv, Exchange].into_iter().chain(Kind::ALL.map(Collective))
    }

    pub fn time(self, comm: &Comm, bytes: usize, effort: Effort) -> Result<Timing> {
        let pattern = match self {
            PingPong => ping_pong,
            Sendrecv => sendrecv,
            Exchange => exchange,
            Collective(kind) => return timing::time_collective(comm, kind, bytes, effort),
        };
        // Zeros would all be one shared page, which is too quick to read.
        let (send, mut recv) = (vec![1; bytes], vec![2; bytes]);
        let Timing { calls, min, max, mean } =
            timing::measure(comm, effort, |_| pattern(comm, &send, &mut recv))?;
        let trips = if self == PingPong { 2.0 } else { 1.0 };
        Ok(Timing { calls, min: min / trips, max: max / trips, mean: mean / trips })
    }

    /// How many of a job's ranks take part.
    pub fn ranks(self, in_job: usize) -> usize {
        if self == PingPong { 2 } else { in_job }
    }

    /// The ranks that `rank` may send to.
    pub fn peers(self, rank: Rank, ranks: usize) -> Vec<Rank> {
        match self {
            PingPong if rank < 2 => vec![1 - rank],
            PingPong => Vec::new(),
            Sendrecv | Exchange => neighbours(rank, ranks).into(),
            Collective(_) => (0..ranks).collect(),
        }
    }

    pub fn size_in_use(self, bytes: usize) -> usize {
        if let Collective(kind) = self { timing::size_in_use(kind, bytes) } else { bytes }
    }

    pub fn memory(self, ranks: usize, bytes: usize) -> u64 {
        match self {
            Collective(kind) => timing::memory_needed(kind, ranks, bytes),
            _ => 2 * bytes as u64,
        }
    }

    /// The bytes that count towards the bandwidth: all that pass into and out of one rank.
    pub fn turnover(self, bytes: usize) -> Option<usize> {
        match self {
            PingPong => Some(bytes),
            Sendrecv => Some(2 * bytes),
            Exchange => Some(4 * bytes),
            Collective(_) => None,
        }
    }

    /// The time that the emulated link alone would take. For a collective it is that of one
    /// message, since the number of rounds depends on the algorithm.
    pub fn nominal(self, conditions: &Conditions, bytes: usize) -> Option<Duration> {
        let messages = if self == Exchange { conditions.peers_over_links } else { 1 };
        Some(conditions.link?.one_way(messages * bytes))
    }
}

impl fmt::Display for Benchmark {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Collective(kind) = self else { return write!(formatter, "{self:?}") };
        let (initial, rest) = kind.name().split_at(1);
        write!(formatter, "{}{rest}", initial.to_uppercase())
    }
}

impl FromStr for Benchmark {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let names: Vec<String> = Self::all().map(|one| one.to_string()).collect();
        let known: Vec<_> = names.iter().map(String::as_str).zip(Self::all()).collect();
        parse::choice(text.trim(), &known)
    }
}
