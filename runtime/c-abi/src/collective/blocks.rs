//! The arguments of the `v` and `w` collectives: a count and a displacement for each rank.

use std::ops::Range;

use crate::abi::*;
use crate::datatype::{Buffer, Datatype, Layout};
use crate::error::{Element, Result, count_of, fail};

/// What a function calls the buffer, the counts, the displacements and the type or types.
pub type Names = [&'static str; 4];

/// One block for each rank.
#[derive(Clone, Copy)]
pub enum Varied {
    /// They have one type, and their displacements count its extents.
    V(Address, In<c_int>, In<c_int>, MPI_Datatype),
    /// Each has its own type, and their displacements count bytes.
    W(Address, In<c_int>, In<c_int>, In<MPI_Datatype>),
}

/// The blocks as one buffer, and the bytes of each within it once it is packed.
pub struct Placed {
    pub buffer: Buffer,
    pub ranges: Vec<Range<usize>>,
}

impl Varied {
    pub fn is_in_place(self) -> bool {
        let (Self::V(address, ..) | Self::W(address, ..)) = self;
        address == MPI_IN_PLACE
    }

    /// The type that all its blocks have, or else the null handle.
    pub fn datatype(self) -> MPI_Datatype {
        if let Self::V(.., datatype) = self { datatype } else { MPI_DATATYPE_NULL }
    }

    pub fn check(
        self,
        ranks: usize,
        [buffer, counts, displacements, types]: Names,
    ) -> Result<Placed> {
        let (Self::V(address, all_counts, offsets, _) | Self::W(address, all_counts, offsets, _)) =
            self;
        let (all_counts, offsets) =
            (all_counts.array(counts, ranks)?, offsets.array(displacements, ranks)?);
        let block = |rank: usize, datatype: &Datatype, unit: isize| {
            let (count, offset) =
                (count_of(Element(counts, rank), all_counts[rank])?, offsets[rank]);
            let too_far = || {
                fail!(
                    MPI_ERR_ARG,
                    "{displacements}[{rank}] is {offset}, which is beyond all memory"
                )
            };
            // A displacement could make a null pointer look like an address.
            Buffer::new(buffer, address, count.min(1), datatype)?;
            Buffer::new(
                buffer,
                address.offset(unit.checked_mul(offset as isize).ok_or_else(too_far)?),
                count,
                datatype,
            )
        };
        match self {
            Self::V(.., datatype) => {
                let datatype = Datatype::committed(datatype, types)?;
                let blocks = (0..ranks).map(|rank| block(rank, &datatype, datatype.map.extent()));
                let blocks = blocks.collect::<Result<Vec<_>>>()?;
                if datatype.is_dense() {
                    Ok(Placed::where_they_are(&blocks))
                } else {
                    Placed::end_to_end(&blocks)
                }
            }
            Self::W(.., datatypes) => {
                let datatypes = datatypes.array(types, ranks)?;
                let blocks = (0..ranks).map(|rank| match all_counts[rank] {
                    0 => Ok(Buffer::EMPTY),
                    _ => block(
                        rank,
                        &*Datatype::committed(datatypes[rank], Element(types, rank))?,
                        1,
                    ),
                });
                Placed::end_to_end(&blocks.collect::<Result<Vec<_>>>()?)
            }
        }
    }
}

impl Placed {
    pub const NONE: Self = Self { buffer: Buffer::EMPTY, ranges: Vec::new() };

    /// Blocks without gaps need no copy, whatever lies between them.
    fn where_they_are(blocks: &[Buffer]) -> Self {
        let spans = || blocks.iter().filter(|block| block.len > 0).map(Buffer::addresses);
        let start = spans().map(|span| span.start).min().unwrap_or(0);
        let end = spans().map(|span| span.end).max().unwrap_or(0);
        let within = |Range { start: from, end: to }| {
            if from == to { 0..0 } else { from - start..to - start }
        };
        let ranges = blocks.iter().map(Buffer::addresses).map(within).collect();
        let buffer = Buffer::laid_out(
            Address::constant(0),
            end - start,
            Layout::run(start as isize, end - start),
        );
        Self { buffer, ranges }
    }

    fn end_to_end(blocks: &[Buffer]) -> Result<Self> {
        let buffer = Buffer::joined(blocks)?;
        let ranges = blocks.iter().scan(0, |end, block| {
            *end += block.len;
            Some(*end - block.len..*end)
        });
        Ok(Self { buffer, ranges: ranges.collect() })
    }
}

/// How many elements of a reduction's result each rank gets.
#[derive(Clone, Copy)]
pub enum Counts {
    Each(In<c_int>),
    Same(c_int),
}

impl Counts {
    pub fn check(self, ranks: usize) -> Result<Vec<usize>> {
        match self {
            Self::Same(count) => Ok(vec![count_of("recvcount", count)?; ranks]),
            Self::Each(counts) => {
                let counts = counts.array("recvcounts", ranks)?.iter().enumerate();
                counts.map(|(rank, &count)| count_of(Element("recvcounts", rank), count)).collect()
            }
        }
    }
}
