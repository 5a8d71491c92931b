//! The pointers that a C caller passes, with the one check that is possible: they are not null.
//!
//! Invariant: a value of these types comes only from the caller of an exported function, who
//! promises that a pointer which is not null points to what the standard says. That promise is why
//! the exported functions are `unsafe`, and why the methods here need not be.

use std::cell::Cell;
use std::ffi::{CStr, c_char};

use super::MPI_ERR_ARG;
use crate::error::{Error, Result, fail};

/// Nothing is ever mapped below this address, so it stands for null and for constants like it.
const FIRST_PAGE: usize = 4096;

/// `void *`: where a buffer starts. It may be `MPI_BOTTOM` or `MPI_IN_PLACE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Address(*mut u8);

// SAFETY: an address is only a number. Whoever follows it has the caller's promise, on any thread.
unsafe impl Send for Address {}
// SAFETY: as for `Send`.
unsafe impl Sync for Address {}

impl Address {
    pub const fn constant(value: usize) -> Self {
        Self(std::ptr::without_provenance_mut(value))
    }

    /// # Safety
    /// The memory must be valid for whatever the address is then used as.
    pub unsafe fn new(pointer: *mut u8) -> Self {
        Self(pointer)
    }

    #[inline]
    pub fn pointer(self) -> *mut u8 {
        self.0
    }

    /// With `MPI_BOTTOM` the offset is the whole address, so this goes by way of a number.
    #[inline]
    pub fn offset(self, bytes: isize) -> Self {
        let address = self.0.expose_provenance().wrapping_add_signed(bytes);
        Self(std::ptr::with_exposed_provenance_mut(address))
    }

    /// Whether there can be any memory here.
    #[inline]
    pub fn is_plausible(self) -> bool {
        self.0.addr() as isize >= FIRST_PAGE as isize
    }
}

/// `const T *`: an array or a string to read.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct In<T>(*const T);

impl<T> In<T> {
    pub fn address(&self) -> usize {
        self.0.addr()
    }

    /// An empty array may be anywhere.
    #[inline]
    pub fn array(&self, name: &str, len: usize) -> Result<&[T]> {
        match len {
            0 => Ok(&[]),
            _ if self.0.addr() < FIRST_PAGE => Err(null(name)),
            // SAFETY: by the module's invariant.
            _ => Ok(unsafe { std::slice::from_raw_parts(self.0, len) }),
        }
    }

    pub fn one(&self, name: &str) -> Result<&T> {
        Ok(&self.array(name, 1)?[0])
    }
}

impl In<c_char> {
    pub fn text(&self, name: &str) -> Result<&[u8]> {
        // SAFETY: by the module's invariant, the string is terminated.
        Ok(unsafe { CStr::from_ptr(self.one(name).map(|_| self.0)?) }.to_bytes())
    }
}

/// `T *`: a place to write a result. It gives cells, as two such places may be the same.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn address(&self) -> usize {
        self.0.addr()
    }

    /// An empty array may be anywhere.
    #[inline]
    pub fn array(&self, name: &str, len: usize) -> Result<&[Cell<T>]> {
        match len {
            0 => Ok(&[]),
            _ => self.optional_array(len).ok_or_else(|| null(name)),
        }
    }

    /// `None` for `MPI_STATUSES_IGNORE` and its like.
    #[inline]
    pub fn optional_array(&self, len: usize) -> Option<&[Cell<T>]> {
        // SAFETY: by the module's invariant. A cell has the layout of what it holds.
        (self.0.addr() >= FIRST_PAGE)
            .then(|| unsafe { std::slice::from_raw_parts(self.0.cast(), len) })
    }

    #[inline]
    pub fn optional(&self) -> Option<&Cell<T>> {
        self.optional_array(1).map(|cells| &cells[0])
    }

    /// A call that has effects takes its place first, so that it fails before it has any.
    #[inline]
    pub fn place(&self, name: &str) -> Result<&Cell<T>> {
        self.optional().ok_or_else(|| null(name))
    }

    #[inline]
    pub fn set(&self, name: &str, value: T) -> Result<()> {
        self.place(name).map(|place| place.set(value))
    }

    /// Writes as many of `values` as there is room for.
    pub fn fill(&self, name: &str, room: usize, values: &[T]) -> Result<()>
    where
        T: Copy,
    {
        let places = self.array(name, room.min(values.len()))?;
        places.iter().zip(values).for_each(|(place, &value)| place.set(value));
        Ok(())
    }
}

impl Out<c_char> {
    /// Writes as much of `text` as fits in `room` bytes with its terminator, and gives its length.
    pub fn set_text(&self, name: &str, room: usize, text: impl AsRef<[u8]>) -> Result<i32> {
        let kept = text.as_ref().iter().take(room.saturating_sub(1));
        let terminated: Vec<c_char> = kept.map(|&byte| byte as c_char).chain([0]).collect();
        self.fill(name, room, &terminated)?;
        Ok(terminated.len() as i32 - 1)
    }
}

#[cold]
fn null(name: &str) -> Error {
    fail!(MPI_ERR_ARG, "{name} is NULL, and must point to memory")
}
