//! One-sided communication, made of two-sided messages.
//!
//! A window has a communicator of its own. The [`origin`] of a call sends an [`order`] on it, and
//! the target's [`server`], a task of the engine, carries that out. Progress runs the server, so a
//! target answers while it computes.
//!
//! Invariant: a server carries out one order at a time, in the order of arrival. That makes
//! accumulates atomic, and an answer proves that all earlier orders from that origin are done.
//! Open MPI: `osc/pt2pt`, until 5.0; `osc/rdma` and `osc/sm` reach the memory directly.

mod access;
mod epoch;
mod order;
mod origin;
mod server;

use std::ops::Range;
use std::sync::{Arc, Mutex};

pub use access::Target;
use bytemuck::{Pod, Zeroable, bytes_of, cast_slice_mut};
use glassmpi::Rank;
use glassmpi::coll::{Blocks, Collective};
use glassmpi::raw::{Communicator, Memory, RequestId};
use glassmpi::trace::Call;

use crate::abi::*;
use crate::comm::{Comm, rank_among};
use crate::error::{Result, fail, require};
use crate::group::Group;
use crate::handle::object;
use crate::state::runtime;
use crate::threads::lock;

pub struct Window {
    shared: Arc<Shared>,
    group: Arc<Group>,
    /// Every rank's memory, unless the window is dynamic.
    parts: Option<Vec<Part>>,
    origin: Mutex<origin::Origin>,
    epochs: Mutex<epoch::Epochs>,
    server: RequestId,
}

object!(Window, "window", MPI_WIN_NULL, MPI_ERR_WIN);

/// What the server needs too.
struct Shared {
    comm: Communicator,
    /// The addresses that other ranks may reach.
    exposed: Mutex<Vec<Range<usize>>>,
    _allocated: Option<Memory>,
}

/// One rank's memory in a window.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Part {
    pub base: usize,
    pub size: usize,
    pub disp_unit: usize,
}

impl Window {
    /// Makes a window over `own`, or a dynamic one. It is collective.
    pub fn create(
        call: Call,
        comm: &Comm,
        own: Option<Part>,
        allocated: Option<Memory>,
    ) -> Result<MPI_Win> {
        let private = comm.core.dup(call)?;
        let gather = |own: Part| {
            let mut parts = vec![own; comm.size()];
            let recv = Blocks::even(cast_slice_mut(&mut parts), comm.size())?;
            private
                .collective(call, Collective::Allgather { send: Some(bytes_of(&own)), recv })
                .map(|()| parts)
        };
        let parts = own.map(gather).transpose()?;
        let exposed = Mutex::new(own.iter().map(|own| own.base..own.base + own.size).collect());
        let shared = Arc::new(Shared { comm: private, exposed, _allocated: allocated });
        let server = runtime().spawn(server::serve(shared.clone()))?;
        let (origin, epochs) = Default::default();
        MPI_Win::new(Self { shared, group: comm.group.clone(), parts, origin, epochs, server })
    }

    /// Waits until no rank can reach this one's memory any more. It is collective.
    pub fn close(&self, call: Call) -> Result<()> {
        self.require_no_epoch()?;
        self.flush_all(call)?;
        self.shared.comm.collective(call, Collective::Barrier)?;
        self.stop_server(call)?;
        runtime()
            .wait_all(call, &[self.server], |requests| requests.take(self.server))
            .transpose()?;
        Ok(())
    }

    pub fn attach(&self, memory: Range<usize>) -> Result<()> {
        self.require_dynamic()?;
        let mut exposed = lock(&self.shared.exposed);
        if let Some(other) =
            exposed.iter().find(|other| other.start < memory.end && memory.start < other.end)
        {
            return Err(fail!(
                MPI_ERR_RMA_ATTACH,
                "base and size give {memory:#x?}, which overlaps {other:#x?}, attached before"
            ));
        }
        exposed.push(memory);
        Ok(())
    }

    pub fn detach(&self, base: usize) -> Result<()> {
        self.require_dynamic()?;
        let mut exposed = lock(&self.shared.exposed);
        let index = exposed.iter().position(|memory| memory.start == base);
        exposed.swap_remove(
            index.ok_or_else(|| {
                fail!(MPI_ERR_BASE, "base is {base:#x}, where nothing is attached")
            })?,
        );
        Ok(())
    }

    fn require_dynamic(&self) -> Result<()> {
        require!(
            self.parts.is_none(),
            MPI_ERR_RMA_FLAVOR,
            "win was not made by MPI_Win_create_dynamic"
        );
        Ok(())
    }

    /// The rank that an argument names, or `None` for `MPI_PROC_NULL`.
    pub fn member(&self, name: &str, rank: c_int) -> Result<Option<Rank>> {
        let check = || rank_among(self.shared.comm.size(), MPI_ERR_RANK, name, rank);
        (rank != MPI_PROC_NULL).then(check).transpose()
    }
}
