//! Exercise 6: short messages work already. Add the handshake for long ones.
//!
//! Grade it with `cargo run --bin lab -- check rendezvous`.

use glassmpi::Tag;

use super::given::rendezvous::{EAGER_LIMIT, Frame, Id, MAX_FRAGMENT, Protocol, Wire};

/// What one rank remembers between frames. Add the fields that you need.
#[derive(Default)]
pub struct Pml {}

impl Protocol for Pml {
    fn send(&mut self, wire: &mut dyn Wire, send: Id, tag: Tag, data: Vec<u8>) {
        if data.len() <= EAGER_LIMIT {
            wire.transmit(Frame::Match { tag, data });
            wire.send_done(send);
        } else {
            todo!("announce the message, and keep its data")
        }
    }

    fn matched(&mut self, wire: &mut dyn Wire, receive: Id, frame: Frame) {
        match frame {
            Frame::Match { data, .. } => wire.receive_done(receive, data),
            Frame::Rndv { send, len, .. } => todo!("tell the sender to go ahead"),
            _ => unreachable!("only a message's first frame is matched"),
        }
    }

    fn arrived(&mut self, wire: &mut dyn Wire, frame: Frame) {
        match frame {
            Frame::Ack { send, receive } => todo!("send the data, in fragments"),
            Frame::Frag { receive, data } => todo!("add this to what has come so far"),
            _ => unreachable!("a message's first frame goes to the matching queues"),
        }
    }
}
