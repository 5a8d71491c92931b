//! Grades the handshake between two ranks. The harness is their programs, their matching queues and
//! the wire, and checks each frame as it is sent.

use std::collections::VecDeque;

use glassmpi::{Rank, Tag};
use glassmpi_labs::exercises::Answers;
use glassmpi_labs::exercises::given::rendezvous::{EAGER_LIMIT, Frame, Id, MAX_FRAGMENT, Wire};
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use super::{Case, Exercise, noise, trying};
use crate::Result;

const LONG: usize = EAGER_LIMIT + 1;

pub static EXERCISE: Exercise = Exercise {
    name: "rendezvous",
    cases: &[
        Case {
            name: "empty and short",
            run: |answers| singly(answers, &[0, 1, EAGER_LIMIT]),
            hint: "Up to the eager limit, one Match frame carries it all and the send is done.",
        },
        Case {
            name: "one fragment",
            run: |answers| singly(answers, &[LONG, MAX_FRAGMENT]),
            hint: "Rndv, then Ack, then Frag. The send is done only after that.",
        },
        Case {
            name: "many fragments",
            run: |answers| singly(answers, &[MAX_FRAGMENT + 1, 2 * MAX_FRAGMENT, 100_001]),
            hint: "Cut the data with `chunks`. The receiver knows from the Rndv how much is due.",
        },
        Case {
            name: "shuffled schedules",
            run: |answers| {
                let two = [(0, LONG), (0, LONG + 1)];
                let both_ways = [(0, 700), (1, 700), (0, 3), (1, LONG), (0, 600), (1, 0), (0, 700)];
                [&two[..], &both_ways[..2], &both_ways].iter().try_for_each(|messages| {
                    (0..40).try_for_each(|seed| trial(answers, messages, seed))
                })
            },
            hint: "Several messages are under way, and receives are posted in any order. Keep each \
                   request under its own number, and sends apart from receives.",
        },
    ],
};

fn singly(answers: &Answers, lengths: &[usize]) -> Result<()> {
    lengths.iter().try_for_each(|&len| trial(answers, &[(0, len)], 0))
}

/// One message's story so far. Its tag is its place in the trial.
struct Message {
    from: Rank,
    data: Vec<u8>,
    send: Id,
    receive: Id,
    /// Its first frame, while that waits in the matching queues.
    unexpected: Option<Frame>,
    is_posted: bool,
    is_acknowledged: bool,
    bytes_sent: usize,
    is_sent: bool,
    is_received: bool,
}

struct Harness {
    messages: Vec<Message>,
    /// The rank whose protocol is running.
    rank: Rank,
    /// The frames on their way to each rank.
    wires: [VecDeque<Frame>; 2],
    frames: usize,
    /// The first rule that was broken.
    verdict: Result<(), String>,
}

impl Harness {
    fn find(
        &mut self,
        what: String,
        is_it: impl Fn(&Message) -> bool,
    ) -> Result<&mut Message, String> {
        self.messages.iter_mut().find(|it| is_it(it)).ok_or(format!("names {what}, which is wrong"))
    }

    fn inspect(&mut self, frame: &Frame) -> Result<(), String> {
        let rank = self.rank;
        match *frame {
            Frame::Match { tag, .. } | Frame::Rndv { tag, .. } => {
                let message = self.messages.get_mut(tag as usize).filter(|it| it.from == rank);
                let message = message.ok_or(format!("sends tag {tag}, which is wrong"))?;
                let (len, is_eager) = (message.data.len(), matches!(frame, Frame::Match { .. }));
                require(!is_eager || len <= EAGER_LIMIT, format!("sends {len} bytes unasked"))?;
                require(is_eager || len > EAGER_LIMIT, "announces a short message")?;
                message.bytes_sent = if is_eager { len } else { 0 };
            }
            Frame::Ack { send, receive } => {
                let is_it =
                    |it: &Message| it.from != rank && (it.send, it.receive) == (send, receive);
                self.find(format!("send {send} and receive {receive} in an Ack"), is_it)?;
            }
            Frame::Frag { receive, ref data } => {
                let is_it = |it: &Message| it.from == rank && it.receive == receive;
                let message = self.find(format!("receive {receive} in a Frag"), is_it)?;
                require(message.is_acknowledged, "sends data before its Ack has come")?;
                require(
                    data.len() <= MAX_FRAGMENT,
                    format!("sends a Frag of {} bytes", data.len()),
                )?;
                let is_next = message.data[message.bytes_sent..].starts_with(data);
                require(is_next, format!("sends data that is not next for receive {receive}"))?;
                message.bytes_sent += data.len();
            }
        }
        Ok(())
    }

    fn judge(&mut self, rule: impl FnOnce(&mut Self) -> Result<(), String>) {
        if self.verdict.is_ok() {
            self.verdict = rule(self).map_err(|why| format!("rank {} {why}", self.rank));
        }
    }
}

fn require(holds: bool, otherwise: impl Into<String>) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

impl Wire for Harness {
    fn transmit(&mut self, frame: Frame) {
        self.judge(|harness| harness.inspect(&frame));
        self.frames += 1;
        self.wires[1 - self.rank].push_back(frame);
    }

    fn send_done(&mut self, send: Id) {
        let rank = self.rank;
        self.judge(|harness| {
            let is_it = |it: &Message| it.from == rank && it.send == send;
            let message = harness.find(format!("send {send} as done"), is_it)?;
            let has_left = message.bytes_sent == message.data.len();
            require(has_left, "calls a send done before its data has left")?;
            require(!std::mem::replace(&mut message.is_sent, true), "calls a send done twice")
        });
    }

    fn receive_done(&mut self, receive: Id, data: Vec<u8>) {
        let rank = self.rank;
        self.judge(|harness| {
            let is_it = |it: &Message| it.from != rank && it.receive == receive;
            let message = harness.find(format!("receive {receive} as done"), is_it)?;
            let (given, due) = (data.len(), message.data.len());
            require(given == due, format!("ends a receive with {given} of {due} bytes"))?;
            require(data == message.data, "ends a receive with the wrong bytes")?;
            require(!std::mem::replace(&mut message.is_received, true), "ends a receive twice")
        });
    }
}

/// Each message is a sender and a length. The seed orders the posting and the arrivals.
fn trial(answers: &Answers, messages: &[(Rank, usize)], seed: u64) -> Result<()> {
    let described = messages.iter().map(|(from, len)| format!("rank {from} sends {len} bytes"));
    trying(format!("{}, schedule {seed}", Vec::from_iter(described).join(", ")));
    let message = |(tag, &(from, len)): (usize, &(Rank, usize))| Message {
        from,
        data: noise(tag, len),
        // The two ranks' numbers overlap, and so do those of sends and receives.
        send: 1 + messages[..tag].iter().filter(|earlier| earlier.0 == from).count() as Id,
        receive: 2 + messages[tag + 1..].iter().filter(|later| later.0 == from).count() as Id,
        unexpected: None,
        is_posted: false,
        is_acknowledged: false,
        bytes_sent: 0,
        is_sent: false,
        is_received: false,
    };
    let stories = messages.iter().enumerate().map(message).collect();
    let wires = Default::default();
    let mut harness = Harness { messages: stories, rank: 0, wires, frames: 0, verdict: Ok(()) };
    play(answers, &mut harness, SmallRng::seed_from_u64(seed))?;

    for Message { from, data, is_sent, is_received, .. } in &harness.messages {
        let (what, end) = (format!("{} bytes from rank {from}", data.len()), "never ends");
        require(*is_received, format!("the receive of {what} {end}"))?;
        require(*is_sent, format!("the send of {what} {end}"))?;
    }
    let frames = |len: usize| if len <= EAGER_LIMIT { 1 } else { 2 + len.div_ceil(MAX_FRAGMENT) };
    let (taken, enough) = (harness.frames, messages.iter().map(|it| frames(it.1)).sum::<usize>());
    Ok(require(taken <= enough, format!("it takes {taken} frames, and may take {enough}"))?)
}

fn play(answers: &Answers, harness: &mut Harness, mut random: SmallRng) -> Result<(), String> {
    let mut protocols = [(answers.rendezvous)(), (answers.rendezvous)()];
    let mut unposted = Vec::from_iter(0..harness.messages.len());
    for &tag in &unposted {
        let Message { from, send, ref data, .. } = harness.messages[tag];
        let data = data.clone();
        harness.rank = from;
        protocols[from].send(harness, send, tag as Tag, data);
    }
    unposted.shuffle(&mut random);
    loop {
        harness.verdict.clone()?;
        if unposted.is_empty() && harness.wires.iter().all(VecDeque::is_empty) {
            return Ok(());
        }
        let rank = random.random_range(0..3);
        match harness.wires.get_mut(rank).map(VecDeque::pop_front) {
            None => {
                unposted.pop().into_iter().for_each(|tag| harness.messages[tag].is_posted = true)
            }
            Some(None) => {}
            Some(Some(frame @ (Frame::Match { tag, .. } | Frame::Rndv { tag, .. }))) => {
                harness.messages[tag as usize].unexpected = Some(frame);
            }
            Some(Some(frame)) => {
                for message in harness.messages.iter_mut().filter(|it| it.from == rank) {
                    message.is_acknowledged |=
                        matches!(frame, Frame::Ack { send, .. } if send == message.send);
                }
                harness.rank = rank;
                protocols[rank].arrived(harness, frame);
            }
        }
        let mut posted = harness.messages.iter_mut().filter(|it| it.is_posted);
        let met = posted.find_map(|it| Some((1 - it.from, it.receive, it.unexpected.take()?)));
        if let Some((rank, receive, frame)) = met {
            harness.rank = rank;
            protocols[rank].matched(harness, receive, frame);
        }
    }
}
