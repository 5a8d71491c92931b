//! The `sm` BTL's parameters, and what it sets up before it knows its peers.

use std::hash::BuildHasher;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;

use rustix::pipe::PipeFlags;

use super::door::{self, Door};
use super::memory::Mapping;
use super::peer::{Address, Layout};
use super::shared_file::SharedFile;
use super::transfers::Transfers;
use super::{Sm, ring, single_copy};
use crate::btl::{BtlComponent, Limits, MAX_HEADER, Opened, Rendezvous};
use crate::mca::{Component, Param, Source, parse};
use crate::rte::{Job, machine};

static EAGER_LIMIT: Param<usize> = Param {
    name: "btl_sm_eager_limit",
    default: "16k",
    help: "The longest message that is copied through the ring without asking the receiver. Above \
           about 90 ranks on a node the rings shrink, and the default with them, to 5 KiB at least.",
    parse: |text| parse::number(text, 0..=1 << 20),
};

static MAX_SEND_SIZE: Param<usize> = Param {
    name: "btl_sm_max_send_size",
    default: "32k",
    help: "The longest fragment of a large message, when single copy is not used.",
    parse: |text| parse::number(text, 1024..=1 << 20),
};

pub(super) static SINGLE_COPY: Param<bool> = Param {
    name: "btl_sm_single_copy_mechanism",
    default: "cma",
    help: "How a large message moves: `cma` has the kernel copy it once, from process to process; \
           `none` copies it into the ring and out again.",
    parse: |text| parse::choice(text, &[("cma", true), ("none", false)]),
};

pub static COMPONENT: BtlComponent = BtlComponent {
    component: Component {
        framework: "btl",
        name: "sm",
        about: "shared memory between the ranks of one node (alias vader)",
        params: &[&EAGER_LIMIT, &MAX_SEND_SIZE, &SINGLE_COPY],
    },
    exclusivity: 65535,
    open: |job| {
        Ok(match open(job) {
            Ok(sm) => Opened::Ready(Box::new(sm)),
            Err(error) => Opened::Unavailable(format!(
                "cannot share memory through /proc: {error} (see `ulimit -a` and `glass doctor`)"
            )),
        })
    },
};

/// What one rank's rings may take together, until they are as small as they go.
const INBOX_BUDGET: usize = 3 << 20;
const RING_SIZES: (usize, usize) = (12 << 10, 256 << 10);

fn open(job: &Arc<Job>) -> io::Result<Sm> {
    let inbox = SharedFile::create("glassmpi-sm")?;
    let doorbell = rustix::pipe::pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
    let domain = (machine::boot_id(), machine::namespace("pid"), rustix::process::geteuid());
    let address = Address {
        domain: rustc_hash::FxBuildHasher.hash_one(domain),
        eager_limit: job.params.get(&EAGER_LIMIT) as u64,
        inbox: SharedFile::of(inbox.as_fd())?,
        doorbell: SharedFile::of(doorbell.0.as_fd())?,
        canary: single_copy::allow_peers() as u64,
    };
    // What fails for us would fail for our peers: better now, while another BTL can still step in.
    address.inbox.open()?;
    if rustix::process::dumpable_behavior()? != rustix::process::DumpableBehavior::Dumpable {
        return Err(io::Error::other("this process is not dumpable (is it setuid?)"));
    }
    Ok(Sm {
        job: job.clone(),
        address,
        door: Door(Mapping::new(&inbox, 0, door::SIZE)?),
        inbox,
        doorbell,
        layout: Layout::default(),
        peers: Vec::new(),
        slots: vec![usize::MAX; job.size],
        watched: Vec::new(),
        polls: 0,
        transfers: Transfers::new(job),
    })
}

/// The size of every ring on a node with this many ranks.
pub(super) fn ring_size(job: &Job, ranks: usize) -> usize {
    let page = rustix::param::page_size();
    let mut size = (INBOX_BUDGET / ranks).clamp(RING_SIZES.0, RING_SIZES.1).next_multiple_of(page);
    // A limit that the user asked for is kept, whatever it costs.
    if job.params.setting(&EAGER_LIMIT).source != Source::Default {
        while max_payload(size) < job.params.get(&EAGER_LIMIT) {
            size *= 2;
        }
    }
    size
}

pub(super) fn limits(job: &Job, ring_size: usize) -> Limits {
    let fits = max_payload(ring_size.max(RING_SIZES.0));
    let single_copy = job.params.get(&SINGLE_COPY);
    Limits {
        eager_limit: job.params.get(&EAGER_LIMIT).min(fits),
        max_send_size: job.params.get(&MAX_SEND_SIZE).min(fits),
        rendezvous: if single_copy { Rendezvous::Get } else { Rendezvous::Fragments },
    }
}

fn max_payload(ring_size: usize) -> usize {
    ring::max_frame(ring_size) - MAX_HEADER
}
