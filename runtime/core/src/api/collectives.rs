//! The blocking collectives. Each only describes its call in bytes.
//!
//! Open MPI: `ompi/mpi/c/allgather.c` and its neighbours.

use bytemuck::{cast_slice, cast_slice_mut};

use super::data::{even, even_input, in_bytes, placed, placed_input};
use super::{Block, Comm, Data, Input, Op};
use crate::coll::Collective;
use crate::trace::Call;
use crate::{Rank, Result};

impl Comm {
    /// Returns once every rank has called it.
    #[track_caller]
    pub fn barrier(&self) -> Result<()> {
        self.0.collective(Call::here("barrier"), Collective::Barrier)
    }

    /// Copies the root's `buffer` into every other rank's.
    #[track_caller]
    pub fn bcast<T: Data>(&self, buffer: &mut [T], root: Rank) -> Result<()> {
        self.0.collective(
            self.collective_of::<T>("bcast"),
            Collective::Bcast { buffer: cast_slice_mut(buffer), root },
        )
    }

    /// Puts every rank's `send` into the root's `recv`, in rank order. Other ranks' `recv` is unused.
    #[track_caller]
    pub fn gather<'a, T: Data>(
        &self,
        send: impl Input<'a, T>,
        recv: &mut [T],
        root: Rank,
    ) -> Result<()> {
        let recv = self.at(root, || even(recv, self.size()))?;
        self.0.collective(
            self.collective_of::<T>("gather"),
            Collective::Gather { send: send.bytes(), recv, root },
        )
    }

    /// A gather in which each rank's block has its own length. Only the root's `blocks` count.
    #[track_caller]
    pub fn gatherv<'a, T: Data>(
        &self,
        send: impl Input<'a, T>,
        recv: &mut [T],
        blocks: &[impl Block],
        root: Rank,
    ) -> Result<()> {
        let recv = self.at(root, || placed(recv, blocks))?;
        self.0.collective(
            self.collective_of::<T>("gatherv"),
            Collective::Gatherv { send: send.bytes(), recv, root },
        )
    }

    /// Deals the root's `send` out in equal blocks. With an empty `recv`, the root keeps its own in place.
    #[track_caller]
    pub fn scatter<T: Data>(&self, send: &[T], recv: &mut [T], root: Rank) -> Result<()> {
        let send = self.at(root, || even_input::<T>(cast_slice(send), self.size()))?;
        self.0.collective(
            self.collective_of::<T>("scatter"),
            Collective::Scatter { send, recv: self.share(recv, root), root },
        )
    }

    /// A scatter in which each rank's block has its own length. Only the root's `blocks` count.
    #[track_caller]
    pub fn scatterv<T: Data>(
        &self,
        send: &[T],
        blocks: &[impl Block],
        recv: &mut [T],
        root: Rank,
    ) -> Result<()> {
        let send = self.at(root, || placed_input::<T>(cast_slice(send), blocks))?;
        self.0.collective(
            self.collective_of::<T>("scatterv"),
            Collective::Scatterv { send, recv: self.share(recv, root), root },
        )
    }

    // ANCHOR: allgather
    /// Puts every rank's `send` into every rank's `recv`, in rank order.
    #[track_caller]
    pub fn allgather<'a, T: Data>(&self, send: impl Input<'a, T>, recv: &mut [T]) -> Result<()> {
        let recv = even(recv, self.size())?;
        self.0.collective(
            self.collective_of::<T>("allgather"),
            Collective::Allgather { send: send.bytes(), recv },
        )
    }
    // ANCHOR_END: allgather

    /// An allgather in which each rank's block has its own length.
    #[track_caller]
    pub fn allgatherv<'a, T: Data>(
        &self,
        send: impl Input<'a, T>,
        recv: &mut [T],
        blocks: &[impl Block],
    ) -> Result<()> {
        let recv = placed(recv, blocks)?;
        self.0.collective(
            self.collective_of::<T>("allgatherv"),
            Collective::Allgatherv { send: send.bytes(), recv },
        )
    }

    /// Sends block r of `send` to rank r, and receives rank r's as block r of `recv`.
    #[track_caller]
    pub fn alltoall<'a, T: Data>(&self, send: impl Input<'a, T>, recv: &mut [T]) -> Result<()> {
        let send = send.bytes().map(|send| even_input::<T>(send, self.size())).transpose()?;
        let recv = even(recv, self.size())?;
        self.0.collective(self.collective_of::<T>("alltoall"), Collective::Alltoall { send, recv })
    }

    /// An alltoall in which every block has its own length.
    #[track_caller]
    pub fn alltoallv<'a, T: Data>(
        &self,
        send: impl Input<'a, T>,
        send_blocks: &[impl Block],
        recv: &mut [T],
        recv_blocks: &[impl Block],
    ) -> Result<()> {
        let send = send.bytes().map(|send| placed_input::<T>(send, send_blocks)).transpose()?;
        let recv = placed(recv, recv_blocks)?;
        self.0
            .collective(self.collective_of::<T>("alltoallv"), Collective::Alltoallv { send, recv })
    }

    /// Combines the ranks' `send`, element by element, into the root's `recv`.
    #[track_caller]
    pub fn reduce<'a, T: Data>(
        &self,
        send: impl Input<'a, T>,
        recv: &mut [T],
        op: &Op<T>,
        root: Rank,
    ) -> Result<()> {
        let (send, recv, op) = (send.bytes(), cast_slice_mut(recv), &op.0);
        self.0.collective(
            self.collective_of::<T>("reduce"),
            Collective::Reduce { send, recv, op, root },
        )
    }

    /// Combines the ranks' `send`, element by element, into every rank's `recv`.
    #[track_caller]
    pub fn allreduce<'a, T: Data>(
        &self,
        send: impl Input<'a, T>,
        recv: &mut [T],
        op: &Op<T>,
    ) -> Result<()> {
        let (send, recv, op) = (send.bytes(), cast_slice_mut(recv), &op.0);
        self.0.collective(
            self.collective_of::<T>("allreduce"),
            Collective::Allreduce { send, recv, op },
        )
    }

    /// Combines the ranks' `send`, and gives rank r the next `counts[r]` elements of the result.
    #[track_caller]
    pub fn reduce_scatter<'a, T: Data>(
        &self,
        send: impl Input<'a, T>,
        recv: &mut [T],
        counts: &[usize],
        op: &Op<T>,
    ) -> Result<()> {
        let (send, recv, op) = (send.bytes(), cast_slice_mut(recv), &op.0);
        let lengths = &Vec::from_iter(counts.iter().copied().map(in_bytes::<T>));
        self.0.collective(
            self.collective_of::<T>("reduce_scatter"),
            Collective::ReduceScatter { send, recv, lengths, op },
        )
    }

    /// Gives rank r the combination of ranks 0 to r.
    #[track_caller]
    pub fn scan<'a, T: Data>(
        &self,
        send: impl Input<'a, T>,
        recv: &mut [T],
        op: &Op<T>,
    ) -> Result<()> {
        let (send, recv, op) = (send.bytes(), cast_slice_mut(recv), &op.0);
        self.0.collective(self.collective_of::<T>("scan"), Collective::Scan { send, recv, op })
    }

    /// Gives rank r the combination of ranks 0 to r - 1, and leaves rank 0's `recv` as it is.
    #[track_caller]
    pub fn exscan<'a, T: Data>(
        &self,
        send: impl Input<'a, T>,
        recv: &mut [T],
        op: &Op<T>,
    ) -> Result<()> {
        let (send, recv, op) = (send.bytes(), cast_slice_mut(recv), &op.0);
        self.0.collective(self.collective_of::<T>("exscan"), Collective::Exscan { send, recv, op })
    }

    /// An argument that counts only at the root.
    pub(super) fn at<T>(&self, root: Rank, make: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        (self.rank() == root).then(make).transpose()
    }

    /// Where a scatter puts this rank's block, unless it stays in place.
    pub(super) fn share<'a, T: Data>(&self, recv: &'a mut [T], root: Rank) -> Option<&'a mut [u8]> {
        (self.rank() != root || !recv.is_empty()).then(|| cast_slice_mut(recv))
    }
}
