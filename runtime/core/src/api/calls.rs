//! Names a typed call for the layers below, and under `mpi_check=strict` declares its type too.

use super::Comm;
use crate::check::{Datatype, Declared, declare};
use crate::trace::Call;

impl Comm {
    #[inline]
    #[track_caller]
    pub(super) fn send_of<T>(&self, name: &'static str) -> Call {
        self.declaring(name, |next| next.send = Some(Some(Datatype::of::<T>())))
    }

    #[inline]
    #[track_caller]
    pub(super) fn receive_of<T>(&self, name: &'static str) -> Call {
        self.declaring(name, |next| next.receive = Some(Some(Datatype::of::<T>())))
    }

    #[inline]
    #[track_caller]
    pub(super) fn collective_of<T>(&self, name: &'static str) -> Call {
        self.declaring(name, |next| next.collective.fill(Some(Datatype::of::<T>())))
    }

    #[inline]
    #[track_caller]
    fn declaring(&self, name: &'static str, types: fn(&mut Declared)) -> Call {
        if self.0.is_strict() {
            declare(types);
        }
        Call::here(name)
    }
}
