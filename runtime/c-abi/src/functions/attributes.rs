//! Attributes of communicators.

use crate::abi::*;
use crate::attribute::{self, CopyFunction, DeleteFunction, Key};
use crate::boundary::{export, on_comm, while_running};

export!(
    #[also(PMPI_Comm_create_keyval)]
    pub unsafe extern "C" fn MPI_Comm_create_keyval(
        comm_copy_attr_fn: Option<CopyFunction>,
        comm_delete_attr_fn: Option<DeleteFunction>,
        comm_keyval: Out<c_int>,
        extra_state: Address,
    ) -> c_int {
        while_running(CALL, || {
            comm_keyval.place("comm_keyval")?.set(Key::create(
                comm_copy_attr_fn,
                comm_delete_attr_fn,
                extra_state,
            ));
            Ok(())
        })
    }

    #[also(PMPI_Comm_free_keyval)]
    pub unsafe extern "C" fn MPI_Comm_free_keyval(comm_keyval: Out<c_int>) -> c_int {
        while_running(CALL, || {
            let place = comm_keyval.place("comm_keyval")?;
            Key::free(place.get()).map(|()| place.set(MPI_KEYVAL_INVALID))
        })
    }

    #[also(PMPI_Comm_set_attr)]
    pub unsafe extern "C" fn MPI_Comm_set_attr(
        comm: MPI_Comm,
        comm_keyval: c_int,
        attribute_val: Address,
    ) -> c_int {
        on_comm(CALL, comm, |on| {
            on.clone().attributes.set(comm, Key::numbered(comm_keyval)?, attribute_val)
        })
    }

    #[also(PMPI_Comm_get_attr)]
    pub unsafe extern "C" fn MPI_Comm_get_attr(
        comm: MPI_Comm,
        comm_keyval: c_int,
        attribute_val: Out<Address>,
        flag: Out<c_int>,
    ) -> c_int {
        on_comm(CALL, comm, |comm| {
            let (place, flag) = (attribute_val.place("attribute_val")?, flag.place("flag")?);
            let value = match attribute::predefined(comm_keyval) {
                Some(int) => Some(int),
                None => comm.attributes.get(&*Key::numbered(comm_keyval)?),
            };
            value.inspect(|&value| place.set(value));
            flag.set(value.is_some().into());
            Ok(())
        })
    }

    #[also(PMPI_Comm_delete_attr)]
    pub unsafe extern "C" fn MPI_Comm_delete_attr(comm: MPI_Comm, comm_keyval: c_int) -> c_int {
        on_comm(CALL, comm, |on| on.clone().attributes.delete(comm, &*Key::numbered(comm_keyval)?))
    }
);
