//! The collectives that move data without computing on it.

use glassmpi::coll::{Blocks, Collective, SendBlocks};

use super::blocks::{Names, Placed};
use super::{Part, Varied, destination};
use crate::abi::*;
use crate::check;
use crate::datatype::{Buffer, Packed, Typed};
use crate::error::Result;
use crate::request::Buffers;

const GATHERED: Names = ["recvbuf", "recvcounts", "displs", "recvtype"];
const SCATTERED: Names = ["sendbuf", "sendcounts", "displs", "sendtype"];
const OUTGOING: Names = ["sendbuf", "sendcounts", "sdispls", "sendtype"];
const INCOMING: Names = ["recvbuf", "recvcounts", "rdispls", "recvtype"];

/// `ranks` blocks to send, or `None` for `MPI_IN_PLACE` where that is allowed.
#[inline(always)]
fn source(send: Typed, ranks: usize, may_be_in_place: bool) -> Result<Option<Packed>> {
    if send.is_in_place() && may_be_in_place {
        return Ok(None);
    }
    Packed::to_read(send.check_times(ranks, Typed::SEND)?).map(Some)
}

impl Part<'_> {
    #[inline(always)]
    pub fn barrier(self) -> Result<()> {
        let started = self.hand_over(Collective::Barrier)?;
        self.finish(started, Buffers { send: None, recv: Packed::EMPTY })
    }

    #[inline(always)]
    pub fn bcast(self, data: Typed, root: c_int) -> Result<()> {
        check::collective(data.2, data.2);
        let ((root, is_root), buffer) =
            (self.root(root)?, data.check(&["buffer", "count", "datatype"])?);
        let mut packed = destination(buffer, is_root)?;
        let started = self.hand_over(Collective::Bcast { buffer: packed.bytes_mut(), root })?;
        let (send, recv) = if is_root { (Some(packed), Packed::EMPTY) } else { (None, packed) };
        self.finish(started, Buffers { send, recv })
    }

    pub fn gather(self, send: Typed, recv: Typed, root: c_int) -> Result<()> {
        check::collective(send.2, recv.2);
        let ((root, is_root), ranks) = (self.root(root)?, self.comm.size());
        let all = if is_root { recv.check_times(ranks, Typed::RECV)? } else { Buffer::EMPTY };
        let mut buffers =
            Buffers::new(source(send, 1, is_root)?, destination(all, send.is_in_place())?)?;
        let (send, recv) = buffers.bytes();
        let recv = is_root.then(|| Blocks::even(recv, ranks)).transpose()?;
        let started = self.hand_over(Collective::Gather { send, recv, root })?;
        self.finish(started, buffers)
    }

    pub fn gatherv(self, send: Typed, recv: Varied, root: c_int) -> Result<()> {
        check::collective(send.2, recv.datatype());
        let (root, is_root) = self.root(root)?;
        let all = if is_root { recv.check(self.comm.size(), GATHERED)? } else { Placed::NONE };
        let mut buffers =
            Buffers::new(source(send, 1, is_root)?, destination(all.buffer, send.is_in_place())?)?;
        let (send, recv) = buffers.bytes();
        let recv = is_root.then(|| Blocks::placed(recv, all.ranges)).transpose()?;
        let started = self.hand_over(Collective::Gatherv { send, recv, root })?;
        self.finish(started, buffers)
    }

    pub fn scatter(self, send: Typed, recv: Typed, root: c_int) -> Result<()> {
        check::collective(send.2, recv.2);
        let ((root, is_root), ranks) = (self.root(root)?, self.comm.size());
        let all = if is_root { source(send, ranks, false)? } else { None };
        let (mut buffers, receives) = scatter_buffers(all, recv)?;
        let (send, recv) = buffers.bytes();
        let send = send.map(|send| SendBlocks::even(send, ranks)).transpose()?;
        let started =
            self.hand_over(Collective::Scatter { send, recv: receives.then_some(recv), root })?;
        self.finish(started, buffers)
    }

    pub fn scatterv(self, send: Varied, recv: Typed, root: c_int) -> Result<()> {
        check::collective(send.datatype(), recv.2);
        let (root, is_root) = self.root(root)?;
        let all = if is_root { send.check(self.comm.size(), SCATTERED)? } else { Placed::NONE };
        let packed = is_root.then(|| Packed::to_read(all.buffer)).transpose()?;
        let (mut buffers, receives) = scatter_buffers(packed, recv)?;
        let (send, recv) = buffers.bytes();
        let send = send.map(|send| SendBlocks::placed(send, all.ranges)).transpose()?;
        let started =
            self.hand_over(Collective::Scatterv { send, recv: receives.then_some(recv), root })?;
        self.finish(started, buffers)
    }

    // ANCHOR: allgather
    #[inline(always)]
    pub fn allgather(self, send: Typed, recv: Typed) -> Result<()> {
        check::collective(send.2, recv.2);
        let ranks = self.comm.size();
        let all = destination(recv.check_times(ranks, Typed::RECV)?, send.is_in_place())?;
        let mut buffers = Buffers::new(source(send, 1, true)?, all)?;
        let (send, recv) = buffers.bytes();
        let started =
            self.hand_over(Collective::Allgather { send, recv: Blocks::even(recv, ranks)? })?;
        self.finish(started, buffers)
    }
    // ANCHOR_END: allgather

    pub fn allgatherv(self, send: Typed, recv: Varied) -> Result<()> {
        check::collective(send.2, recv.datatype());
        let all = recv.check(self.comm.size(), GATHERED)?;
        let mut buffers =
            Buffers::new(source(send, 1, true)?, destination(all.buffer, send.is_in_place())?)?;
        let (send, recv) = buffers.bytes();
        let started = self
            .hand_over(Collective::Allgatherv { send, recv: Blocks::placed(recv, all.ranges)? })?;
        self.finish(started, buffers)
    }

    #[inline(always)]
    pub fn alltoall(self, send: Typed, recv: Typed) -> Result<()> {
        check::collective(send.2, recv.2);
        let ranks = self.comm.size();
        let all = destination(recv.check_times(ranks, Typed::RECV)?, send.is_in_place())?;
        let mut buffers = Buffers::new(source(send, ranks, true)?, all)?;
        let (send, recv) = buffers.bytes();
        let send = send.map(|send| SendBlocks::even(send, ranks)).transpose()?;
        let started =
            self.hand_over(Collective::Alltoall { send, recv: Blocks::even(recv, ranks)? })?;
        self.finish(started, buffers)
    }

    /// Once its blocks are bytes, `MPI_Alltoallw` is this too.
    pub fn alltoallv(self, send: Varied, recv: Varied) -> Result<()> {
        check::collective(send.datatype(), recv.datatype());
        let (ranks, in_place) = (self.comm.size(), send.is_in_place());
        let outgoing = if in_place { Placed::NONE } else { send.check(ranks, OUTGOING)? };
        let incoming = recv.check(ranks, INCOMING)?;
        let packed = (!in_place).then(|| Packed::to_read(outgoing.buffer)).transpose()?;
        let mut buffers = Buffers::new(packed, destination(incoming.buffer, in_place)?)?;
        let (send, recv) = buffers.bytes();
        let send = send.map(|send| SendBlocks::placed(send, outgoing.ranges)).transpose()?;
        let started = self.hand_over(Collective::Alltoallv {
            send,
            recv: Blocks::placed(recv, incoming.ranges)?,
        })?;
        self.finish(started, buffers)
    }
}

/// In a scatter it is the root's receive buffer that may be `MPI_IN_PLACE`. Says if it is not.
fn scatter_buffers(at_root: Option<Packed>, recv: Typed) -> Result<(Buffers, bool)> {
    let receives = !(at_root.is_some() && recv.is_in_place());
    let own = if receives { recv.check(Typed::RECV)? } else { Buffer::EMPTY };
    Ok((Buffers::new(at_root, Packed::to_write(own)?)?, receives))
}
