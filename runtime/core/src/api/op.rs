//! Reduction operations on typed elements. Open MPI: `ompi/op/op.c`.

use std::marker::PhantomData;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul};

use super::Data;
use crate::coll::Reduction;

/// How a reduction combines two elements. It must be associative.
#[derive(Clone, Debug)]
pub struct Op<T>(pub(super) Reduction, PhantomData<T>);

// ANCHOR: op
impl<T: Data> Op<T> {
    /// Your own operation, for which the order of the two arguments does not matter.
    pub fn commutative(operation: impl Fn(T, T) -> T + Send + Sync + 'static) -> Self {
        Self(Reduction::elementwise(true, operation), PhantomData)
    }

    /// Your own operation, whose left argument must come from the lower ranks.
    pub fn ordered(operation: impl Fn(T, T) -> T + Send + Sync + 'static) -> Self {
        Self(Reduction::elementwise(false, operation), PhantomData)
    }
    // ANCHOR_END: op

    fn builtin(
        name: &'static str,
        operation: impl Fn(T, T) -> T + Copy + Send + Sync + 'static,
    ) -> Self {
        Self(Reduction::builtin(name, operation), PhantomData)
    }
}

impl<T: Number> Op<T> {
    /// The sum. Integers wrap round.
    pub fn sum() -> Self {
        Self::builtin("sum", T::plus)
    }

    /// The product. Integers wrap round.
    pub fn product() -> Self {
        Self::builtin("product", T::times)
    }

    /// The least.
    pub fn min() -> Self {
        Self::builtin("min", |left, right| if right < left { right } else { left })
    }

    /// The greatest.
    pub fn max() -> Self {
        Self::builtin("max", |left, right| if right > left { right } else { left })
    }
}

impl<T: Data + BitAnd<Output = T> + BitOr<Output = T> + BitXor<Output = T>> Op<T> {
    /// The bits that all ranks have set.
    pub fn and() -> Self {
        Self::builtin("and", T::bitand)
    }

    /// The bits that any rank has set.
    pub fn or() -> Self {
        Self::builtin("or", T::bitor)
    }

    /// The bits that an odd number of ranks have set.
    pub fn xor() -> Self {
        Self::builtin("xor", T::bitxor)
    }
}

/// An integer or floating-point type.
pub trait Number: Data + PartialOrd {
    /// Addition that never panics.
    fn plus(self, other: Self) -> Self;
    /// Multiplication that never panics.
    fn times(self, other: Self) -> Self;
}

macro_rules! numbers {
    ($plus:ident, $times:ident: $($number:ty),*) => {$(
        impl Number for $number {
            #[inline]
            fn plus(self, other: Self) -> Self {
                self.$plus(other)
            }

            #[inline]
            fn times(self, other: Self) -> Self {
                self.$times(other)
            }
        }
    )*};
}

numbers!(wrapping_add, wrapping_mul: i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);
numbers!(add, mul: f32, f64);
