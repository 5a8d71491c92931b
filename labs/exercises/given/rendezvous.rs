//! The frames between two ranks, and what a protocol can do with them.

use glassmpi::Tag;

/// The longest message that may be sent without asking the receiver first.
pub const EAGER_LIMIT: usize = 64;

/// The most data in one fragment.
pub const MAX_FRAGMENT: usize = 256;

/// A rank's own number for one of its sends or receives. The other rank may use the same numbers.
pub type Id = u64;

/// What travels between the ranks. Frames arrive in the order in which they were sent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant says what its fields are")]
pub enum Frame {
    /// A whole short message.
    Match { tag: Tag, data: Vec<u8> },
    /// "My request `send` has `len` bytes for you."
    Rndv { tag: Tag, send: Id, len: usize },
    /// "Your request `send` has met my request `receive`. Go ahead."
    Ack { send: Id, receive: Id },
    /// The next part of the data for the other rank's request `receive`.
    Frag { receive: Id, data: Vec<u8> },
}

/// What the protocol can do.
pub trait Wire {
    /// Sends a frame to the other rank.
    fn transmit(&mut self, frame: Frame);

    /// Tells the program that all the data of this send has left.
    fn send_done(&mut self, send: Id);

    /// Gives the program its whole message.
    fn receive_done(&mut self, receive: Id, data: Vec<u8>);
}

/// One rank's protocol. No method may wait: it notes where it has got to, and returns.
pub trait Protocol {
    /// The program has started a send.
    fn send(&mut self, wire: &mut dyn Wire, send: Id, tag: Tag, data: Vec<u8>);

    /// A `Match` or an `Rndv` has met its receive. Until then the matching queues hold it.
    fn matched(&mut self, wire: &mut dyn Wire, receive: Id, frame: Frame);

    /// An `Ack` or a `Frag` has arrived.
    fn arrived(&mut self, wire: &mut dyn Wire, frame: Frame);
}
