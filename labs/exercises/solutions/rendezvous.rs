//! Solution 6: each end keeps its unfinished requests under their own numbers.

use std::collections::HashMap;

use glassmpi::Tag;

use super::given::rendezvous::{EAGER_LIMIT, Frame, Id, MAX_FRAGMENT, Protocol, Wire};

#[derive(Default)]
pub struct Pml {
    announced: HashMap<Id, Vec<u8>>,
    /// What has come so far, and the length of the whole.
    filling: HashMap<Id, (Vec<u8>, usize)>,
}

impl Protocol for Pml {
    fn send(&mut self, wire: &mut dyn Wire, send: Id, tag: Tag, data: Vec<u8>) {
        if data.len() <= EAGER_LIMIT {
            wire.transmit(Frame::Match { tag, data });
            wire.send_done(send);
        } else {
            wire.transmit(Frame::Rndv { tag, send, len: data.len() });
            self.announced.insert(send, data);
        }
    }

    fn matched(&mut self, wire: &mut dyn Wire, receive: Id, frame: Frame) {
        match frame {
            Frame::Match { data, .. } => wire.receive_done(receive, data),
            Frame::Rndv { send, len, .. } => {
                self.filling.insert(receive, (Vec::with_capacity(len), len));
                wire.transmit(Frame::Ack { send, receive });
            }
            _ => unreachable!("only a message's first frame is matched"),
        }
    }

    fn arrived(&mut self, wire: &mut dyn Wire, frame: Frame) {
        match frame {
            Frame::Ack { send, receive } => {
                let data = self.announced.remove(&send).expect("an Ack answers our Rndv");
                for part in data.chunks(MAX_FRAGMENT) {
                    wire.transmit(Frame::Frag { receive, data: part.to_vec() });
                }
                wire.send_done(send);
            }
            Frame::Frag { receive, data } => {
                let (mut so_far, len) = self.filling.remove(&receive).expect("we sent an Ack");
                so_far.extend(data);
                if so_far.len() == len {
                    wire.receive_done(receive, so_far);
                } else {
                    self.filling.insert(receive, (so_far, len));
                }
            }
            _ => unreachable!("a message's first frame goes to the matching queues"),
        }
    }
}
