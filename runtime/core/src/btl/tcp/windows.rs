//! The registered buffers: the only memory that a peer's put or get may touch.
//!
//! Invariant: no key is given out twice, so a late record cannot land in a newer buffer.

use rustc_hash::FxHashMap;

use crate::Rank;
use crate::btl::{Access, Region};

#[derive(Default)]
pub struct Windows {
    open: FxHashMap<u64, (Rank, Access, Region)>,
    last_key: u64,
}

impl Windows {
    /// # Safety
    /// The region must stay valid for `access`, and otherwise untouched, until it is closed.
    pub unsafe fn open(&mut self, peer: Rank, region: Region, access: Access) -> u64 {
        self.last_key += 1;
        self.open.insert(self.last_key, (peer, access, region));
        self.last_key
    }

    pub fn close(&mut self, key: u64) {
        self.open.remove(&key);
    }

    // ANCHOR: find
    /// The bytes that `peer` names, if they were opened for it and for this use.
    pub fn find(&self, peer: Rank, access: Access, span: Span) -> Result<Region, String> {
        let Span { key, offset, len } = span;
        (self.open.get(&key))
            .filter(|window| (window.0, window.1) == (peer, access))
            .map(|(_, _, region)| region.part(offset, len))
            .filter(|part| part.len == len)
            .ok_or_else(|| {
                format!(
                    "a transfer of {len} bytes at offset {offset} that buffer {key} does not allow"
                )
            })
    }
    // ANCHOR_END: find
}

/// Some bytes of a registered buffer, as a record names them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub key: u64,
    pub offset: usize,
    pub len: usize,
}

impl Span {
    /// Leaves out the first `bytes`.
    pub fn advance(&mut self, bytes: usize) {
        self.offset += bytes;
        self.len -= bytes;
    }
}
