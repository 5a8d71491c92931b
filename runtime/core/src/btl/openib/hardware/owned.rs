//! Ownership of libibverbs' objects, and its two ways of reporting an error.

use std::ffi::c_int;
use std::io;
use std::ptr::NonNull;

/// An object of libibverbs, which is destroyed on drop.
///
/// The library refuses to destroy an object while another still uses it, so a struct lists its
/// `Owned` fields in the reverse of the order in which they are made.
pub struct Owned<T> {
    pointer: NonNull<T>,
    destroy: unsafe extern "C" fn(*mut T) -> c_int,
}

// SAFETY: libibverbs lets any thread use any of its objects.
unsafe impl<T> Send for Owned<T> {}

impl<T> Owned<T> {
    /// Takes what a constructor has just returned. Null means that it failed, and set errno.
    ///
    /// # Safety
    /// Nothing else may own the object, and `destroy` must be its destructor.
    pub unsafe fn new(
        pointer: *mut T,
        destroy: unsafe extern "C" fn(*mut T) -> c_int,
    ) -> io::Result<Self> {
        Ok(Self { pointer: NonNull::new(pointer).ok_or_else(io::Error::last_os_error)?, destroy })
    }

    pub fn raw(&self) -> *mut T {
        self.pointer.as_ptr()
    }
}

impl<T> std::ops::Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the object lives until `drop`, and the library changes it only during a call.
        unsafe { self.pointer.as_ref() }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: by the promises made to `new`.
        unsafe { (self.destroy)(self.raw()) };
    }
}

/// The result of a verb that returns zero or an error number.
pub fn check(returned: c_int) -> io::Result<()> {
    match returned {
        0 => Ok(()),
        ..0 => Err(io::Error::last_os_error()),
        errno => Err(io::Error::from_raw_os_error(errno)),
    }
}
