//! Using datatypes: committing, asking, addresses, and packing by hand.

use std::cell::Cell;

use crate::abi::*;
use crate::boundary::{at_any_time, export, on_comm, while_running};
use crate::datatype::{Buffer, Layout, Packed, Typed};
use crate::error::{Result, count_of, fail, int_or_undefined, not_negative, require};
use crate::threads::lock;

export!(
    #[also(PMPI_Type_commit)]
    pub unsafe extern "C" fn MPI_Type_commit(datatype: Out<MPI_Datatype>) -> c_int {
        while_running(CALL, || {
            datatype.place("datatype")?.get().get("datatype").map(|datatype| datatype.commit())
        })
    }

    /// Types that were made from it, and transfers that are under way, are not affected.
    #[also(PMPI_Type_free)]
    pub unsafe extern "C" fn MPI_Type_free(datatype: Out<MPI_Datatype>) -> c_int {
        while_running(CALL, || {
            let place = datatype.place("datatype")?;
            let name = place.get().get("datatype")?.describe();
            require!(
                !place.get().is_predefined(),
                MPI_ERR_TYPE,
                "datatype is {name}, which is predefined and cannot be freed"
            );
            MPI_Datatype::free_at("datatype", place)
        })
    }

    #[also(PMPI_Type_size)]
    pub unsafe extern "C" fn MPI_Type_size(datatype: MPI_Datatype, size: Out<c_int>) -> c_int {
        while_running(CALL, || {
            size.set("size", int_or_undefined(datatype.get("datatype")?.map.size))
        })
    }

    #[also(PMPI_Type_get_extent)]
    pub unsafe extern "C" fn MPI_Type_get_extent(
        datatype: MPI_Datatype,
        lb: Out<MPI_Aint>,
        extent: Out<MPI_Aint>,
    ) -> c_int {
        while_running(CALL, || {
            let bounds = datatype.get("datatype")?.map.bounds;
            lb.set("lb", bounds.lower)?;
            extent.set("extent", bounds.extent())
        })
    }

    #[also(PMPI_Type_get_true_extent)]
    pub unsafe extern "C" fn MPI_Type_get_true_extent(
        datatype: MPI_Datatype,
        true_lb: Out<MPI_Aint>,
        true_extent: Out<MPI_Aint>,
    ) -> c_int {
        while_running(CALL, || {
            let bounds = datatype.get("datatype")?.map.true_bounds;
            true_lb.set("true_lb", bounds.lower)?;
            true_extent.set("true_extent", bounds.extent())
        })
    }

    #[also(PMPI_Type_get_name)]
    pub unsafe extern "C" fn MPI_Type_get_name(
        datatype: MPI_Datatype,
        type_name: Out<c_char>,
        resultlen: Out<c_int>,
    ) -> c_int {
        while_running(CALL, || {
            let name = lock(&datatype.get("datatype")?.name).clone();
            resultlen.set("resultlen", type_name.set_text("type_name", MPI_MAX_OBJECT_NAME, name)?)
        })
    }

    #[also(PMPI_Type_set_name)]
    pub unsafe extern "C" fn MPI_Type_set_name(
        datatype: MPI_Datatype,
        type_name: In<c_char>,
    ) -> c_int {
        while_running(CALL, || {
            *lock(&datatype.get("datatype")?.name) =
                type_name.text("type_name")?.trim_ascii_end().to_vec();
            Ok(())
        })
    }

    #[also(PMPI_Get_address)]
    pub unsafe extern "C" fn MPI_Get_address(location: Address, address: Out<MPI_Aint>) -> c_int {
        at_any_time(CALL, || {
            address.set("address", location.pointer().expose_provenance() as MPI_Aint)
        })
    }

    #[also(PMPI_Aint_add)]
    pub unsafe extern "C" fn MPI_Aint_add(base: MPI_Aint, disp: MPI_Aint) -> MPI_Aint {
        base.wrapping_add(disp)
    }

    #[also(PMPI_Aint_diff)]
    pub unsafe extern "C" fn MPI_Aint_diff(addr1: MPI_Aint, addr2: MPI_Aint) -> MPI_Aint {
        addr1.wrapping_sub(addr2)
    }

    /// The packed form is the data's bytes in order and nothing else, just as they are sent.
    #[also(PMPI_Pack)]
    pub unsafe extern "C" fn MPI_Pack(
        inbuf: Address,
        incount: c_int,
        datatype: MPI_Datatype,
        outbuf: Address,
        outsize: c_int,
        position: Out<c_int>,
        comm: MPI_Comm,
    ) -> c_int {
        on_comm(CALL, comm, |_| {
            let data = Typed(inbuf, incount, datatype).check(&["inbuf", "incount", "datatype"])?;
            let place = position.place("position")?;
            data.pack(
                advance(place, data.len, ("outbuf", outbuf), ("outsize", outsize))?.bytes_mut(),
            );
            Ok(())
        })
    }

    #[also(PMPI_Unpack)]
    pub unsafe extern "C" fn MPI_Unpack(
        inbuf: Address,
        insize: c_int,
        position: Out<c_int>,
        outbuf: Address,
        outcount: c_int,
        datatype: MPI_Datatype,
        comm: MPI_Comm,
    ) -> c_int {
        on_comm(CALL, comm, |_| {
            let data =
                Typed(outbuf, outcount, datatype).check(&["outbuf", "outcount", "datatype"])?;
            let place = position.place("position")?;
            data.unpack(advance(place, data.len, ("inbuf", inbuf), ("insize", insize))?.bytes());
            Ok(())
        })
    }

    #[also(PMPI_Pack_size)]
    pub unsafe extern "C" fn MPI_Pack_size(
        incount: c_int,
        datatype: MPI_Datatype,
        comm: MPI_Comm,
        size: Out<c_int>,
    ) -> c_int {
        on_comm(CALL, comm, |_| {
            size.set(
                "size",
                int_or_undefined(
                    count_of("incount", incount)?.checked_mul(datatype.get("datatype")?.map.size),
                ),
            )
        })
    }
);

/// The next `len` bytes of a packed buffer. It moves `position` past them.
fn advance(
    position: &Cell<c_int>,
    len: usize,
    (buffer_name, buffer): (&str, Address),
    (size_name, size): (&str, c_int),
) -> Result<Packed> {
    let (start, size) =
        (not_negative(MPI_ERR_ARG, "position", position.get())?, count_of(size_name, size)?);
    require!(
        len == 0 || buffer.is_plausible(),
        MPI_ERR_BUFFER,
        "{buffer_name} is NULL, but must hold {size} bytes"
    );
    if start + len > size {
        return Err(fail!(
            MPI_ERR_TRUNCATE,
            "{size_name} is {size}, too small for {len} bytes at position {start}"
        ));
    }
    position.set((start + len) as c_int);
    Packed::to_read(Buffer::laid_out(buffer, len, Layout::run(start as isize, len)))
}
