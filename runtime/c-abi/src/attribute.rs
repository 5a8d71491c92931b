//! Attributes: values that a program or a library hangs on a communicator, under keys.
//!
//! Invariant: no lock is held while a callback runs, as it may call MPI. Open MPI: `ompi/attribute`.

use std::sync::{Arc, Mutex, Weak};

use crate::abi::*;
use crate::error::{Result, fail, require};
use crate::threads::lock;

/// `MPI_Comm_copy_attr_function`. It may be `MPI_COMM_DUP_FN`, which is not an address.
pub type CopyFunction =
    unsafe extern "C" fn(MPI_Comm, c_int, Address, Address, *mut Address, *mut c_int) -> c_int;
/// `MPI_Comm_delete_attr_function`
pub type DeleteFunction = unsafe extern "C" fn(MPI_Comm, c_int, Address, Address) -> c_int;

const MPI_COMM_DUP_FN: usize = 1;

/// The predefined keys lie below this.
const FIRST_KEY: c_int = 1024;

pub struct Key {
    number: c_int,
    copy: Option<CopyFunction>,
    delete: Option<DeleteFunction>,
    extra_state: Address,
}

/// A key that the program has freed lives on while an attribute has it. No number is used twice.
struct Entry {
    key: Weak<Key>,
    until_freed: Option<Arc<Key>>,
}

static KEYS: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

impl Key {
    pub fn create(
        copy: Option<CopyFunction>,
        delete: Option<DeleteFunction>,
        extra_state: Address,
    ) -> c_int {
        let mut keys = lock(&KEYS);
        let number = FIRST_KEY + keys.len() as c_int;
        let key = Arc::new(Self { number, copy, delete, extra_state });
        keys.push(Entry { key: Arc::downgrade(&key), until_freed: Some(key) });
        number
    }

    pub fn numbered(number: c_int) -> Result<Arc<Self>> {
        Self::from_entry(number, |entry| entry.key.upgrade())
    }

    pub fn free(number: c_int) -> Result<()> {
        Self::from_entry(number, |entry| entry.until_freed.take()).map(drop)
    }

    fn from_entry(
        number: c_int,
        take: impl FnOnce(&mut Entry) -> Option<Arc<Self>>,
    ) -> Result<Arc<Self>> {
        let index = usize::try_from(number.saturating_sub(FIRST_KEY)).ok();
        let key = index.and_then(|index| lock(&KEYS).get_mut(index).and_then(take));
        key.ok_or_else(|| match number {
            MPI_TAG_UB..=MPI_UNIVERSE_SIZE => fail!(
                MPI_ERR_KEYVAL,
                "comm_keyval is {number}, a predefined key, which can only be read"
            ),
            _ => {
                fail!(MPI_ERR_KEYVAL, "comm_keyval is {number}, which is no key, or has been freed")
            }
        })
    }
}

/// The value of a predefined attribute is the address of an int.
pub fn predefined(key: c_int) -> Option<Address> {
    let value: Option<&'static c_int> = match key {
        MPI_TAG_UB => Some(&c_int::MAX),
        MPI_IO => Some(&MPI_ANY_SOURCE),
        MPI_HOST => Some(&MPI_PROC_NULL),
        MPI_WTIME_IS_GLOBAL | MPI_APPNUM => Some(&0),
        MPI_LASTUSEDCODE => Some(&MPI_ERR_LASTCODE),
        MPI_UNIVERSE_SIZE => Some(&crate::state::process().size),
        _ => None,
    };
    // SAFETY: the int lasts for good, and the standard forbids the program to change it.
    value.map(|value| unsafe { Address::new(std::ptr::from_ref(value).cast_mut().cast()) })
}

/// One communicator's attributes, oldest first.
#[derive(Default)]
pub struct Attributes(Mutex<Vec<(Arc<Key>, Address)>>);

impl Attributes {
    pub fn get(&self, key: &Key) -> Option<Address> {
        lock(&self.0).iter().find(|(own, _)| own.number == key.number).map(|&(_, value)| value)
    }

    pub fn set(&self, comm: MPI_Comm, key: Arc<Key>, value: Address) -> Result<()> {
        self.delete(comm, &key)?;
        lock(&self.0).push((key, value));
        Ok(())
    }

    /// If the callback fails, the attribute stays.
    pub fn delete(&self, comm: MPI_Comm, key: &Key) -> Result<()> {
        if let (Some(value), Some(delete)) = (self.get(key), key.delete) {
            // SAFETY: the program gave this function for just this call.
            succeeded("delete", key, unsafe { delete(comm, key.number, value, key.extra_state) })?;
        }
        lock(&self.0).retain(|(own, _)| own.number != key.number);
        Ok(())
    }

    /// The newest goes first, as the standard asks of `MPI_COMM_SELF`.
    pub fn delete_all(&self, comm: MPI_Comm) -> Result<()> {
        let newest = || lock(&self.0).last().map(|(key, _)| key.clone());
        while let Some(key) = newest() {
            self.delete(comm, &key)?;
        }
        Ok(())
    }

    /// Gives `duplicate` the attributes whose callbacks want that.
    pub fn copy_to(&self, comm: MPI_Comm, duplicate: &Self) -> Result<()> {
        let all = lock(&self.0).clone();
        for (key, value) in all {
            let (mut copied, mut flag) = (value, 1);
            match key.copy {
                None => continue,
                Some(copy) if copy as usize == MPI_COMM_DUP_FN => {}
                Some(copy) => {
                    // SAFETY: the program gave this function for just this call.
                    let code = unsafe {
                        copy(
                            comm,
                            key.number,
                            key.extra_state,
                            value,
                            &raw mut copied,
                            &raw mut flag,
                        )
                    };
                    succeeded("copy", &key, code)?;
                }
            }
            if flag != 0 {
                lock(&duplicate.0).push((key, copied));
            }
        }
        Ok(())
    }
}

fn succeeded(callback: &str, key: &Key, code: c_int) -> Result<()> {
    let class = if describe(code).is_some() { code } else { MPI_ERR_OTHER };
    require!(
        code == MPI_SUCCESS,
        class,
        "the {callback} callback of key {} returned {code}",
        key.number
    );
    Ok(())
}
