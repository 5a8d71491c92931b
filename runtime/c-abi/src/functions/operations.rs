//! Operations of the program's own.

use crate::abi::*;
use crate::boundary::{export, while_running};
use crate::datatype::{Buffer, Datatype, Packed};
use crate::error::{count_of, fail};
use crate::op::{self, BuiltIn, Op, UserFunction};

export!(
    #[also(PMPI_Op_create)]
    pub unsafe extern "C" fn MPI_Op_create(
        user_fn: Option<UserFunction>,
        commute: c_int,
        op: Out<MPI_Op>,
    ) -> c_int {
        while_running(CALL, || {
            let function = user_fn.ok_or_else(|| fail!(MPI_ERR_ARG, "user_fn is NULL"))?;
            op.place("op")?.set(MPI_Op::new(Op { function, commutes: commute != 0 })?);
            Ok(())
        })
    }

    #[also(PMPI_Op_free)]
    pub unsafe extern "C" fn MPI_Op_free(op: Out<MPI_Op>) -> c_int {
        while_running(CALL, || {
            let place = op.place("op")?;
            match BuiltIn::named_by(place.get()).map(BuiltIn::name) {
                Some(name) => {
                    Err(fail!(MPI_ERR_OP, "op is {name}, which is predefined and cannot be freed"))
                }
                None => MPI_Op::free_at("op", place),
            }
        })
    }

    #[also(PMPI_Op_commutative)]
    pub unsafe extern "C" fn MPI_Op_commutative(op: MPI_Op, commute: Out<c_int>) -> c_int {
        while_running(CALL, || {
            let commutes = match BuiltIn::named_by(op) {
                Some(built_in) => !matches!(built_in, BuiltIn::Replace | BuiltIn::NoOp),
                None => op.get("op")?.commutes,
            };
            commute.set("commute", commutes.into())
        })
    }

    #[also(PMPI_Reduce_local)]
    pub unsafe extern "C" fn MPI_Reduce_local(
        inbuf: Address,
        inoutbuf: Address,
        count: c_int,
        datatype: MPI_Datatype,
        op: MPI_Op,
    ) -> c_int {
        while_running(CALL, || {
            let (count, element) =
                (count_of("count", count)?, Datatype::committed(datatype, "datatype")?);
            let reduction = op::reduction(op, datatype, &element)?;
            let mut left = Packed::to_read(Buffer::new("inbuf", inbuf, count, &element)?)?;
            let mut right = Packed::to_read(Buffer::new("inoutbuf", inoutbuf, count, &element)?)?;
            left.keep_apart_from(&right)?;
            reduction.apply(left.bytes(), right.bytes_mut());
            right.unpack(usize::MAX);
            Ok(())
        })
    }
);
