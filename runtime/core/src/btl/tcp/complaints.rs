//! What `tcp` says when it fails: which two ranks, on which nodes, and what to try.

use std::io::{self, ErrorKind};
use std::net::SocketAddrV4;

use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

use super::params::LINK_TIMEOUT;
use crate::rte::Job;
use crate::{Error, Rank};

/// Descriptors to allow for the rest of the runtime and for the program's own files.
const OTHER_DESCRIPTORS: u64 = 64;

/// This rank, and a peer on `node`.
pub struct Ends<'a> {
    pub job: &'a Job,
    pub peer: Rank,
    pub node: &'a str,
}

impl Ends<'_> {
    fn both(&self, verb: &str) -> String {
        let Self { job, peer, node } = self;
        format!("rank {} on {} {verb} rank {peer} on {node}", job.rank, job.node)
    }

    /// A connection has ended, by the peer's doing or by the network's.
    pub fn ended(&self, why: &io::Error) -> Error {
        let lost = self.both("lost its tcp connection to");
        match why.kind() {
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
                Error::lost(self.peer, format!("{lost}: that rank has ended"))
            }
            ErrorKind::TimedOut | ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable => {
                Error::transport(format!(
                    "{lost}: the link is cut or that host is down, for it gave no answer within \
                     the seconds of {}",
                    self.job.params.setting(&LINK_TIMEOUT)
                ))
            }
            _ => Error::transport(format!("{lost}: {why}")),
        }
    }

    pub fn cannot_connect(&self, failures: &[(SocketAddrV4, io::Error)]) -> Error {
        let mut message = self.both("cannot make a tcp connection to");
        for (address, why) in failures {
            message += &format!("\n  {address}  {why}");
        }
        let refused = |(_, why): &(_, io::Error)| why.kind() == ErrorKind::ConnectionRefused;
        if failures.iter().any(|(address, _)| !address.ip().is_loopback()) {
            message += "\ntry: --mca btl_tcp_if_include with a network that both hosts are on, \
                        and see that no firewall or cut link is between them";
        }
        // A host refuses a call when nothing listens any more.
        Error::Transport { message, lost: failures.iter().any(refused).then_some(self.peer) }
    }
}

/// This host cannot give the rank another socket.
pub fn no_socket(job: &Job, why: &io::Error) -> Error {
    let mut message = format!("rank {} on {} cannot open a tcp socket: {why}", job.rank, job.node);
    if Errno::from_io_error(why) == Some(Errno::MFILE) {
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let sockets = 2 * (job.size as u64 - 1);
        message += &format!(
            "\nit may have {limit} descriptors, and tcp alone needs up to {sockets}: one for each \
             peer, and two while their calls cross\ntry: ulimit -n {}",
            limit.saturating_add(sockets + OTHER_DESCRIPTORS)
        );
    }
    Error::transport(message)
}
