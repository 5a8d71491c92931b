//! Handles: the numbers by which a C program names the library's objects.
//!
//! A handle is never followed as a pointer. It holds a slot's index, its kind, and how often the
//! slot has been used, so a null, stale, mixed-up or made-up handle simply fails to match.
//! Open MPI's handles are pointers, and a stale one is undefined behaviour.

mod table;

use std::fmt::{self, Display};
use std::marker::PhantomData;

pub use table::{Ref, Table};

use crate::abi::{MPI_ERR_NO_MEM, c_int};
use crate::error::{Error, Result, fail, require};

/// The standard ABI's predefined handles lie below this.
pub const PREDEFINED: usize = 1024;
const INDEX_BITS: u32 = 26;

/// What is to be said of one kind of handle.
pub struct Kind {
    pub noun: &'static str,
    pub null_name: &'static str,
    pub null: usize,
    /// The error class of a bad one.
    pub class: c_int,
}

/// Something that a handle can name.
pub trait Named: Sized + 'static {
    const KIND: Kind;
}

/// Something whose handles are kept in a [`Table`].
pub trait Object: Named {
    fn table() -> &'static Table<Self>;
}

/// C sees a pointer to a struct that is never defined.
#[repr(transparent)]
pub struct Handle<T>(usize, PhantomData<fn() -> T>);

impl<T: Named> Handle<T> {
    pub const NULL: Self = Self::predefined(T::KIND.null);

    pub const fn predefined(number: usize) -> Self {
        Self(number, PhantomData)
    }

    // ANCHOR: handle
    /// The first handle of a slot. Each kind has its own error class, which tells the kinds apart.
    #[inline]
    pub fn first(index: usize) -> Result<Self> {
        let noun = T::KIND.noun;
        require!(index >> INDEX_BITS == 0, MPI_ERR_NO_MEM, "no {noun} handle is left; free some");
        Ok(Self(1 << 32 | (T::KIND.class as usize) << INDEX_BITS | index, PhantomData))
    }

    /// The handle of the next object in the same slot.
    #[inline]
    pub fn next(self) -> Self {
        Self(self.0.wrapping_add(1 << 32), PhantomData)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 % (1 << INDEX_BITS)
    }
    // ANCHOR_END: handle

    #[inline]
    pub fn is_predefined(self) -> bool {
        self.0 < PREDEFINED
    }

    /// The error for an argument that names nothing.
    #[cold]
    pub fn invalid(self, name: impl Display) -> Error {
        let Kind { noun, null_name, class, .. } = T::KIND;
        let is_ours = self.0 >> 32 != 0 && self.0 as u32 >> INDEX_BITS == class as u32;
        match self.0 {
            _ if self == Self::NULL => fail!(class, "{name} is {null_name}"),
            0 => fail!(class, "{name} is NULL, which is no {noun}; was it ever set?"),
            _ if is_ours => {
                fail!(class, "{name} is {self:?}, a stale handle: that {noun} has been freed")
            }
            _ => fail!(class, "{name} is {self:?}, which is no {noun}; was it ever set?"),
        }
    }
}

/// Declares that handles to `$object` exist, and gives them their table.
macro_rules! object {
    ($object:ty, $noun:literal, $null_name:ident, $class:ident) => {
        $crate::handle::named!($object, $noun, $null_name, $class);

        impl $crate::handle::Object for $object {
            #[inline]
            fn table() -> &'static $crate::handle::Table<Self> {
                static TABLE: $crate::handle::Table<$object> = $crate::handle::Table::new();
                &TABLE
            }
        }
    };
}

macro_rules! named {
    ($object:ty, $noun:literal, $null_name:ident, $class:ident) => {
        impl $crate::handle::Named for $object {
            const KIND: $crate::handle::Kind = $crate::handle::Kind {
                noun: $noun,
                null_name: stringify!($null_name),
                null: $null_name.number(),
                class: $class,
            };
        }
    };
}

pub(crate) use {named, object};

impl<T> Handle<T> {
    pub const fn number(self) -> usize {
        self.0
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:#x}", self.0)
    }
}
