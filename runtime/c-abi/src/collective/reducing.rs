//! The collectives that combine data with an operation.

use glassmpi::coll::{Collective, Reduction};

use super::{Counts, Part, destination};
use crate::abi::*;
use crate::datatype::{Buffer, Datatype, Packed};
use crate::error::{Result, count_of};
use crate::op;
use crate::request::Buffers;

/// The arguments that every reduction has: `sendbuf`, `recvbuf`, `datatype` and `op`.
#[derive(Clone, Copy)]
pub struct Operands(pub Address, pub Address, pub MPI_Datatype, pub MPI_Op);

impl Operands {
    /// This rank gives `inputs` elements and gets `results`. Only if it gets any may it be in place.
    #[inline(always)]
    fn check(self, inputs: usize, results: Option<usize>) -> Result<(Buffers, Reduction)> {
        let Self(send, recv, handle, op) = self;
        crate::check::collective(handle, handle);
        let datatype = Datatype::committed(handle, "datatype")?;
        let reduction = op::reduction(op, handle, &datatype)?;
        let in_place = send == MPI_IN_PLACE && results.is_some();
        let (send, held) = match in_place {
            true => (None, inputs),
            false => (
                Some(Packed::to_read(Buffer::new("sendbuf", send, inputs, &datatype)?)?),
                results.unwrap_or(0),
            ),
        };
        let recv = destination(Buffer::new("recvbuf", recv, held, &datatype)?, in_place)?;
        Ok((Buffers::new(send, recv)?, reduction))
    }
}

impl Part<'_> {
    #[inline]
    pub fn reduce(self, operands: Operands, count: c_int, root: c_int) -> Result<()> {
        let ((root, is_root), count) = (self.root(root)?, count_of("count", count)?);
        let (mut buffers, op) = operands.check(count, is_root.then_some(count))?;
        let (send, recv) = buffers.bytes();
        let started = self.hand_over(Collective::Reduce { send, recv, op: &op, root })?;
        self.finish(started, buffers)
    }

    #[inline(always)]
    pub fn allreduce(self, operands: Operands, count: c_int) -> Result<()> {
        let count = count_of("count", count)?;
        let (mut buffers, op) = operands.check(count, Some(count))?;
        let (send, recv) = buffers.bytes();
        let started = self.hand_over(Collective::Allreduce { send, recv, op: &op })?;
        self.finish(started, buffers)
    }

    pub fn reduce_scatter(self, operands: Operands, counts: Counts) -> Result<()> {
        let mut lengths = counts.check(self.comm.size())?;
        let (mut buffers, op) =
            operands.check(lengths.iter().sum(), Some(lengths[self.comm.rank()]))?;
        let size = operands.2.get("datatype")?.map.size;
        lengths.iter_mut().for_each(|count| *count *= size);
        let (send, recv) = buffers.bytes();
        let started =
            self.hand_over(Collective::ReduceScatter { send, recv, lengths: &lengths, op: &op })?;
        self.finish(started, buffers)
    }

    pub fn scan(self, operands: Operands, count: c_int) -> Result<()> {
        let count = count_of("count", count)?;
        let (mut buffers, op) = operands.check(count, Some(count))?;
        let (send, recv) = buffers.bytes();
        let started = self.hand_over(Collective::Scan { send, recv, op: &op })?;
        self.finish(started, buffers)
    }

    pub fn exscan(self, operands: Operands, count: c_int) -> Result<()> {
        let count = count_of("count", count)?;
        let (mut buffers, op) =
            operands.check(count, Some(if self.comm.rank() == 0 { 0 } else { count }))?;
        let (send, recv) = buffers.bytes();
        let started = self.hand_over(Collective::Exscan { send, recv, op: &op })?;
        self.finish(started, buffers)
    }
}
