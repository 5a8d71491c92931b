//! All that a collective algorithm may ask of the layers below.
//!
//! Open MPI: `ompi_coll_base_sendrecv` and the `MCA_PML_CALL` macro.

use std::fmt::Arguments;

use crate::{Rank, Result};

// ANCHOR: point_to_point
/// One rank's end of one collective call. The call has a tag of its own, so none is passed here.
///
/// A transfer starts when its function is called, not when it is first awaited. To overlap several,
/// start them all and then await them in any order. Between two ranks, transfers match in the order
/// in which they were started. A send may not finish until its receive has started.
///
/// These are plain functions because `#[track_caller]` does nothing on an `async fn`, and the trace
/// should show the algorithm's own line.
pub trait PointToPoint: Sync {
    /// This rank's number in the communicator.
    fn rank(&self) -> Rank;

    /// The number of ranks in the communicator.
    fn size(&self) -> usize;

    /// Starts to send `data`.
    #[track_caller]
    fn send(&self, data: &[u8], to: Rank) -> impl Future<Output = Result<()>> + Send;

    /// Starts to receive a message of `buffer`'s length.
    #[track_caller]
    fn recv(&self, buffer: &mut [u8], from: Rank) -> impl Future<Output = Result<()>> + Send;

    /// Starts a receive and a send, and finishes when both have.
    #[track_caller]
    fn sendrecv(
        &self,
        data: &[u8],
        to: Rank,
        buffer: &mut [u8],
        from: Rank,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Records in the trace that the caller chose `algorithm`, and why.
    #[track_caller]
    fn decided(&self, _algorithm: &'static str, _why: Arguments<'_>) {}

    /// Tells the user something, once for the whole job.
    fn notice(&self, _text: Arguments<'_>) {}
}
// ANCHOR_END: point_to_point
