//! The port on which mpirun waits for its agents, and only until the last has come.
//!
//! Invariant: a caller gets nothing, and costs one descriptor for a while, until it has said the
//! word on an unused ticket.

use std::collections::VecDeque;
use std::io::{ErrorKind, Read};
use std::net::{IpAddr, Ipv4Addr, TcpListener, TcpStream};

use glassmpi::mca::parse;
use rustix::event::{PollFd, PollFlags, poll};

use super::ticket::{Word, same_word};

/// How many silent callers are kept, beyond two for each agent. Then the oldest is dropped.
const MAX_STRANGERS: usize = 8;

pub struct Door {
    listener: TcpListener,
    /// Where other hosts might reach it.
    pub addresses: Vec<Ipv4Addr>,
    pub port: u16,
    pub hears_loopback: bool,
}

struct Caller {
    socket: TcpStream,
    word: Word,
    heard: usize,
}

impl Door {
    /// Listens on one interface, or on all if `interface` is empty.
    pub fn open(interface: &str) -> Result<Self, String> {
        let cannot = |error| format!("cannot open a port for the agents on other hosts: {error}");
        let all = if_addrs::get_if_addrs().map_err(cannot)?;
        let mut usable = all.iter().filter_map(|found| match found.ip() {
            IpAddr::V4(address) => Some((found.name.as_str(), address)),
            IpAddr::V6(_) => None,
        });
        let (bound, addresses) = if interface.is_empty() {
            let reaches_out =
                |address: &Ipv4Addr| !address.is_loopback() && !address.is_link_local();
            (
                Ipv4Addr::UNSPECIFIED,
                usable.map(|(_, address)| address).filter(reaches_out).collect(),
            )
        } else {
            let unknown = parse::unknown_name(interface, usable.clone().map(|(name, _)| name));
            let (_, address) = usable
                .find(|(name, address)| *name == interface || address.to_string() == interface)
                .ok_or(format!("oob_tcp_if_include: {unknown}"))?;
            (address, vec![address])
        };
        let listener = TcpListener::bind((bound, 0)).map_err(cannot)?;
        listener.set_nonblocking(true).map_err(cannot)?;
        let port = listener.local_addr().map_err(cannot)?.port();
        let hears_loopback = bound.is_unspecified() || bound == Ipv4Addr::LOCALHOST;
        Ok(Self { listener, addresses, port, hears_loopback })
    }

    /// Hands each expected guest its connection, and returns when all have one.
    pub fn admit<G>(self, mut expected: Vec<(Word, G)>, mut welcome: impl FnMut(G, TcpStream)) {
        let mut callers = VecDeque::<Caller>::new();
        while !expected.is_empty() {
            let mut watched = vec![PollFd::new(&self.listener, PollFlags::IN)];
            watched.extend(callers.iter().map(|caller| PollFd::new(&caller.socket, PollFlags::IN)));
            let _ = poll(&mut watched, None); // Nothing below blocks, so waking early is harmless.

            if let Ok((socket, _)) = self.listener.accept()
                && socket.set_nonblocking(true).is_ok()
            {
                callers.push_back(Caller { socket, word: Word::default(), heard: 0 });
            }
            for mut caller in std::mem::take(&mut callers) {
                match caller.socket.read(&mut caller.word[caller.heard..]) {
                    Ok(length @ 1..) => caller.heard += length,
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    _ => continue,
                }
                let has_said = |(word, _): &(Word, G)| same_word(word, &caller.word);
                if caller.heard < caller.word.len() {
                    callers.push_back(caller);
                } else if let Some(guest) = expected.iter().position(has_said) {
                    welcome(expected.swap_remove(guest).1, caller.socket);
                }
            }
            callers.drain(..callers.len().saturating_sub(2 * expected.len() + MAX_STRANGERS));
        }
    }
}
