//! The receives and messages of one rank, without their data.

use glassmpi::{Rank, Tag};

/// A message that has arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message {
    /// Tells it from others like it. It says nothing about their order.
    pub id: u64,
    /// Its communicator.
    pub context: u32,
    /// Who sent it.
    pub source: Rank,
    /// The tag that the sender gave it.
    pub tag: Tag,
}

/// A receive that the program has posted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receive {
    /// Tells it from others like it. It says nothing about their order.
    pub id: u64,
    /// Its communicator, for which there is no wildcard.
    pub context: u32,
    /// `None` is `MPI_ANY_SOURCE`.
    pub source: Option<Rank>,
    /// `None` is `MPI_ANY_TAG`.
    pub tag: Option<Tag>,
}

/// Pairs receives with messages. Whichever finds no partner must be kept until one comes.
pub trait Matching {
    /// Takes the oldest waiting message that fits `receive`.
    fn post(&mut self, receive: Receive) -> Option<Message>;

    /// Takes the oldest waiting receive that `message` fits.
    fn arrive(&mut self, message: Message) -> Option<Receive>;
}
