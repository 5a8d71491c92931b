//! Exercise 1: this halo exchange works on a small grid, and hangs on a large one. Repair it.
//!
//! Grade it with `cargo run --bin lab -- check halo`.

use glassmpi::{Comm, Result, Tag};

use super::given::halo::Strip;

const LEFTWARD: Tag = 1;
const RIGHTWARD: Tag = 2;

/// Gives this rank's edges to its two neighbours, and fills its halos with theirs.
pub fn exchange(comm: &Comm, strip: &mut Strip) -> Result<()> {
    let left = (comm.rank() + comm.size() - 1) % comm.size();
    let right = (comm.rank() + 1) % comm.size();

    // TODO: repair these four lines, and delete this one.
    comm.send(&strip.right_edge, right, RIGHTWARD)?;
    comm.send(&strip.left_edge, left, LEFTWARD)?;
    comm.recv(&mut strip.left_halo, left, RIGHTWARD)?;
    comm.recv(&mut strip.right_halo, right, LEFTWARD)?;
    Ok(())
}
