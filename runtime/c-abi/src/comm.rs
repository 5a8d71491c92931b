//! A communicator: the core's, and all that C hangs on it.
//!
//! Open MPI: `ompi_communicator_t`.

use std::fmt::Display;
use std::sync::{Arc, Mutex};

use glassmpi::Rank;
use glassmpi::raw::{Communicator, Runtime};

use crate::abi::*;
use crate::attribute::Attributes;
use crate::errhandler::Held;
use crate::error::{Error, Result, fail};
use crate::group::Group;
use crate::handle::object;
use crate::threads::lock;
use crate::topology::Topology;

pub struct Comm {
    pub core: Communicator,
    pub group: Arc<Group>,
    pub topology: Option<Topology>,
    pub attributes: Attributes,
    pub name: Mutex<Vec<u8>>,
    /// `None` until the program chooses one, here or on an ancestor.
    errhandler: Mutex<Option<Held>>,
}

object!(Comm, "communicator", MPI_COMM_NULL, MPI_ERR_COMM);

impl Comm {
    pub fn define_predefined(runtime: &Arc<Runtime>) {
        let named = |name: &str, core| {
            let comm = Self::new(core);
            comm.rename(name.as_bytes());
            Arc::new(comm)
        };
        MPI_COMM_WORLD.define(named("MPI_COMM_WORLD", Communicator::world(runtime)));
        MPI_COMM_SELF.define(named("MPI_COMM_SELF", Communicator::alone(runtime)));
    }

    fn new(core: Communicator) -> Self {
        let group = Arc::new((0..core.size()).flat_map(|rank| core.peer(rank)).collect());
        let (attributes, name, errhandler) = Default::default();
        Self { core, group, topology: None, attributes, name, errhandler }
    }

    pub fn rename(&self, name: &[u8]) {
        self.core.set_name(&String::from_utf8_lossy(name));
        *lock(&self.name) = name.to_vec();
    }

    /// A handle to a communicator that was made from this one, or the null handle if none was.
    pub fn child(
        &self,
        core: Option<Communicator>,
        topology: Option<Topology>,
    ) -> Result<MPI_Comm> {
        let Some(core) = core else { return Ok(MPI_COMM_NULL) };
        let errhandler = Mutex::new(self.hold_errhandler()?);
        MPI_Comm::new(Self { topology, errhandler, ..Self::new(core) })
    }

    #[inline]
    pub fn rank(&self) -> Rank {
        self.core.rank()
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.core.size()
    }

    /// The rank that an argument names.
    #[inline]
    pub fn member(&self, class: c_int, name: impl Display, rank: c_int) -> Result<Rank> {
        rank_among(self.size(), class, name, rank)
    }

    pub fn errhandler(&self) -> Option<MPI_Errhandler> {
        lock(&self.errhandler).as_ref().map(Held::handle)
    }

    pub fn hold_errhandler(&self) -> Result<Option<Held>> {
        lock(&self.errhandler).as_ref().map(|held| Held::new(held.handle())).transpose()
    }

    pub fn set_errhandler(&self, errhandler: Held) {
        *lock(&self.errhandler) = Some(errhandler);
    }
}

/// An argument that must be one of `size` ranks.
#[inline]
pub fn rank_among(size: usize, class: c_int, name: impl Display, rank: c_int) -> Result<Rank> {
    if (rank as Rank) < size {
        Ok(rank as Rank)
    } else {
        Err(no_such_rank(size, class, name, rank))
    }
}

#[cold]
#[inline(never)]
fn no_such_rank(size: usize, class: c_int, name: impl Display, rank: c_int) -> Error {
    match size {
        0 => fail!(class, "{name} is {rank}, but there are no ranks"),
        _ => fail!(class, "{name} is {rank}, but the ranks run from 0 to {}", size - 1),
    }
}
