//! One call of any collective, with inputs that differ everywhere, and its answer worked out serially.

use std::cell::Cell;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::coll::simulator::{Outcome, SimulatedComm, Simulator};
use crate::coll::tuned::Tuned;
use crate::coll::{Blocks, Collective, Kind, PointToPoint, Reduction, SendBlocks};
use crate::{Rank, Result};

/// What a buffer holds before the call, and afterwards wherever the call may not write.
const UNTOUCHED: u32 = 0xdead_beef;

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub kind: Kind,
    pub simulator: Simulator,
    pub root: Rank,
    /// The elements in a block or a vector.
    pub count: usize,
    /// Whether, where the collective allows it, blocks differ in length and some are empty.
    pub ragged: bool,
    pub in_place: bool,
    pub commutative: bool,
}

/// Composes the maps x -> ax + b that the halves of each element stand for. Order matters.
fn compose(left: u32, right: u32) -> u32 {
    let (a, b, c, d) = (left >> 16 | 1, left & 0xffff, right >> 16 | 1, right & 0xffff);
    (a * c) << 16 | (c * b + d) & 0xffff
}

impl Case {
    /// Runs the case, and panics unless every rank's buffer ends as it should.
    pub fn run(&self, tuned: &Tuned) -> Outcome<()> {
        let entered = Cell::new(0);
        let outcome = self.simulator.run(async |comm| {
            entered.set(entered.get() + 1);
            let (got, expected) = self.run_rank(comm, tuned).await?;
            assert_eq!(got, expected);
            assert!(self.kind != Kind::Barrier || entered.get() == comm.size(), "left early");
            Ok(())
        });
        outcome.unwrap_or_else(|failure| panic!("{failure}\nin {self:?}\nwith {tuned:?}"))
    }

    /// The block that `from` has for `to`. The length is symmetric, as an alltoallv in place needs.
    fn block(&self, from: Rank, to: Rank) -> Vec<u32> {
        let may_differ = self.kind.is_v_form() || self.kind == Kind::ReduceScatter;
        let length = if self.ragged && may_differ { (from + to) * 3 % 4 } else { 1 } * self.count;
        values(from * 64 + to, length)
    }

    /// A buffer of these blocks, and their places: end to end, or in a v form backwards with gaps.
    fn buffer(&self, block: impl Fn(Rank) -> Vec<u32>) -> (Vec<u32>, Vec<Range<usize>>) {
        let (size, gap) = (self.simulator.ranks, usize::from(self.kind.is_v_form()));
        let (mut buffer, mut ranges) = (Vec::new(), vec![0..0; size]);
        for rank in (0..size).map(|place| if gap == 0 { place } else { size - 1 - place }) {
            let start = buffer.len();
            buffer.extend(block(rank));
            ranges[rank] = 4 * start..4 * buffer.len();
            buffer.extend([UNTOUCHED].repeat(gap));
        }
        (buffer, ranges)
    }

    fn blocks<'a>(&self, buffer: &'a mut [u32], at: Vec<Range<usize>>) -> Result<Blocks<'a>> {
        match self.kind.is_v_form() {
            true => Blocks::placed(cast_slice_mut(buffer), at),
            false => Blocks::even(cast_slice_mut(buffer), at.len()),
        }
    }

    fn send_blocks<'a>(&self, buffer: &'a [u32], at: Vec<Range<usize>>) -> Result<SendBlocks<'a>> {
        match self.kind.is_v_form() {
            true => SendBlocks::placed(cast_slice(buffer), at),
            false => SendBlocks::even(cast_slice(buffer), at.len()),
        }
    }

    /// This rank's receive buffer after the call, and what it should be.
    async fn run_rank(&self, comm: &SimulatedComm, tuned: &Tuned) -> Result<(Vec<u32>, Vec<u32>)> {
        let (rank, root, kind) = (comm.rank(), self.root, self.kind);
        let run = async |call: Collective<'_>| {
            call.check(rank, comm.size())?;
            tuned.run(comm, call).await
        };
        let has_root =
            matches!(kind, Kind::Gather | Kind::Gatherv | Kind::Scatter | Kind::Scatterv);
        let copies = !self.in_place || has_root && rank != root;
        match kind {
            Kind::Barrier => run(Collective::Barrier).await.map(|()| (vec![], vec![])),
            Kind::Bcast => {
                let mut got = self.block(rank, 0);
                run(Collective::Bcast { buffer: cast_slice_mut(&mut got), root }).await?;
                Ok((got, self.block(root, 0)))
            }
            Kind::Gather | Kind::Gatherv | Kind::Allgather | Kind::Allgatherv => {
                let own = self.block(rank, 0);
                let (mut got, at) = self.buffer(|from| match from == rank && !copies {
                    true => own.clone(),
                    false => blank(&self.block(from, 0)),
                });
                let gathers = !has_root || rank == root;
                let expected =
                    if gathers { self.buffer(|from| self.block(from, 0)).0 } else { got.clone() };
                let (send, recv) = (copies.then_some(cast_slice(&own)), self.blocks(&mut got, at)?);
                run(match kind {
                    Kind::Allgather => Collective::Allgather { send, recv },
                    Kind::Allgatherv => Collective::Allgatherv { send, recv },
                    Kind::Gather => {
                        Collective::Gather { send, recv: gathers.then_some(recv), root }
                    }
                    _ => Collective::Gatherv { send, recv: gathers.then_some(recv), root },
                })
                .await?;
                Ok((got, expected))
            }
            Kind::Scatter | Kind::Scatterv => {
                let (all, at) = self.buffer(|to| self.block(root, to));
                let expected = self.block(root, rank);
                let mut got = if copies { blank(&expected) } else { expected.clone() };
                let send = Some(self.send_blocks(&all, at)?).filter(|_| rank == root);
                let recv = copies.then_some(cast_slice_mut(&mut got));
                run(match kind {
                    Kind::Scatter => Collective::Scatter { send, recv, root },
                    _ => Collective::Scatterv { send, recv, root },
                })
                .await?;
                Ok((got, expected))
            }
            Kind::Alltoall | Kind::Alltoallv => {
                let (all, at) = self.buffer(|to| self.block(rank, to));
                let mut got = if copies { blank(&all) } else { all.clone() };
                let send = Some(self.send_blocks(&all, at.clone())?).filter(|_| copies);
                let recv = self.blocks(&mut got, at)?;
                run(match kind {
                    Kind::Alltoall => Collective::Alltoall { send, recv },
                    _ => Collective::Alltoallv { send, recv },
                })
                .await?;
                Ok((got, self.buffer(|from| self.block(from, rank)).0))
            }
            _ => self.run_reduction(rank, run).await,
        }
    }

    async fn run_reduction(
        &self,
        rank: Rank,
        run: impl AsyncFn(Collective<'_>) -> Result<()>,
    ) -> Result<(Vec<u32>, Vec<u32>)> {
        let (size, root, kind) = (self.simulator.ranks, self.root, self.kind);
        let (function, op): (fn(u32, u32) -> u32, _) = match self.commutative {
            true => (u32::wrapping_add, &Reduction::builtin("sum", u32::wrapping_add)),
            false => (compose, &Reduction::elementwise(false, compose)),
        };
        let (all_blocks, at) = self.buffer(|to| self.block(0, to));
        let lengths = &at.iter().map(Range::len).collect::<Vec<_>>();
        let (length, part) = match kind {
            Kind::ReduceScatter => (all_blocks.len(), at[rank].start / 4..at[rank].end / 4),
            _ => (self.count, 0..self.count),
        };
        let ranks = match kind {
            Kind::Scan => 0..rank + 1,
            Kind::Exscan => 0..rank,
            Kind::Reduce if rank != root => 0..0,
            _ => 0..size,
        };

        let input = values(rank, length);
        let copies = !self.in_place || kind == Kind::Reduce && rank != root;
        let mut got = if copies { blank(&input[part.clone()]) } else { input.clone() };
        let serial = |index| ranks.clone().map(|from| value(from, index)).reduce(function);
        let expected: Option<Vec<u32>> = part.clone().map(serial).collect();
        let expected = expected.unwrap_or(got.clone());

        let (send, recv) = (copies.then_some(cast_slice(&input)), cast_slice_mut(&mut got));
        run(match kind {
            Kind::Reduce => Collective::Reduce { send, recv, op, root },
            Kind::Allreduce => Collective::Allreduce { send, recv, op },
            Kind::ReduceScatter => Collective::ReduceScatter { send, recv, lengths, op },
            Kind::Scan => Collective::Scan { send, recv, op },
            _ => Collective::Exscan { send, recv, op },
        })
        .await?;
        got.truncate(part.len());
        Ok((got, expected))
    }
}

fn value(series: usize, index: usize) -> u32 {
    let mixed = ((series << 16 | index) as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed >> 32) as u32
}

fn values(series: usize, length: usize) -> Vec<u32> {
    (0..length).map(|index| value(series, index)).collect()
}

fn blank(like: &[u32]) -> Vec<u32> {
    vec![UNTOUCHED; like.len()]
}
