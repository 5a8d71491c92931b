//! One rank's strip of a grid that is wrapped round a cylinder.

use glassmpi::{Comm, Result};

/// The columns at the two sides of a strip. All four are equally long, on every rank.
pub struct Strip {
    /// This rank's first column, which its left-hand neighbour needs.
    pub left_edge: Vec<f64>,
    /// This rank's last column, which its right-hand neighbour needs.
    pub right_edge: Vec<f64>,
    /// Room for the left-hand neighbour's right edge.
    pub left_halo: Vec<f64>,
    /// Room for the right-hand neighbour's left edge.
    pub right_halo: Vec<f64>,
}

/// Fills both halos. Every rank calls it.
pub type Exchange = fn(&Comm, &mut Strip) -> Result<()>;
