//! What an agent must know to find mpirun, and for each to be sure of the other.
//!
//! Invariant: a ticket travels on stdin or in a file that only its owner can read, never on a
//! command line, and it is good for one connection.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use rustix::rand::{GetRandomFlags, getrandom};
use serde::{Deserialize, Serialize};

use super::door::Door;

/// A secret.
pub type Word = [u8; 16];

#[derive(Serialize, Deserialize)]
pub struct Ticket {
    /// mpirun's version, which the agent's must equal.
    version: String,
    pub mpiruns_host: String,
    pub addresses: Vec<Ipv4Addr>,
    pub port: u16,
    /// An agent with the same [`network_identity`] can use loopback, whatever its host is called.
    pub network: Option<String>,
    pub link_timeout: Duration,
    /// What the agent says first.
    pub agents_word: Word,
    /// What only the real mpirun can answer.
    pub mpiruns_word: Word,
}

impl Ticket {
    pub fn new(door: &Door, link_timeout: Duration) -> Result<Self, String> {
        Ok(Self {
            version: env!("CARGO_PKG_VERSION").into(),
            mpiruns_host: glassmpi::rte::host_name(),
            addresses: door.addresses.clone(),
            port: door.port,
            network: network_identity().filter(|_| door.hears_loopback),
            link_timeout,
            agents_word: random_word()?,
            mpiruns_word: random_word()?,
        })
    }

    pub fn to_line(&self) -> String {
        serde_json::to_string(self).expect("a ticket is plain data") + "\n"
    }

    /// Takes the ticket from `file`, which it removes, or failing that from stdin.
    pub fn collect(file: Option<&OsStr>) -> Result<Self, String> {
        let line = match file {
            Some(file) => fs::read_to_string(file).map_err(|error| {
                let file = file.display();
                format!("cannot read {file}: {error}; all hosts must share that folder")
            })?,
            None => io::stdin().lines().next().and_then(Result::ok).unwrap_or_default(),
        };
        let ticket: Self = serde_json::from_str(&line)
            .map_err(|_| "got no ticket from mpirun; a remote shell must pass on stdin")?;
        drop(file.map(|file| TicketFile(file.into())));
        match env!("CARGO_PKG_VERSION") {
            ours if ours == ticket.version => Ok(ticket),
            ours => {
                Err(format!("this host has Glass MPI {ours}, but mpirun is {}", ticket.version))
            }
        }
    }

    /// Leaves the ticket in the home folder or the current one, which a cluster's hosts share.
    pub fn leave_in_file(&self) -> Result<TicketFile, String> {
        let name = format!(".glassmpi-ticket-{:032x}", u128::from_le_bytes(random_word()?));
        let write_in = |folder: PathBuf| -> io::Result<TicketFile> {
            let (path, mut options) = (folder.join(&name), fs::File::options());
            let mut file = options.write(true).create_new(true).mode(0o600).open(&path)?;
            let removed_on_drop = TicketFile(path);
            file.write_all(self.to_line().as_bytes()).map(|()| removed_on_drop)
        };
        (env::home_dir().and_then(|home| write_in(home).ok()).map(Ok))
            .unwrap_or_else(|| env::current_dir().and_then(write_in))
            .map_err(|error| {
                format!("cannot leave a file for an agent in the home or current folder: {error}")
            })
    }
}

/// A ticket on disk. Dropping this removes it, if the other side has not.
pub struct TicketFile(pub PathBuf);

impl Drop for TicketFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// Compares in a time that does not give away how much of a guess was right.
pub fn same_word(a: &Word, b: &Word) -> bool {
    u128::from_le_bytes(*a) ^ u128::from_le_bytes(*b) == 0
}

/// The same for two processes only if they share a running kernel and a network namespace.
pub fn network_identity() -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{} {}", boot.trim(), fs::read_link("/proc/self/ns/net").ok()?.display()))
}

fn random_word() -> Result<Word, String> {
    let mut word = Word::default();
    // The kernel never cuts so short a request short.
    let filled = getrandom(&mut word, GetRandomFlags::empty());
    filled.map(|_| word).map_err(|error| format!("cannot make a secret: {error}"))
}
