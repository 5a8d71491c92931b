//! Reduce, allreduce and barrier. Operands are read where they lie, in the other ranks' slots.
//!
//! Cost: a few ranks each combine all p slots, in one round. More ranks combine up a tree into rank
//! 0's slot, in log p rounds. Both keep rank order, so every rank gets the same bits, and the
//! operation need not be commutative. Open MPI: `coll_sm_reduce.c` and `coll_sm_barrier.c`.

use super::bcast::{copy_in, copy_out};
use super::steps::Steps;
use crate::coll::{PointToPoint, Reduction};
use crate::{Rank, Result, site};

/// Up to this many ranks, reading every slot costs less than a second round would.
const FEW_RANKS: usize = 8;

/// A few ranks each wait for every other's stamp. For more, a barrier is an allreduce of nothing.
#[inline(always)]
pub fn barrier(steps: &mut Steps<'_>) -> Result<()> {
    let (rank, size) = (steps.comm.rank(), steps.comm.size());
    if size > FEW_RANKS {
        return allreduce(steps, None, &mut [], &Reduction::builtin("barrier", u8::max));
    }
    steps.step(
        #[inline(always)]
        |step| {
            step.publish(0, |_| Ok(()))?;
            for other in (0..size).filter(|&other| other != rank) {
                step.read(other, 0)?;
            }
            step.all_have_arrived();
            Ok(())
        },
    )
}

#[inline(always)]
pub fn allreduce(
    steps: &mut Steps<'_>,
    send: Option<&[u8]>,
    recv: &mut [u8],
    op: &Reduction,
) -> Result<()> {
    for range in steps.fragments(recv.len(), op.width()) {
        steps.step(
            #[inline(always)]
            |step| {
                contribute(step, &send.unwrap_or(recv)[range.clone()], op)?;
                collect(step, &mut recv[range], op)
            },
        )?;
    }
    Ok(())
}

#[inline(always)]
pub fn reduce(
    steps: &mut Steps<'_>,
    send: Option<&[u8]>,
    recv: &mut [u8],
    op: &Reduction,
    root: Rank,
) -> Result<()> {
    for range in steps.fragments(send.unwrap_or(recv).len(), op.width()) {
        steps.step(
            #[inline(always)]
            |step| {
                contribute(step, &send.unwrap_or(recv)[range.clone()], op)?;
                if step.comm.rank() == root { collect(step, &mut recv[range], op) } else { Ok(()) }
            },
        )?;
    }
    Ok(())
}

// ANCHOR: reduce
/// Publishes this rank's fragment, combined with its subtree's if there is a tree.
#[inline(always)]
fn contribute(step: &Steps<'_>, own: &[u8], op: &Reduction) -> Result<()> {
    let (rank, size) = (step.comm.rank(), step.comm.size());
    if size <= FEW_RANKS {
        return copy_in(step, own);
    }
    step.publish(own.len(), |slot| {
        slot.copy_from_slice(own);
        children(rank, size, step.shape().degree)
            .try_for_each(|child| combine(step, slot, child, op))
    })
}

/// Waits for the whole result.
#[inline(always)]
fn collect(step: &Steps<'_>, result: &mut [u8], op: &Reduction) -> Result<()> {
    copy_out(step, 0, result)?;
    if step.comm.size() <= FEW_RANKS {
        for rank in 1..step.comm.size() {
            combine(step, result, rank, op)?;
        }
    }
    step.all_have_arrived();
    Ok(())
}
// ANCHOR_END: reduce

#[inline(always)]
fn combine(step: &Steps<'_>, left: &mut [u8], right: Rank, op: &Reduction) -> Result<()> {
    let (slot, comm) = (step.read(right, left.len())?, step.comm);
    site!(
        comm.tracer(),
        comm.cause(),
        Coll,
        "combine",
        peer(comm.members.peer(right)),
        bytes(slot.len())
    );
    if !slot.is_empty() {
        op.apply_to_left(left, slot);
    }
    Ok(())
}

/// A rank's children in a k-nomial tree, in which every subtree is a run of neighbouring ranks.
fn children(rank: Rank, size: usize, degree: usize) -> impl Iterator<Item = Rank> {
    let radix = degree + 1;
    let strides = std::iter::successors(Some(1), move |stride| Some(stride * radix));
    let levels =
        strides.take_while(move |&stride| stride < size && rank.is_multiple_of(stride * radix));
    let all = levels.flat_map(move |stride| (1..radix).map(move |nth| rank + nth * stride));
    all.take_while(move |&child| child < size)
}
