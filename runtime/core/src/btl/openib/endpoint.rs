//! All that the BTL knows about one peer: the connection's state, the credits, and the queues.
//!
//! Invariant: fragments pass from `pending` to `posted` to completion in one order, so a completion
//! need only name its peer. Open MPI: `btl_openib_endpoint.h`.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::verbs::{Local, QpNumber, Remote};
use crate::trace::Cause;

// ANCHOR: state
/// How far the connection has come. Fragments are posted only in the last state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// There is no queue pair yet.
    Closed,
    /// Our queue pair exists, and we have asked for the number of the peer's.
    Connecting,
    /// Our queue pair points at the peer's, but the peer's may not point back yet.
    WaitingAck,
    /// Each points at the other.
    Connected,
}
// ANCHOR_END: state

/// What will become one work request.
#[derive(Clone, Copy, Debug)]
pub struct Fragment {
    pub work: Work,
    pub local: Local,
    pub cause: Cause,
}

/// What a fragment is for. Only the last piece of a transfer has the token.
#[derive(Clone, Copy, Debug)]
pub enum Work {
    /// A frame, in a buffer of the mpool.
    Frame,
    /// An empty send that only returns credits.
    Credits,
    Put {
        to: Remote,
        token: Option<u64>,
    },
    Get {
        from: Remote,
        token: Option<u64>,
    },
}

/// When an unanswered handshake is sent again.
#[derive(Clone, Copy, Debug)]
pub struct Retry {
    pub first_sent: Instant,
    pub due: Instant,
    pub pause: Duration,
}

pub struct Endpoint {
    pub node: String,
    /// What the peer expects to find in a handshake.
    pub cookie: u32,
    pub state: State,
    pub retry: Option<Retry>,
    /// Meaningless while the state is `Closed`.
    pub qp: QpNumber,
    /// Fragments that wait for the connection or for a work request.
    pub pending: VecDeque<Fragment>,
    /// Fragments that the device has, each using one of the send queue's work requests.
    pub posted: VecDeque<Fragment>,
    /// The buffers in the receive queue.
    pub receives: VecDeque<Local>,
    /// How many more frames the peer has receives for.
    pub credits: usize,
    /// Receives that have been posted again since the peer was last told.
    pub credits_owed: usize,
    /// The frames among `pending` and `posted`.
    pub frames: usize,
}

impl Endpoint {
    pub fn new(credits: usize) -> Self {
        Self {
            node: String::new(),
            cookie: 0,
            state: State::Closed,
            retry: None,
            qp: 0,
            pending: VecDeque::new(),
            posted: VecDeque::new(),
            receives: VecDeque::new(),
            credits,
            credits_owed: 0,
            frames: 0,
        }
    }

    /// Claims room for one more frame: a receive there, and one of `most_frames` buffers here.
    pub fn take_credit(&mut self, most_frames: usize) -> bool {
        let has_room = self.credits > 0 && self.frames < most_frames;
        if has_room {
            self.credits -= 1;
            self.frames += 1;
        }
        has_room
    }

    // ANCHOR: obstacle
    /// Why nothing can be posted just now, if that is so.
    pub fn obstacle(&self, work_requests: usize) -> Option<&'static str> {
        if self.state != State::Connected {
            Some("the endpoint is not connected yet")
        } else if self.posted.len() == work_requests {
            Some("the send queue has no free work request")
        } else {
            None
        }
    }
    // ANCHOR_END: obstacle
}
