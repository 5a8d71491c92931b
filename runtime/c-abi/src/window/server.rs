//! The target's side: a task that takes orders, and keeps the window's lock.
//!
//! Invariant: it touches only memory that the program has exposed, and it never blocks: where it
//! must wait, it awaits.

use std::collections::VecDeque;
use std::sync::Arc;

use bytemuck::cast_slice_mut;
use glassmpi::raw::{Envelope, Filter, Region, Status};
use glassmpi::trace::Call;
use glassmpi::{Rank, Tag};

use super::Shared;
use super::order::{ANSWER, DATA, GRANT, ORDER, Order, Verb};
use crate::abi::*;
use crate::datatype::{Buffer, Layout, Packed, Predefined, zeroed};
use crate::error::{Result, fail, require};
use crate::op::BuiltIn;
use crate::request::ending;
use crate::threads::lock;

const NAME: &str = "a window's server";

/// A window's errors are fatal, and the call that caused one here has long returned.
pub async fn serve(window: Arc<Shared>) -> glassmpi::Result<()> {
    if let Err(error) = window.take_orders().await {
        let class = describe(error.class).unwrap_or_default();
        crate::state::abort(format!("{} ({class})", error.message), error.class);
    }
    Ok(())
}

impl Shared {
    // ANCHOR: serve
    async fn take_orders(&self) -> Result<()> {
        let mut window_lock = Lock::default();
        loop {
            let (origin, order) = self.next_order().await?;
            match order.verb {
                Verb::LockShared => window_lock.queue.push_back((origin, false)),
                Verb::LockExclusive => window_lock.queue.push_back((origin, true)),
                Verb::Unlock => {
                    window_lock.holders -= 1;
                    self.send(&[], origin, ANSWER).await?;
                }
                Verb::Flush => self.send(&[], origin, ANSWER).await?,
                Verb::Stop => return self.send(&[], origin, ANSWER).await,
                _ => self.access(origin, order).await?,
            }
            while let Some(next) = window_lock.grant() {
                self.send(&[], next, GRANT).await?;
            }
        }
    }
    // ANCHOR_END: serve

    async fn next_order(&self) -> Result<(Rank, Order)> {
        let mut bytes = [0; size_of::<Order>()];
        let origin = self.recv(&mut bytes, None, ORDER).await?.source;
        let order = bytemuck::checked::try_pod_read_unaligned(&bytes);
        Ok((
            origin,
            order.map_err(|_| fail!(MPI_ERR_INTERN, "rank {origin} sent a window nonsense"))?,
        ))
    }

    async fn access(&self, origin: Rank, order: Order) -> Result<()> {
        let memory = self.memory(origin, order).await?;
        match order.verb {
            Verb::Get => self.send(Packed::to_read(memory)?.bytes(), origin, ANSWER).await,
            Verb::Put => {
                let mut packed = Packed::to_write(memory)?;
                let received = self.recv(packed.bytes_mut(), Some(origin), DATA).await?;
                packed.unpack(received.bytes);
                Ok(())
            }
            verb => {
                let mut operands =
                    zeroed(memory.len * if verb == Verb::CompareAndSwap { 2 } else { 1 })?;
                let received = self.recv(&mut operands, Some(origin), DATA).await?;
                let mut values = Packed::to_read(memory)?;
                let before = (verb != Verb::Accumulate).then(|| values.bytes().to_vec());
                let changed = update(order, values.bytes_mut(), &operands[..received.bytes])?;
                values.unpack(changed);
                match before {
                    Some(before) => self.send(&before, origin, ANSWER).await,
                    None => Ok(()),
                }
            }
        }
    }

    /// The memory that an order is about.
    async fn memory(&self, origin: Rank, order: Order) -> Result<Buffer> {
        let mut runs = vec![order.first; order.runs];
        if order.runs > 1 {
            self.recv(cast_slice_mut(&mut runs), Some(origin), DATA).await?;
        }
        let exposed = lock(&self.exposed);
        for &[start, len] in &runs {
            require!(
                exposed.iter().any(|memory| memory.contains(&start) && len <= memory.end - start),
                MPI_ERR_RMA_RANGE,
                "{} on rank {origin}: target_disp reaches {len} bytes at {start:#x}, which rank {} has not attached",
                order.verb.function(),
                self.comm.rank()
            );
        }
        let layout =
            Layout::sequence(runs.iter().map(|&[start, len]| Layout::run(start as isize, len)));
        Ok(Buffer::laid_out(Address::constant(0), runs.iter().map(|[_, len]| len).sum(), layout))
    }

    async fn recv(&self, buffer: &mut [u8], from: Option<Rank>, tag: Tag) -> Result<Status> {
        // SAFETY: we borrow the buffer until the request is done, and the task is never dropped.
        let id = unsafe {
            self.comm.start_recv(Call::here(NAME), Region::of_mut(buffer), Filter::new(from, tag))
        }?;
        Ok(ending(id).await?)
    }

    async fn send(&self, data: &[u8], to: Rank, tag: Tag) -> Result<()> {
        // SAFETY: as in `recv`.
        if let Some(id) = unsafe {
            self.comm.start_send(Call::here(NAME), Region::of(data), Envelope::to(to, tag))
        }? {
            ending(id).await?;
        }
        Ok(())
    }
}

/// Applies an order's operation to `values`, and says how many of their bytes may have changed.
fn update(order: Order, values: &mut [u8], operands: &[u8]) -> Result<usize> {
    if order.verb == Verb::CompareAndSwap {
        let (new, expected) = operands.split_at(values.len());
        if values == expected {
            values.copy_from_slice(new);
        }
        return Ok(values.len());
    }
    let values = &mut values[..operands.len()];
    match BuiltIn::named_by(MPI_Op::predefined(order.op)) {
        Some(BuiltIn::NoOp) => return Ok(0),
        Some(BuiltIn::Replace) => values.copy_from_slice(operands),
        op => {
            let reduction =
                op.zip(Predefined::numbered(order.datatype)).and_then(|(op, on)| op.reduction(on));
            reduction
                .ok_or_else(|| fail!(MPI_ERR_INTERN, "an order has an unknown operation"))?
                .apply(operands, values);
        }
    }
    Ok(values.len())
}

/// A readers-writer lock. First come is first served, so that readers cannot starve a writer.
#[derive(Default)]
struct Lock {
    holders: usize,
    is_exclusive: bool,
    /// Who is waiting, and whether to be alone.
    queue: VecDeque<(Rank, bool)>,
}

impl Lock {
    fn grant(&mut self) -> Option<Rank> {
        let &(next, exclusive) = self.queue.front()?;
        if self.holders > 0 && (exclusive || self.is_exclusive) {
            return None;
        }
        self.queue.pop_front();
        (self.holders, self.is_exclusive) = (self.holders + 1, exclusive);
        Some(next)
    }
}
