//! A communicator, and its point-to-point calls.

use std::marker::PhantomData;

use bytemuck::{cast_slice, cast_slice_mut};

use super::raw::{Communicator, Envelope, Filter, Region};
use super::{Buffer, Data, Request, Status, data};
use crate::rte::control::RouteUse;
use crate::trace::Call;
use crate::{Rank, Result, Tag};

/// In place of a rank: a message from any rank will do.
pub const ANY_SOURCE: Option<Rank> = None;

/// In place of a tag: a message with any tag will do.
pub const ANY_TAG: Option<Tag> = None;

/// A group of ranks that can send each other messages. Several threads may use it at once, but its
/// collectives must be called one at a time, in the same order on every rank.
pub struct Comm(pub(super) Communicator);

impl Comm {
    /// This process's rank, from 0.
    #[inline]
    pub fn rank(&self) -> Rank {
        self.0.rank()
    }

    /// The number of ranks.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.size()
    }

    // ANCHOR: send
    /// Sends `data`. A short message leaves at once; a long one waits for its receive.
    #[inline]
    #[track_caller]
    pub fn send<T: Data>(&self, data: &[T], to: Rank, tag: Tag) -> Result<()> {
        self.0.send(self.send_of::<T>("send"), cast_slice(data), Envelope::to(to, tag))
    }
    // ANCHOR_END: send

    /// Sends `data`, and waits for its receive however short it is.
    #[track_caller]
    pub fn ssend<T: Data>(&self, data: &[T], to: Rank, tag: Tag) -> Result<()> {
        self.0.send(
            self.send_of::<T>("ssend"),
            cast_slice(data),
            Envelope::to(to, tag).synchronous(),
        )
    }

    /// Receives a message into the start of `buffer`. A longer message is an error.
    #[inline]
    #[track_caller]
    pub fn recv<T: Data>(
        &self,
        buffer: &mut [T],
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<Status> {
        self.0.recv(self.receive_of::<T>("recv"), cast_slice_mut(buffer), Filter::new(from, tag))
    }

    /// Receives a message of any length. Unlike a probe and a receive, it is safe among threads.
    #[track_caller]
    pub fn recv_vec<T: Data>(
        &self,
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<(Vec<T>, Status)> {
        let call = self.receive_of::<T>("recv_vec");
        let message = self.0.claim(call, Filter::new(from, tag))?;
        let mut buffer = vec![T::zeroed(); message.status().count::<T>()];
        let region = Region::of_mut(cast_slice_mut(&mut buffer));
        // SAFETY: the request owns the buffer until it is done.
        let id = unsafe { self.0.runtime().start_recv_claimed(call, region, message) }?;
        let done = Request::owning(self, Some(id), buffer).wait_in(call)?;
        Ok((done.buffer, done.status))
    }

    /// Sends and receives at once, so that a ring of ranks cannot deadlock.
    #[inline]
    #[track_caller]
    pub fn sendrecv<S: Data, R: Data>(
        &self,
        data: &[S],
        to: Rank,
        send_tag: Tag,
        buffer: &mut [R],
        from: impl Into<Option<Rank>>,
        recv_tag: impl Into<Option<Tag>>,
    ) -> Result<Status> {
        let (envelope, filter) = (Envelope::to(to, send_tag), Filter::new(from, recv_tag));
        self.send_of::<S>("sendrecv");
        let call = self.receive_of::<R>("sendrecv");
        self.0.sendrecv(call, cast_slice(data), envelope, cast_slice_mut(buffer), filter)
    }

    // ANCHOR: isend
    /// Starts to send `data`, which the request gives back. To lend it instead, see [`Comm::scope`].
    #[track_caller]
    pub fn isend<T: Data>(
        &self,
        data: Vec<T>,
        to: Rank,
        tag: Tag,
    ) -> Result<Request<'static, Vec<T>>> {
        self.start_send(self.send_of::<T>("isend"), data, Envelope::to(to, tag))
    }

    fn start_send<T: Data>(
        &self,
        call: Call,
        data: Vec<T>,
        to: Envelope,
    ) -> Result<Request<'static, Vec<T>>> {
        // SAFETY: the request owns the data until it is done. If it is forgotten, the data leaks.
        let id = unsafe { self.0.start_send(call, Region::of(cast_slice(&data)), to) }?;
        Ok(Request::owning(self, id, data))
    }
    // ANCHOR_END: isend

    /// As [`Comm::isend`], but the request is done only once the receive has been posted.
    #[track_caller]
    pub fn issend<T: Data>(
        &self,
        data: Vec<T>,
        to: Rank,
        tag: Tag,
    ) -> Result<Request<'static, Vec<T>>> {
        self.start_send(self.send_of::<T>("issend"), data, Envelope::to(to, tag).synchronous())
    }

    /// Starts to receive into the start of `buffer`, which the request gives back.
    #[track_caller]
    pub fn irecv<T: Data>(
        &self,
        mut buffer: Vec<T>,
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<Request<'static, Vec<T>>> {
        let (region, filter) =
            (Region::of_mut(cast_slice_mut(&mut buffer)), Filter::new(from, tag));
        // SAFETY: the request owns the buffer until it is done. If it is forgotten, the buffer leaks.
        let id = unsafe { self.0.start_recv(self.receive_of::<T>("irecv"), region, filter) }?;
        Ok(Request::owning(self, Some(id), buffer))
    }

    /// Waits for a message, and describes it without receiving it.
    #[track_caller]
    pub fn probe(
        &self,
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<Status> {
        self.0.probe(Call::here("probe"), Filter::new(from, tag))
    }

    /// Describes a message if one has come, without waiting.
    pub fn iprobe(
        &self,
        from: impl Into<Option<Rank>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<Option<Status>> {
        self.0.try_probe(Filter::new(from, tag))
    }

    /// Makes a communicator of the same ranks, whose messages never mix with this one's. Collective.
    #[track_caller]
    pub fn dup(&self) -> Result<Self> {
        self.0.dup(Call::here("dup")).map(Self)
    }

    /// Makes a communicator for each `color`, ordered by `key` and then by rank. Collective.
    /// A rank that gives `None` joins none.
    #[track_caller]
    pub fn split(&self, color: impl Into<Option<u32>>, key: i64) -> Result<Option<Self>> {
        Ok(self.0.split(Call::here("split"), color.into(), key)?.map(Self))
    }

    /// Allocates `len` zeroed elements that stay registered for RDMA from one transfer to the next.
    pub fn alloc<T: Data>(&self, len: usize) -> Result<Buffer<T>> {
        Ok(Buffer(self.0.runtime().alloc(data::in_bytes::<T>(len))?, PhantomData))
    }

    /// The host or virtual node that `rank` is on.
    pub fn node_of(&self, rank: Rank) -> Result<&str> {
        Ok(self.0.runtime().node_of(self.0.peer(rank)?))
    }

    /// Which BTL leads to `rank`, what it has carried, and why the other BTLs lost.
    pub fn route(&self, rank: Rank) -> Result<RouteUse> {
        Ok(self.0.runtime().route(self.0.peer(rank)?))
    }

    /// Ends the whole job at once, with a message and an exit status.
    pub fn abort(&self, message: impl Into<String>, status: i32) -> ! {
        self.0.runtime().job().abort(message.into(), status)
    }

    /// The same communicator, in bytes.
    pub fn raw(&self) -> &Communicator {
        &self.0
    }
}
