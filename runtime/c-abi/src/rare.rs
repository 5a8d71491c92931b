//! A box that is nearly always absent, such as the copy of a buffer that has gaps.

use std::mem::ManuallyDrop;

/// Like an `Option<Box<T>>`, but dropping an empty one is a single test. The compiler's own code for
/// that is too long to inline, and would cost every send and receive a call.
#[derive(Clone)]
pub struct Rare<T>(Option<ManuallyDrop<Box<T>>>);

impl<T> Rare<T> {
    pub const NONE: Self = Self(None);

    pub fn new(value: T) -> Self {
        Self(Some(ManuallyDrop::new(Box::new(value))))
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&T> {
        self.0.as_ref().map(|boxed| &***boxed)
    }

    #[inline(always)]
    pub fn take(&mut self) -> Option<Box<T>> {
        self.0.take().map(ManuallyDrop::into_inner)
    }
}

impl<T> Drop for Rare<T> {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn free(_boxed: impl Sized) {}

        if let Some(boxed) = self.take() {
            free(boxed);
        }
    }
}
