//! The objects behind the handles, one table for each kind.
//!
//! Invariant: a slot stays where it is for good, so a lookup needs no lock.

use std::cell::Cell;
use std::fmt::Display;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};

use super::{Handle, INDEX_BITS, Kind, Object, PREDEFINED};
use crate::error::{Result, require};
use crate::threads::{self, lock};

impl<T: Object> Handle<T> {
    /// A new handle, for the program to free.
    pub fn new(object: impl Into<Arc<T>>) -> Result<Self> {
        let mut free = lock(&T::table().free);
        let handle = match free.reusable.pop() {
            Some(handle) => handle,
            None => Self::first(free.made).inspect(|_| free.made += 1)?,
        };
        handle.define(object.into());
        crate::check::made(handle.0, T::KIND.noun);
        Ok(handle)
    }

    /// Makes this handle, which is predefined or new, name `object`.
    pub fn define(self, object: Arc<T>) {
        let slot = T::table().predefined.get(self.0).unwrap_or_else(|| {
            let (chunk, offset) = position(self.index());
            let empty = || (0..PREDEFINED << chunk).map(|_| Slot::empty()).collect();
            &T::table().chunks[chunk].get_or_init(empty)[offset]
        });
        slot.object.store(Arc::into_raw(object).cast_mut(), Relaxed);
        slot.handle.store(self.0, Release);
    }

    /// The object that the argument called `name` stands for.
    #[inline(always)]
    pub fn get(self, name: impl Display) -> Result<Ref<T>> {
        self.find().ok_or_else(|| self.invalid(name))
    }

    #[inline(always)]
    pub fn find(self) -> Option<Ref<T>> {
        if !self.is_predefined() && threads::may_call_at_once() {
            return self.find_counted();
        }
        self.find_uncounted()
    }

    #[inline(always)]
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

    #[inline(always)]
    fn slot(self) -> Option<&'static Slot<T>> {
        let slot = T::table().predefined.get(self.0).or_else(|| {
            let (chunk, offset) = position(self.index());
            T::table().chunks[chunk].get()?.get(offset)
        })?;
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
    predefined: [Slot<T>; PREDEFINED],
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
        let predefined = [const { Slot::empty() }; PREDEFINED];
        Self { predefined, chunks: [const { OnceLock::new() }; CHUNKS], free }
    }
}

impl<T> Slot<T> {
    const fn empty() -> Self {
        Self { handle: AtomicUsize::new(0), object: AtomicPtr::new(std::ptr::null_mut()) }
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
