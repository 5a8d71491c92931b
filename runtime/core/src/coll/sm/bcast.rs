//! Broadcast: fragments flow down a tree of slots, and are copied in, between and out.
//!
//! Cost: about n bytes copied a rank, and twice that on a rank with children. While the leaves copy
//! one fragment out, the root is copying a later one in. Open MPI: `coll_sm_bcast.c`.

use super::steps::Steps;
use crate::coll::PointToPoint;
use crate::{Rank, Result, site};

// ANCHOR: bcast
#[inline(always)]
pub fn bcast(steps: &mut Steps<'_>, buffer: &mut [u8], root: Rank) -> Result<()> {
    let (rank, size, degree) = (steps.comm.rank(), steps.comm.size(), steps.shape().degree);
    // In the tree, ranks are counted from the root.
    let place = if rank >= root { rank - root } else { rank + size - root };
    let parent = match place {
        0 => None,
        _ if place <= degree => Some(root),
        _ => Some(((place - 1) / degree + root) % size),
    };
    let has_children = place * degree + 1 < size;

    for range in steps.fragments(buffer.len(), 1) {
        let fragment = &mut buffer[range];
        steps.step(
            #[inline(always)]
            |step| match parent {
                None => copy_in(step, fragment),
                Some(parent) if has_children => {
                    copy_between(step, parent, fragment.len())?;
                    copy_out(step, rank, fragment)
                }
                Some(parent) => copy_out(step, parent, fragment),
            },
        )?;
    }
    Ok(())
}
// ANCHOR_END: bcast

// ANCHOR: copies
/// From the program's buffer into this rank's slot.
#[inline(always)]
pub fn copy_in(step: &Steps<'_>, fragment: &[u8]) -> Result<()> {
    step.publish(
        fragment.len(),
        #[inline(always)]
        |slot| {
            site!(step.comm.tracer(), step.comm.cause(), Coll, "copy_in", bytes(slot.len()));
            slot.copy_from_slice(fragment);
            Ok(())
        },
    )
}

/// From the parent's slot into this rank's, so that no slot has more than a few readers.
#[inline(always)]
fn copy_between(step: &Steps<'_>, parent: Rank, len: usize) -> Result<()> {
    let (fragment, comm) = (step.read(parent, len)?, step.comm);
    step.publish(len, |slot| {
        site!(
            comm.tracer(),
            comm.cause(),
            Coll,
            "copy_between",
            peer(comm.members.peer(parent)),
            bytes(len)
        );
        slot.copy_from_slice(fragment);
        Ok(())
    })
}

/// From a rank's slot into the program's buffer.
#[inline(always)]
pub fn copy_out(step: &Steps<'_>, from: Rank, fragment: &mut [u8]) -> Result<()> {
    let (slot, comm) = (step.read(from, fragment.len())?, step.comm);
    site!(
        comm.tracer(),
        comm.cause(),
        Coll,
        "copy_out",
        peer(comm.members.peer(from)),
        bytes(slot.len())
    );
    fragment.copy_from_slice(slot);
    Ok(())
}
// ANCHOR_END: copies
