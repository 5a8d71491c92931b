//! Operations, and how one of them and a datatype become a [`Reduction`] for the core.
//!
//! Invariant: a reduction works on packed elements. Open MPI: `ompi/op`.

mod built_in;
mod long_double;
mod user;

use std::sync::Arc;

pub use built_in::BuiltIn;
use glassmpi::coll::Reduction;
pub use user::UserFunction;

use crate::abi::*;
use crate::datatype::Datatype;
use crate::error::{Error, Result, fail};
use crate::handle::object;

/// An operation of the program's own. The predefined ones are [`BuiltIn`], and need no table.
pub struct Op {
    pub function: UserFunction,
    pub commutes: bool,
}

object!(Op, "operation", MPI_OP_NULL, MPI_ERR_OP);

// ANCHOR: reduction
/// The arguments `op` and `datatype` of a reducing call, checked against each other.
#[inline]
pub fn reduction(op: MPI_Op, handle: MPI_Datatype, datatype: &Arc<Datatype>) -> Result<Reduction> {
    match BuiltIn::named_by(op) {
        Some(built_in) => {
            let reduction =
                datatype.predefined.and_then(|predefined| built_in.reduction(predefined));
            reduction.ok_or_else(|| built_in.misfit(datatype))
        }
        None => Ok(user::reduction(&*op.get("op")?, handle, datatype.clone())),
    }
}
// ANCHOR_END: reduction

impl BuiltIn {
    #[cold]
    pub fn misfit(self, datatype: &Datatype) -> Error {
        let (op, on) = (self.name(), datatype.describe());
        match self {
            Self::Replace | Self::NoOp => {
                fail!(MPI_ERR_OP, "op is {op}, which is only for one-sided calls")
            }
            _ => fail!(
                MPI_ERR_OP,
                "op is {op}, which is not defined on datatype {on}; use another type, or MPI_Op_create"
            ),
        }
    }
}
