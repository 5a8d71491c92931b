//! What the checker may see of the PML. No message's path leads through here.

use super::request::{Request, State};
use super::{Envelope, Goal, Pml, RequestId};
use crate::Rank;

/// A BTL whose peer has hung up may say for ever that something has happened.
const MOST_POLLS: usize = 64;

/// How far a request has got, as far as a deadlock depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// A send whose announcement has had no answer.
    Announced,
    /// A receive that no message has matched.
    Posted,
    Task,
    /// It needs only progress.
    Moving,
    Done,
}

/// A message that no receive has taken.
pub struct Unmatched {
    pub peer: Rank,
    pub envelope: Envelope,
    pub len: usize,
    /// The sender's request, unless the message was eager.
    pub sender: Option<RequestId>,
}

impl Request {
    pub fn stage(&self) -> Stage {
        match self.state {
            State::Announced => Stage::Announced,
            State::Posted => Stage::Posted,
            State::Task => Stage::Task,
            State::Done | State::Failed => Stage::Done,
            _ => Stage::Moving,
        }
    }
}

impl Pml {
    /// Every request whose outcome has not been taken.
    pub fn each_request(&self) -> impl Iterator<Item = (RequestId, &Request)> {
        self.ledger.requests.iter()
    }

    pub fn request(&self, id: RequestId) -> &Request {
        &self.ledger.requests[id]
    }

    /// The unexpected messages, oldest first.
    pub fn unmatched(&self) -> impl Iterator<Item = Unmatched> {
        self.ledger.matching.messages().map(|message| message.unmatched())
    }

    /// How many messages from `peer` have arrived or been announced, received or not.
    pub fn arrived_from(&self, peer: Rank) -> u64 {
        self.ledger.arrived[peer]
    }

    /// Takes in what has arrived and answers none of it, because the peers may be gone.
    pub fn take_in_the_rest(&mut self) {
        (self.ledger.goal, self.ledger.satisfied) = (Goal::Everything, false);
        let _ = (0..MOST_POLLS).all(|_| self.bml.poll(&mut self.ledger) == Ok(true));
    }
}
