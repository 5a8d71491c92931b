//! Solution 5: two lists, each with its oldest entry first.

use super::given::matching::{Matching, Message, Receive};

#[derive(Default)]
pub struct Queues {
    pub posted: Vec<Receive>,
    pub unexpected: Vec<Message>,
}

pub fn fits(receive: &Receive, message: &Message) -> bool {
    receive.context == message.context
        && receive.source.is_none_or(|source| source == message.source)
        && receive.tag.is_none_or(|tag| tag == message.tag)
}

impl Matching for Queues {
    fn post(&mut self, receive: Receive) -> Option<Message> {
        let found = self.unexpected.iter().position(|message| fits(&receive, message));
        if found.is_none() {
            self.posted.push(receive);
        }
        found.map(|index| self.unexpected.remove(index))
    }

    fn arrive(&mut self, message: Message) -> Option<Receive> {
        let found = self.posted.iter().position(|receive| fits(receive, &message));
        if found.is_none() {
            self.unexpected.push(message);
        }
        found.map(|index| self.posted.remove(index))
    }
}
