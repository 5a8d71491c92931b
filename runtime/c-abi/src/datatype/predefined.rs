//! The predefined datatypes, as they are on 64-bit Linux.
//!
//! Open MPI: `ompi/datatype/ompi_datatype_module.c`.

use std::ffi::c_char;

use Family::*;

/// Which operations apply to a type, and with its size, how they compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Signed,
    Unsigned,
    Real,
    Complex,
    Logical,
    Byte,
    /// It can be sent, but not computed with.
    Opaque,
    /// A value and an index, for `MPI_MINLOC` and `MPI_MAXLOC`.
    Pair(&'static Predefined, &'static Predefined),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Predefined {
    pub name: &'static str,
    /// The value of its handle.
    pub number: usize,
    /// The bytes of data, without a pair's padding.
    pub size: usize,
    pub family: Family,
}

impl Predefined {
    pub fn numbered(number: usize) -> Option<&'static Self> {
        ALL.iter().copied().find(|predefined| predefined.number == number)
    }

    pub fn alignment(&self) -> usize {
        match self.family {
            Complex => self.size / 2,
            Pair(value, index) => value.size.max(index.size),
            _ => self.size.min(16),
        }
    }
}

/// The standard leaves `char` out of reductions, but every MPI allows it, and programs rely on that.
const CHAR: Family = if c_char::MIN == 0 { Unsigned } else { Signed };

macro_rules! predefined {
    ($($name:ident = $number:literal: $size:literal, $family:expr;)*) => {
        $(const $name: &Predefined =
            &Predefined { name: stringify!($name), number: $number, size: $size, family: $family };)*

        pub const ALL: &[&Predefined] = &[$($name),*];
    };
}

predefined! {
    MPI_AINT = 513: 8, Signed;
    MPI_COUNT = 514: 8, Signed;
    MPI_OFFSET = 515: 8, Signed;
    MPI_PACKED = 519: 1, Opaque;
    MPI_SHORT = 520: 2, Signed;
    MPI_INT = 521: 4, Signed;
    MPI_LONG = 522: 8, Signed;
    MPI_LONG_LONG = 523: 8, Signed;
    MPI_UNSIGNED_SHORT = 524: 2, Unsigned;
    MPI_UNSIGNED = 525: 4, Unsigned;
    MPI_UNSIGNED_LONG = 526: 8, Unsigned;
    MPI_UNSIGNED_LONG_LONG = 527: 8, Unsigned;
    MPI_FLOAT = 528: 4, Real;
    MPI_C_FLOAT_COMPLEX = 530: 8, Complex;
    MPI_CXX_FLOAT_COMPLEX = 531: 8, Complex;
    MPI_DOUBLE = 532: 8, Real;
    MPI_C_DOUBLE_COMPLEX = 534: 16, Complex;
    MPI_CXX_DOUBLE_COMPLEX = 535: 16, Complex;
    MPI_LOGICAL = 536: 4, Logical;
    MPI_INTEGER = 537: 4, Signed;
    MPI_REAL = 538: 4, Real;
    MPI_COMPLEX = 539: 8, Complex;
    MPI_DOUBLE_PRECISION = 540: 8, Real;
    MPI_DOUBLE_COMPLEX = 541: 16, Complex;
    MPI_CHARACTER = 542: 1, Opaque;
    MPI_LONG_DOUBLE = 544: 16, Real;
    MPI_C_LONG_DOUBLE_COMPLEX = 548: 32, Complex;
    MPI_CXX_LONG_DOUBLE_COMPLEX = 549: 32, Complex;
    MPI_FLOAT_INT = 552: 8, Pair(MPI_FLOAT, MPI_INT);
    MPI_DOUBLE_INT = 553: 12, Pair(MPI_DOUBLE, MPI_INT);
    MPI_LONG_INT = 554: 12, Pair(MPI_LONG, MPI_INT);
    MPI_2INT = 555: 8, Pair(MPI_INT, MPI_INT);
    MPI_SHORT_INT = 556: 6, Pair(MPI_SHORT, MPI_INT);
    MPI_LONG_DOUBLE_INT = 557: 20, Pair(MPI_LONG_DOUBLE, MPI_INT);
    MPI_2REAL = 560: 8, Pair(MPI_REAL, MPI_REAL);
    MPI_2DOUBLE_PRECISION = 561: 16, Pair(MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION);
    MPI_2INTEGER = 562: 8, Pair(MPI_INTEGER, MPI_INTEGER);
    MPI_C_BOOL = 568: 1, Logical;
    MPI_CXX_BOOL = 569: 1, Logical;
    MPI_WCHAR = 572: 4, Opaque;
    MPI_INT8_T = 576: 1, Signed;
    MPI_UINT8_T = 577: 1, Unsigned;
    MPI_CHAR = 579: 1, CHAR;
    MPI_SIGNED_CHAR = 580: 1, Signed;
    MPI_UNSIGNED_CHAR = 581: 1, Unsigned;
    MPI_BYTE = 583: 1, Byte;
    MPI_INT16_T = 584: 2, Signed;
    MPI_UINT16_T = 585: 2, Unsigned;
    MPI_INT32_T = 592: 4, Signed;
    MPI_UINT32_T = 593: 4, Unsigned;
    MPI_INT64_T = 600: 8, Signed;
    MPI_UINT64_T = 601: 8, Unsigned;
    MPI_LOGICAL1 = 704: 1, Logical;
    MPI_INTEGER1 = 705: 1, Signed;
    MPI_LOGICAL2 = 712: 2, Logical;
    MPI_INTEGER2 = 713: 2, Signed;
    MPI_REAL2 = 714: 2, Opaque;
    MPI_LOGICAL4 = 720: 4, Logical;
    MPI_INTEGER4 = 721: 4, Signed;
    MPI_REAL4 = 722: 4, Real;
    MPI_COMPLEX4 = 723: 4, Opaque;
    MPI_LOGICAL8 = 728: 8, Logical;
    MPI_INTEGER8 = 729: 8, Signed;
    MPI_REAL8 = 730: 8, Real;
    MPI_COMPLEX8 = 731: 8, Complex;
    MPI_LOGICAL16 = 736: 16, Logical;
    MPI_INTEGER16 = 737: 16, Signed;
    MPI_REAL16 = 738: 16, Opaque;
    MPI_COMPLEX16 = 739: 16, Complex;
    MPI_COMPLEX32 = 747: 32, Opaque;
}
