//! Exercise 5: the queues that pair each message with its receive.
//!
//! Grade it with `cargo run --bin lab -- check matching`.

use super::given::matching::{Matching, Message, Receive};

/// What one rank remembers. Add the fields that you need.
#[derive(Default)]
pub struct Queues {}

impl Matching for Queues {
    fn post(&mut self, receive: Receive) -> Option<Message> {
        todo!("take a message that came early, or else keep the receive")
    }

    fn arrive(&mut self, message: Message) -> Option<Receive> {
        todo!("take a receive that is waiting, or else keep the message")
    }
}
