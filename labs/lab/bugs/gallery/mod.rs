//! The broken programs, one a file. `lab rank bug NAME` runs one between init and finalize.

use glassmpi::{Comm, World};

use crate::Result;

pub struct Bug {
    /// Its file's name, without `.rs`.
    module: &'static str,
    pub ranks: usize,
    /// How its report starts.
    pub report: &'static str,
    pub source: &'static str,
    program: fn(&Comm) -> glassmpi::Result<()>,
}

macro_rules! gallery {
    ($($module:ident: $ranks:literal, $report:literal;)*) => {
        pub const GALLERY: &[Bug] = &[$(Bug {
            module: stringify!($module),
            ranks: $ranks,
            report: $report,
            source: include_str!(concat!(stringify!($module), ".rs")),
            program: $module::run,
        }),*];
    };
}

mod early_wait;
mod flood;
mod large_sends;
mod lone_collective;
mod lost_request;
mod never_received;
mod one_too_many;
mod receive_first;
mod small_sends;
mod two_roots;
mod wrong_order;
mod wrong_tag;
mod wrong_type;

gallery! {
    receive_first: 2, "deadlock";
    large_sends: 2, "deadlock";
    flood: 2, "deadlock";
    wrong_tag: 2, "deadlock";
    one_too_many: 3, "deadlock";
    early_wait: 2, "deadlock";
    lone_collective: 2, "deadlock";
    never_received: 2, "warning: unreceived message";
    lost_request: 1, "warning: lost request";
    small_sends: 2, "deadlock";
    wrong_type: 2, "type mismatch";
    wrong_order: 2, "collective mismatch";
    two_roots: 2, "collective mismatch";
}

impl Bug {
    pub fn name(&self) -> String {
        self.module.replace('_', "-")
    }

    /// Its name, for a command line.
    pub fn named(name: &str) -> Result<&'static Self, String> {
        let names = Vec::from_iter(GALLERY.iter().map(Self::name));
        let found = names.iter().position(|known| known == name).map(|index| &GALLERY[index]);
        found.ok_or_else(|| format!("the bugs are {}", names.join(", ")))
    }

    /// The name of its source in a lab's JSON.
    pub fn key(&self) -> &'static str {
        self.module
    }

    pub fn run(&self, world: &World) -> Result<()> {
        let (name, ranks) = (self.name(), self.ranks);
        if world.size() != ranks {
            return Err(format!("{name} is written for -np {ranks}, not {}", world.size()).into());
        }
        Ok((self.program)(world)?)
    }
}
