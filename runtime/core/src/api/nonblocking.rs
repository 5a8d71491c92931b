//! The non-blocking collectives. They borrow their buffers, so results are read after the scope.
//!
//! Open MPI: `ompi/mpi/c/iallgather.c` and its neighbours.

use bytemuck::{cast_slice, cast_slice_mut};

#[cfg(doc)]
use super::Comm;
use super::data::{even, even_input, in_bytes, placed, placed_input};
use super::{Block, Data, Input, Op, Request, Scope};
use crate::coll::Collective;
use crate::trace::Call;
use crate::{Rank, Result};

type Started<'scope> = Result<Request<'scope, ()>>;

impl<'scope> Scope<'scope, '_> {
    /// Starts [`Comm::barrier`].
    #[track_caller]
    pub fn ibarrier(&'scope self) -> Started<'scope> {
        // SAFETY: the buffers are borrowed for the scope.
        unsafe { self.start(Call::here("ibarrier"), Collective::Barrier) }
    }

    /// Starts [`Comm::bcast`].
    #[track_caller]
    pub fn ibcast<T: Data>(&'scope self, buffer: &'scope mut [T], root: Rank) -> Started<'scope> {
        // SAFETY: the buffers are borrowed for the scope.
        unsafe {
            self.start(
                self.comm.collective_of::<T>("ibcast"),
                Collective::Bcast { buffer: cast_slice_mut(buffer), root },
            )
        }
    }

    /// Starts [`Comm::gather`].
    #[track_caller]
    pub fn igather<T: Data>(
        &'scope self,
        send: impl Input<'scope, T>,
        recv: &'scope mut [T],
        root: Rank,
    ) -> Started<'scope> {
        let recv = self.comm.at(root, || even(recv, self.comm.size()))?;
        // SAFETY: the buffers are borrowed for the scope.
        unsafe {
            self.start(
                self.comm.collective_of::<T>("igather"),
                Collective::Gather { send: send.bytes(), recv, root },
            )
        }
    }

    /// Starts [`Comm::gatherv`].
    #[track_caller]
    pub fn igatherv<T: Data>(
        &'scope self,
        send: impl Input<'scope, T>,
        recv: &'scope mut [T],
        blocks: &[impl Block],
        root: Rank,
    ) -> Started<'scope> {
        let recv = self.comm.at(root, || placed(recv, blocks))?;
        // SAFETY: the buffers are borrowed for the scope.
        unsafe {
            self.start(
                self.comm.collective_of::<T>("igatherv"),
                Collective::Gatherv { send: send.bytes(), recv, root },
            )
        }
    }

    /// Starts [`Comm::scatter`].
    #[track_caller]
    pub fn iscatter<T: Data>(
        &'scope self,
        send: &'scope [T],
        recv: &'scope mut [T],
        root: Rank,
    ) -> Started<'scope> {
        let send = self.comm.at(root, || even_input::<T>(cast_slice(send), self.comm.size()))?;
        // SAFETY: the buffers are borrowed for the scope.
        unsafe {
            self.start(
                self.comm.collective_of::<T>("iscatter"),
                Collective::Scatter { send, recv: self.comm.share(recv, root), root },
            )
        }
    }

    /// Starts [`Comm::scatterv`].
    #[track_caller]
    pub fn iscatterv<T: Data>(
        &'scope self,
        send: &'scope [T],
        blocks: &[impl Block],
        recv: &'scope mut [T],
        root: Rank,
    ) -> Started<'scope> {
        let send = self.comm.at(root, || placed_input::<T>(cast_slice(send), blocks))?;
        // SAFETY: the buffers are borrowed for the scope.
        unsafe {
            self.start(
                self.comm.collective_of::<T>("iscatterv"),
                Collective::Scatterv { send, recv: self.comm.share(recv, root), root },
            )
        }
    }

    /// Starts [`Comm::allgather`].
    #[track_caller]
    pub fn iallgather<T: Data>(
        &'scope self,
        send: impl Input<'scope, T>,
        recv: &'scope mut [T],
    ) -> Started<'scope> {
        let recv = even(recv, self.comm.size())?;
        // SAFETY: the buffers are borrowed for the scope.
        unsafe {
            self.start(
                self.comm.collective_of::<T>("iallgather"),
                Collective::Allgather { send: send.bytes(), recv },
            )
        }
    }

    /// Starts [`Comm::allgatherv`].
    #[track_caller]
    pub fn iallgatherv<T: Data>(
        &'scope self,
        send: impl Input<'scope, T>,
        recv: &'scope mut [T],
        blocks: &[impl Block],
    ) -> Started<'scope> {
        let recv = placed(recv, blocks)?;
        // SAFETY: the buffers are borrowed for the scope.
        unsafe {
            self.start(
                self.comm.collective_of::<T>("iallgatherv"),
                Collective::Allgatherv { send: send.bytes(), recv },
            )
        }
    }

    /// Starts [`Comm::alltoall`].
    #[track_caller]
    pub fn ialltoall<T: Data>(
        &'scope self,
        send: impl Input<'scope, T>,
        recv: &'scope mut [T],
    ) -> Started<'scope> {
        let send = send.bytes().map(|send| even_input::<T>(send, self.comm.size())).transpose()?;
        let recv = even(recv, self.comm.size())?;
        // SAFETY: the buffers are borrowed for the scope.
        unsafe {
            self.start(
                self.comm.collective_of::<T>("ialltoall"),
                Collective::Alltoall { send, recv },
            )
        }
    }

    /// Starts [`Comm::alltoallv`].
    #[track_caller]
    pub fn ialltoallv<T: Data>(
        &'scope self,
        send: impl Input<'scope, T>,
        send_blocks: &[impl Block],
        recv: &'scope mut [T],
        recv_blocks: &[impl Block],
    ) -> Started<'scope> {
        let send = send.bytes().map(|send| placed_input::<T>(send, send_blocks)).transpose()?;
        let recv = placed(recv, recv_blocks)?;
        // SAFETY: the buffers are borrowed for the scope.
        unsafe {
            self.start(
                self.comm.collective_of::<T>("ialltoallv"),
                Collective::Alltoallv { send, recv },
            )
        }
    }

    /// Starts [`Comm::reduce`].
    #[track_caller]
    pub fn ireduce<T: Data>(
        &'scope self,
        send: impl Input<'scope, T>,
        recv: &'scope mut [T],
        op: &Op<T>,
        root: Rank,
    ) -> Started<'scope> {
        let (send, recv, op) = (send.bytes(), cast_slice_mut(recv), &op.0);
        // SAFETY: the buffers are borrowed for the scope.
        unsafe {
            self.start(
                self.comm.collective_of::<T>("ireduce"),
                Collective::Reduce { send, recv, op, root },
            )
        }
    }

    /// Starts [`Comm::allreduce`].
    #[track_caller]
    pub fn iallreduce<T: Data>(
        &'scope self,
        send: impl Input<'scope, T>,
        recv: &'scope mut [T],
        op: &Op<T>,
    ) -> Started<'scope> {
        let (send, recv, op) = (send.bytes(), cast_slice_mut(recv), &op.0);
        // SAFETY: the buffers are borrowed for the scope.
        unsafe {
            self.start(
                self.comm.collective_of::<T>("iallreduce"),
                Collective::Allreduce { send, recv, op },
            )
        }
    }

    /// Starts [`Comm::reduce_scatter`].
    #[track_caller]
    pub fn ireduce_scatter<T: Data>(
        &'scope self,
        send: impl Input<'scope, T>,
        recv: &'scope mut [T],
        counts: &[usize],
        op: &Op<T>,
    ) -> Started<'scope> {
        let (send, recv, op) = (send.bytes(), cast_slice_mut(recv), &op.0);
        let lengths = &Vec::from_iter(counts.iter().copied().map(in_bytes::<T>));
        // SAFETY: the buffers are borrowed for the scope.
        unsafe {
            self.start(
                self.comm.collective_of::<T>("ireduce_scatter"),
                Collective::ReduceScatter { send, recv, lengths, op },
            )
        }
    }

    /// Starts [`Comm::scan`].
    #[track_caller]
    pub fn iscan<T: Data>(
        &'scope self,
        send: impl Input<'scope, T>,
        recv: &'scope mut [T],
        op: &Op<T>,
    ) -> Started<'scope> {
        let (send, recv, op) = (send.bytes(), cast_slice_mut(recv), &op.0);
        // SAFETY: the buffers are borrowed for the scope.
        unsafe {
            self.start(self.comm.collective_of::<T>("iscan"), Collective::Scan { send, recv, op })
        }
    }

    /// Starts [`Comm::exscan`].
    #[track_caller]
    pub fn iexscan<T: Data>(
        &'scope self,
        send: impl Input<'scope, T>,
        recv: &'scope mut [T],
        op: &Op<T>,
    ) -> Started<'scope> {
        let (send, recv, op) = (send.bytes(), cast_slice_mut(recv), &op.0);
        // SAFETY: the buffers are borrowed for the scope.
        unsafe {
            self.start(
                self.comm.collective_of::<T>("iexscan"),
                Collective::Exscan { send, recv, op },
            )
        }
    }
}
