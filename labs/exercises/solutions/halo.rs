//! Solution 1: two shifts round the ring. `sendrecv` posts its receive before it waits for its send.

use glassmpi::{Comm, Result, Tag};

use super::given::halo::Strip;

const LEFTWARD: Tag = 1;
const RIGHTWARD: Tag = 2;

pub fn exchange(comm: &Comm, strip: &mut Strip) -> Result<()> {
    let left = (comm.rank() + comm.size() - 1) % comm.size();
    let right = (comm.rank() + 1) % comm.size();

    comm.sendrecv(&strip.right_edge, right, RIGHTWARD, &mut strip.left_halo, left, RIGHTWARD)?;
    comm.sendrecv(&strip.left_edge, left, LEFTWARD, &mut strip.right_halo, right, LEFTWARD)?;
    Ok(())
}
