//! Handles: the numbers by which a C program names the library's objects.
//!
//! A handle is never followed as a pointer. It holds a slot's index, its kind, and how often the
//! slot has been used, so a null, stale, mixed-up or made-up handle simply fails to match.
//! Invariant: a slot stays where it is for good, so a lookup needs no lock.
//! Open MPI's handles are pointers, and a stale one is undefined behaviour.

use std::cell::Cell;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};

use crate::abi::{MPI_ERR_NO_MEM, c_int};
use crate::error::{Error, Result, fail, require};
use crate::threads::{self, lock};

/// The standard ABI's predefined handles lie below this.
const PREDEFINED: usize = 1024;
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

impl<T: Object> Handle<T> {
    /// A new handle, for the program to free.
    pub fn new(object: impl Into<Arc<T>>) -> Result<Self> {
        let mut free = lock(&T::table().free);
        let handle = match free.reusable.pop() {
            Some(handle) => handle,
            None => Self::first(PREDEFINED + free.made).inspect(|_| free.made += 1)?,
        };
        handle.define(object.into());
        crate::check::made(handle.0, T::KIND.noun);
        Ok(handle)
    }

    /// Makes this handle, which is predefined or new, name `object`.
    pub fn define(self, object: Arc<T>) {
        let (chunk, offset) = position(self.index());
        let empty = || (0..PREDEFINED << chunk).map(|_| Slot::default()).collect();
        let slot = &T::table().chunks[chunk].get_or_init(empty)[offset];
        slot.object.store(Arc::into_raw(object).cast_mut(), Relaxed);
        slot.handle.store(self.0, Release);
    }

    /// The object that the argument called `name` stands for.
    #[inline]
    pub fn get(self, name: impl Display) -> Result<Ref<T>> {
        self.find().ok_or_else(|| self.invalid(name))
    }

    #[inline]
    pub fn find(self) -> Option<Ref<T>> {
        if !self.is_predefined() && threads::may_call_at_once() {
            return self.find_counted();
        }
        self.find_uncounted()
    }

    #[inline]
    fn find_uncounted(self) -> Option<Ref<T>> {
        // SAFETY: a slot that matches holds a count, which `Ref` borrows and does not release.
        let object = unsafe { Arc::from_raw(self.slot()?.object.load(Relaxed)) };
        Some(Ref { object: ManuallyDrop::new(object), counted: false })
    }

    /// Another thread may free the handle while this one's call still uses the object.
    #[inline(never)]
    fn find_counted(self) -> Option<Ref<T>> {
        let _no_freeing = lock(&T::table().free);
        Some(Ref { object: ManuallyDrop::new(self.find_uncounted()?.share()), counted: true })
    }

    /// Makes the handle stale. The object lives on while pending work shares it.
    pub fn free(self, name: impl Display) -> Result<Arc<T>> {
        let mut free = lock(&T::table().free);
        let slot = self.slot().ok_or_else(|| self.invalid(&name))?;
        let Kind { noun, class, .. } = T::KIND;
        require!(
            !self.is_predefined(),
            class,
            "{name} is {self:?}, a predefined {noun}, which cannot be freed"
        );
        slot.handle.store(0, Release);
        free.reusable.push(self.next());
        crate::check::freed(self.0);
        // SAFETY: this takes over the slot's count, and the slot no longer matches any handle.
        Ok(unsafe { Arc::from_raw(slot.object.load(Relaxed)) })
    }

    /// What each `MPI_X_free` does.
    pub fn free_at(name: &str, place: &Cell<Self>) -> Result<()> {
        place.get().free(name).map(|_| place.set(Self::NULL))
    }

    #[inline]
    fn slot(self) -> Option<&'static Slot<T>> {
        let (chunk, offset) = position(self.index());
        let slot = T::table().chunks[chunk].get()?.get(offset)?;
        (self.0 != 0 && slot.handle.load(Acquire) == self.0).then_some(slot)
    }
}

/// Each chunk is twice as long as the one before.
#[inline]
fn position(index: usize) -> (usize, usize) {
    let chunk = (index / PREDEFINED + 1).ilog2() as usize;
    (chunk, index + PREDEFINED - (PREDEFINED << chunk))
}

const CHUNKS: usize = (INDEX_BITS - PREDEFINED.ilog2() + 1) as usize;

/// The objects of one kind.
pub struct Table<T> {
    chunks: [OnceLock<Box<[Slot<T>]>>; CHUNKS],
    free: Mutex<Free<T>>,
}

struct Slot<T> {
    /// The one handle that matches, or 0.
    handle: AtomicUsize,
    object: AtomicPtr<T>,
}

struct Free<T> {
    reusable: Vec<Handle<T>>,
    made: usize,
}

impl<T> Table<T> {
    pub const fn new() -> Self {
        let free = Mutex::new(Free { reusable: Vec::new(), made: 0 });
        Self { chunks: [const { OnceLock::new() }; CHUNKS], free }
    }
}

impl<T> Default for Slot<T> {
    fn default() -> Self {
        Self { handle: AtomicUsize::new(0), object: AtomicPtr::default() }
    }
}

/// An object, on loan for one call. Whatever outlives the call, or runs the program's own code
/// which might free the handle, must [`share`](Self::share) it.
pub struct Ref<T> {
    object: ManuallyDrop<Arc<T>>,
    counted: bool,
}

impl<T> Ref<T> {
    pub fn share(&self) -> Arc<T> {
        Arc::clone(&self.object)
    }
}

impl<T> std::ops::Deref for Ref<T> {
    type Target = Arc<T>;

    #[inline]
    fn deref(&self) -> &Arc<T> {
        &self.object
    }
}

impl<T> Drop for Ref<T> {
    #[inline]
    fn drop(&mut self) {
        if self.counted {
            // SAFETY: this count is our own, and the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.object) };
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

#[cfg(test)]
mod tests {
    use crate::abi::*;
    use crate::info::Info;

    fn complaint(handle: MPI_Info) -> String {
        handle.get("info").err().expect("it names nothing").message.clone()
    }

    #[test]
    fn a_freed_handle_stays_stale_when_its_slot_is_used_again() {
        let handles: Vec<_> = (0..5000).map(|_| MPI_Info::new(Info::default()).unwrap()).collect();
        let freed = handles[4321];
        freed.free("info").unwrap();
        let next = MPI_Info::new(Info::default()).unwrap();
        assert_eq!(next.index(), freed.index());
        assert!(complaint(freed).contains("stale"));
        assert!(
            handles
                .iter()
                .chain([&next])
                .all(|&handle| handle.find().is_some() == (handle != freed))
        );
    }

    #[test]
    fn null_and_foreign_handles_are_told_apart() {
        assert_eq!(complaint(MPI_INFO_NULL), "info is MPI_INFO_NULL");
        let group = MPI_Group::new(crate::group::Group::default()).unwrap();
        for number in [0, usize::MAX, MPI_COMM_WORLD.number(), group.number()] {
            assert!(complaint(MPI_Info::predefined(number)).contains("no info object"));
        }
    }
}
