//! Buffered sends: a copy of the message goes out in the background.
//!
//! The copies are on the heap, and the attached buffer sets how many bytes of them may be waiting.
//! So it never fragments, and needs no `MPI_BSEND_OVERHEAD`. Open MPI: `pml_base_bsend.c`.

use std::sync::Mutex;

use glassmpi::raw::{Region, RequestId};
use glassmpi::trace::Call;

use crate::abi::*;
use crate::comm::Comm;
use crate::datatype::Packed;
use crate::error::{Result, fail, require};
use crate::state::runtime;
use crate::threads::lock;
use crate::transfer::Sending;

struct Pool {
    attached: Option<(Address, c_int)>,
    waiting: Vec<(RequestId, Packed)>,
    used: usize,
    /// Finished sends are looked for when there are this many, which keeps the cost linear.
    tidy_at: usize,
}

static POOL: Mutex<Pool> =
    Mutex::new(Pool { attached: None, waiting: Vec::new(), used: 0, tidy_at: 0 });

pub fn attach(buffer: Address, size: c_int) -> Result<()> {
    let mut pool = lock(&POOL);
    require!(
        pool.attached.is_none(),
        MPI_ERR_BUFFER,
        "a buffer is attached already; call MPI_Buffer_detach first"
    );
    pool.attached = Some((buffer, size));
    Ok(())
}

/// Waits for the buffered sends, and gives back what was attached.
pub fn detach(call: Call) -> (Address, c_int) {
    flush(call);
    lock(&POOL).attached.take().unwrap_or((Address::constant(0), 0))
}

pub fn flush(call: Call) {
    let waiting = std::mem::take(&mut lock(&POOL).waiting);
    if !waiting.is_empty() {
        let ids: Vec<_> = waiting.iter().map(|&(id, _)| id).collect();
        runtime()
            .wait_all(call, &ids, |requests| ids.iter().for_each(|&id| drop(requests.take(id))));
        lock(&POOL).used -= waiting.iter().map(|(_, copy)| copy.len()).sum::<usize>();
    }
}

pub fn send(call: Call, comm: &Comm, Sending { data, envelope }: Sending) -> Result<()> {
    let Some(envelope) = envelope else { return Ok(()) };
    let mut pool = lock(&POOL);
    pool.make_room(data.len)?;
    let copy = Packed::copy_of(data)?;
    // SAFETY: the pool keeps the copy until the request is done.
    if let Some(id) = unsafe { comm.core.start_send(call, Region::of(copy.bytes()), envelope) }? {
        pool.used += copy.len();
        pool.waiting.push((id, copy));
    }
    Ok(())
}

impl Pool {
    fn make_room(&mut self, len: usize) -> Result<()> {
        let size = match self.attached {
            Some((buffer, _)) if buffer == MPI_BUFFER_AUTOMATIC => usize::MAX,
            Some((_, size)) => size as usize,
            None => {
                return Err(fail!(
                    MPI_ERR_BUFFER,
                    "no buffer is attached for these {len} bytes; call MPI_Buffer_attach first"
                ));
            }
        };
        if self.used + len > size || self.waiting.len() > self.tidy_at {
            runtime().test(|requests| self.waiting.retain(|&(id, _)| requests.take(id).is_none()));
            self.used = self.waiting.iter().map(|(_, copy)| copy.len()).sum();
            self.tidy_at = 2 * self.waiting.len();
        }
        let free = size.saturating_sub(self.used);
        require!(
            len <= free,
            MPI_ERR_BUFFER,
            "the message has {len} bytes, but only {free} of the attached buffer's {size} are free; attach a larger one"
        );
        Ok(())
    }
}
