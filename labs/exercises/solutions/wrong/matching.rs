//! Wrong matching queues.

use crate::exercises::given::matching::{Matching, Message, Receive};
use crate::exercises::solutions::matching::{Queues, fits};

/// `swap_remove` is quick, but moves the newest message to the front.
#[derive(Default)]
pub struct SwapRemove(Queues);

impl Matching for SwapRemove {
    fn post(&mut self, receive: Receive) -> Option<Message> {
        match self.0.unexpected.iter().position(|message| fits(&receive, message)) {
            Some(index) => Some(self.0.unexpected.swap_remove(index)),
            None => self.0.post(receive),
        }
    }

    fn arrive(&mut self, message: Message) -> Option<Receive> {
        self.0.arrive(message)
    }
}

/// The best fit wins, and not the oldest.
#[derive(Default)]
pub struct NamedBeforeWildcard(Queues);

impl Matching for NamedBeforeWildcard {
    fn post(&mut self, receive: Receive) -> Option<Message> {
        self.0.post(receive)
    }

    fn arrive(&mut self, message: Message) -> Option<Receive> {
        self.0.posted.sort_by_key(|receive| receive.source.is_none() || receive.tag.is_none());
        self.0.arrive(message)
    }
}

/// It never looks at the context.
#[derive(Default)]
pub struct OneCommunicator(Queues);

impl Matching for OneCommunicator {
    fn post(&mut self, receive: Receive) -> Option<Message> {
        self.0.post(Receive { context: 0, ..receive })
    }

    fn arrive(&mut self, message: Message) -> Option<Receive> {
        self.0.arrive(Message { context: 0, ..message })
    }
}
