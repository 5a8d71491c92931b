//! Put and get without an RDMA device: the data goes through the socket, but through no buffer of
//! ours. It is written from the source and read into the destination.
//!
//! Invariant: a put has ended once its last byte is in the socket. The stream keeps order, so any
//! later frame arrives after the data. Open MPI: `mca_btl_tcp_put`.

use super::Tcp;
use super::outbox::{Ending, Outbox, Put};
use super::wire::Record;
use crate::btl::{Access, Rdma, Region, Registered, Transfer};
use crate::trace::Cause;
use crate::{Rank, Result, site};

impl Rdma for Tcp {
    unsafe fn register(&mut self, peer: Rank, region: Region, access: Access) -> Option<u64> {
        // SAFETY: the caller has made the same promise.
        Some(unsafe { self.windows.open(peer, region, access) })
    }

    fn deregister(&mut self, registered: Registered) {
        self.windows.close(registered.key);
    }

    // ANCHOR: put
    unsafe fn put(&mut self, transfer: Transfer) -> Result<()> {
        let Transfer { peer, local, remote, token, cause } = transfer;
        let cause =
            site!(self.job.tracer, cause, Btl, "tcp_put", peer(peer), bytes(local.region.len));
        let put = Put { source: local.region, key: remote.key, ending: Ending::OurPut(token) };
        // SAFETY: the caller keeps the source registered until the put has ended.
        self.start(peer, cause, |outbox| unsafe { outbox.queue(put) })
    }
    // ANCHOR_END: put

    /// The peer does the work, as a put in the other direction, so it must poll meanwhile.
    unsafe fn get(&mut self, transfer: Transfer) -> Result<()> {
        let Transfer { peer, local, remote, token, cause } = transfer;
        let len = local.region.len;
        let cause = site!(self.job.tracer, cause, Btl, "tcp_get", peer(peer), bytes(len));
        let request = Record::Get { len, source: remote.key, destination: local.key, token };
        self.start(peer, cause, |outbox| outbox.keep_record(request))
    }
}

impl Tcp {
    fn start(&mut self, peer: Rank, cause: Cause, add: impl FnOnce(&mut Outbox)) -> Result<()> {
        if self.connections[peer].is_none() {
            add(self.early.entry(peer).or_default());
            return self.call(peer, cause);
        }
        self.with(peer, |connection, ended| {
            add(&mut connection.outbox);
            if !connection.blocked {
                connection.flush(ended);
            }
        });
        Ok(())
    }
}
