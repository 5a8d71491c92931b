//! Datatypes. The core moves only runs of bytes, so data with gaps is packed here before it is sent
//! and unpacked after it arrives. Data without gaps goes straight through.
//!
//! Invariant: a type map never changes once it has a handle. Open MPI: `ompi/datatype`, whose
//! convertor packs one fragment at a time, and so needs no copy of the whole message.

mod buffer;
mod layout;
mod packed;
pub mod predefined;
mod signature;
#[cfg(test)]
mod tests;
mod typemap;

use std::fmt::Display;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::sync::{Arc, Mutex};

pub use buffer::{Buffer, Names, Typed};
pub use layout::{Layout, Shape};
pub use packed::{Packed, zeroed};
pub use predefined::{Family, Predefined};
pub use signature::Signature;
pub use typemap::TypeMap;

use crate::abi::*;
use crate::error::{Result, require};
use crate::handle::{PREDEFINED, Ref, object};
use crate::threads::lock;

pub struct Datatype {
    pub map: TypeMap,
    /// The predefined type that this is, or is a duplicate of.
    pub predefined: Option<&'static Predefined>,
    pub name: Mutex<Vec<u8>>,
    /// Whether an array of it is one run of bytes.
    is_dense: bool,
    is_committed: AtomicBool,
}

object!(Datatype, "datatype", MPI_DATATYPE_NULL, MPI_ERR_TYPE);

/// By handle, the size of each predefined type that has no gaps. Nearly every call names one.
static PLAIN_SIZES: [AtomicU8; PREDEFINED] = [const { AtomicU8::new(0) }; PREDEFINED];

#[inline(always)]
fn plain_size(handle: MPI_Datatype) -> Option<usize> {
    Some(PLAIN_SIZES.get(handle.number())?.load(Relaxed).into()).filter(|&size| size > 0)
}

impl Datatype {
    pub fn define_predefined() {
        for &predefined in predefined::ALL {
            let datatype = Self::new(TypeMap::of(predefined), Some(predefined));
            *lock(&datatype.name) = predefined.name.into();
            datatype.commit();
            if datatype.is_dense {
                PLAIN_SIZES[predefined.number].store(datatype.map.size as u8, Relaxed);
            }
            MPI_Datatype::predefined(predefined.number).define(Arc::new(datatype));
        }
    }

    pub fn new(map: TypeMap, predefined: Option<&'static Predefined>) -> Self {
        let is_dense =
            map.layout.shape == Shape::Run(map.size) && map.extent() == map.size as isize;
        Self { map, predefined, name: Mutex::default(), is_dense, is_committed: false.into() }
    }

    /// The type that an argument names, which must be ready for use.
    #[inline(always)]
    pub fn committed(handle: MPI_Datatype, name: impl Display) -> Result<Ref<Self>> {
        let datatype = handle.get(&name)?;
        require!(
            datatype.is_committed(),
            MPI_ERR_TYPE,
            "{name} is {handle:?}, which is not committed; call MPI_Type_commit first"
        );
        Ok(datatype)
    }

    pub fn commit(&self) {
        self.is_committed.store(true, Relaxed);
    }

    #[inline]
    pub fn is_committed(&self) -> bool {
        self.is_committed.load(Relaxed)
    }

    #[inline]
    pub fn is_dense(&self) -> bool {
        self.is_dense
    }

    /// What to call it in a message.
    pub fn describe(&self) -> String {
        match &lock(&self.name)[..] {
            [] => "a derived datatype".into(),
            name => String::from_utf8_lossy(name).into(),
        }
    }
}
