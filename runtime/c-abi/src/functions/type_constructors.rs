//! Making derived datatypes. Each constructor is a few of a [`TypeMap`]'s steps.

use glassmpi::trace::Call;

use crate::abi::*;
use crate::boundary::{export, while_running};
use crate::datatype::{Datatype, TypeMap};
use crate::error::{Element, Result, count_of, fail, not_negative, require};

export!(
    #[also(PMPI_Type_contiguous)]
    pub unsafe extern "C" fn MPI_Type_contiguous(
        count: c_int,
        oldtype: MPI_Datatype,
        newtype: Out<MPI_Datatype>,
    ) -> c_int {
        deriving(CALL, newtype, || {
            Ok(oldtype.get("oldtype")?.map.contiguous(count_of("count", count)?))
        })
    }

    #[also(PMPI_Type_vector)]
    pub unsafe extern "C" fn MPI_Type_vector(
        count: c_int,
        blocklength: c_int,
        stride: c_int,
        oldtype: MPI_Datatype,
        newtype: Out<MPI_Datatype>,
    ) -> c_int {
        deriving(CALL, newtype, || {
            let old = oldtype.get("oldtype")?;
            vector(count, blocklength, old.map.extent().checked_mul(stride as isize), &old.map)
        })
    }

    #[also(PMPI_Type_create_hvector)]
    pub unsafe extern "C" fn MPI_Type_create_hvector(
        count: c_int,
        blocklength: c_int,
        stride: MPI_Aint,
        oldtype: MPI_Datatype,
        newtype: Out<MPI_Datatype>,
    ) -> c_int {
        deriving(CALL, newtype, || {
            vector(count, blocklength, Some(stride), &oldtype.get("oldtype")?.map)
        })
    }

    #[also(PMPI_Type_indexed)]
    pub unsafe extern "C" fn MPI_Type_indexed(
        count: c_int,
        blocklengths: In<c_int>,
        displacements: In<c_int>,
        oldtype: MPI_Datatype,
        newtype: Out<MPI_Datatype>,
    ) -> c_int {
        deriving(CALL, newtype, || {
            let (old, lengths) = (oldtype.get("oldtype")?, lengths(count, blocklengths)?);
            let offsets = displacements.array("displacements", lengths.len())?;
            Ok(joined(lengths.len(), |index| in_extents(&old.map, lengths[index], offsets[index])))
        })
    }

    #[also(PMPI_Type_create_hindexed)]
    pub unsafe extern "C" fn MPI_Type_create_hindexed(
        count: c_int,
        blocklengths: In<c_int>,
        displacements: In<MPI_Aint>,
        oldtype: MPI_Datatype,
        newtype: Out<MPI_Datatype>,
    ) -> c_int {
        deriving(CALL, newtype, || {
            let (old, lengths) = (oldtype.get("oldtype")?, lengths(count, blocklengths)?);
            let offsets = displacements.array("displacements", lengths.len())?;
            Ok(joined(lengths.len(), |index| {
                old.map.contiguous(lengths[index])?.shifted(offsets[index])
            }))
        })
    }

    #[also(PMPI_Type_create_indexed_block)]
    pub unsafe extern "C" fn MPI_Type_create_indexed_block(
        count: c_int,
        blocklength: c_int,
        displacements: In<c_int>,
        oldtype: MPI_Datatype,
        newtype: Out<MPI_Datatype>,
    ) -> c_int {
        deriving(CALL, newtype, || {
            let (old, length) =
                (oldtype.get("oldtype")?, not_negative(MPI_ERR_ARG, "blocklength", blocklength)?);
            let offsets = displacements.array("displacements", count_of("count", count)?)?;
            Ok(joined(offsets.len(), |index| in_extents(&old.map, length, offsets[index])))
        })
    }

    #[also(PMPI_Type_create_struct)]
    pub unsafe extern "C" fn MPI_Type_create_struct(
        count: c_int,
        blocklengths: In<c_int>,
        displacements: In<MPI_Aint>,
        types: In<MPI_Datatype>,
        newtype: Out<MPI_Datatype>,
    ) -> c_int {
        deriving(CALL, newtype, || {
            let lengths = lengths(count, blocklengths)?;
            let offsets = displacements.array("displacements", lengths.len())?;
            let types = types.array("types", lengths.len())?.iter().enumerate();
            let types: Vec<_> = types
                .map(|(index, old)| old.get(Element("types", index)))
                .collect::<Result<_>>()?;
            Ok(joined(lengths.len(), |index| {
                types[index].map.contiguous(lengths[index])?.shifted(offsets[index])
            }))
        })
    }

    #[also(PMPI_Type_create_subarray)]
    pub unsafe extern "C" fn MPI_Type_create_subarray(
        ndims: c_int,
        sizes: In<c_int>,
        subsizes: In<c_int>,
        starts: In<c_int>,
        order: c_int,
        oldtype: MPI_Datatype,
        newtype: Out<MPI_Datatype>,
    ) -> c_int {
        deriving(CALL, newtype, || {
            require!(ndims > 0, MPI_ERR_ARG, "ndims is {ndims}, and must be at least 1");
            require!(
                [MPI_ORDER_C, MPI_ORDER_FORTRAN].contains(&order),
                MPI_ERR_ARG,
                "order is {order}, and must be MPI_ORDER_C or MPI_ORDER_FORTRAN"
            );
            let ndims = ndims as usize;
            let (sizes, subsizes) =
                (sizes.array("sizes", ndims)?, subsizes.array("subsizes", ndims)?);
            let starts = starts.array("starts", ndims)?;
            let mut map = Some(oldtype.get("oldtype")?.map.clone());
            // From the dimension that varies fastest, outwards.
            for at in
                (0..ndims).map(|step| if order == MPI_ORDER_C { ndims - 1 - step } else { step })
            {
                let (size, subsize, start) = (sizes[at], subsizes[at], starts[at]);
                let is_inside = size > 0
                    && (0..=size).contains(&subsize)
                    && (0..=size - subsize).contains(&start);
                require!(
                    is_inside,
                    MPI_ERR_ARG,
                    "subsizes[{at}] is {subsize} and starts[{at}] is {start}, which is not inside sizes[{at}], {size}"
                );
                map = map.and_then(|row| {
                    let whole = row.extent().checked_mul(size as isize)?;
                    in_extents(&row, subsize as usize, start)?.resized(0, whole)
                });
            }
            Ok(map)
        })
    }

    #[also(PMPI_Type_create_resized)]
    pub unsafe extern "C" fn MPI_Type_create_resized(
        oldtype: MPI_Datatype,
        lb: MPI_Aint,
        extent: MPI_Aint,
        newtype: Out<MPI_Datatype>,
    ) -> c_int {
        deriving(CALL, newtype, || Ok(oldtype.get("oldtype")?.map.clone().resized(lb, extent)))
    }

    #[also(PMPI_Type_dup)]
    pub unsafe extern "C" fn MPI_Type_dup(
        oldtype: MPI_Datatype,
        newtype: Out<MPI_Datatype>,
    ) -> c_int {
        while_running(CALL, || {
            let (old, place) = (oldtype.get("oldtype")?, newtype.place("newtype")?);
            let new = Datatype::new(old.map.clone(), old.predefined);
            if old.is_committed() {
                new.commit();
            }
            place.set(MPI_Datatype::new(new)?);
            Ok(())
        })
    }
);

/// Runs a constructor, whose `body` gives `None` if the type would not fit in 64 bits.
fn deriving(
    call: Call,
    newtype: Out<MPI_Datatype>,
    body: impl FnOnce() -> Result<Option<TypeMap>>,
) -> c_int {
    while_running(call, || {
        let (place, map) = (newtype.place("newtype")?, body()?.and_then(TypeMap::padded));
        let map = map.ok_or_else(|| {
            fail!(
                MPI_ERR_COUNT,
                "the counts and displacements give a type that is larger than memory can be"
            )
        })?;
        place.set(MPI_Datatype::new(Datatype::new(map, None))?);
        Ok(())
    })
}

fn vector(
    count: c_int,
    blocklength: c_int,
    stride: Option<isize>,
    old: &TypeMap,
) -> Result<Option<TypeMap>> {
    let (count, length) =
        (count_of("count", count)?, not_negative(MPI_ERR_ARG, "blocklength", blocklength)?);
    Ok(stride.and_then(|stride| old.contiguous(length)?.repeated(count, stride)))
}

fn lengths(count: c_int, blocklengths: In<c_int>) -> Result<Vec<usize>> {
    let all = blocklengths.array("blocklengths", count_of("count", count)?)?.iter().enumerate();
    all.map(|(index, &length)| not_negative(MPI_ERR_ARG, Element("blocklengths", index), length))
        .collect()
}

/// A block of `length` elements, which starts `offset` elements in.
fn in_extents(old: &TypeMap, length: usize, offset: c_int) -> Option<TypeMap> {
    old.contiguous(length)?.shifted(old.extent().checked_mul(offset as isize)?)
}

fn joined(count: usize, block: impl Fn(usize) -> Option<TypeMap>) -> Option<TypeMap> {
    TypeMap::joined(&(0..count).map(block).collect::<Option<Vec<_>>>()?)
}
