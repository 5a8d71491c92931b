//! `glass doctor`: what on this machine would slow a job down or stop it, and what to do about it.
//!
//! Invariant: it changes nothing and contacts no other host. Each check first looks, then judges in
//! a function of plain values, so that tests can judge machines that are not this one.

mod cpus;
mod memory;
mod network;
mod programs;

use glassmpi_launcher::row;
use glassmpi_launcher::table::{self, Format, Table};

use crate::{Result, info};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// What one check found.
#[derive(Debug)]
struct Finding {
    found: String,
    verdict: Verdict,
}

#[derive(Debug)]
enum Verdict {
    Fine,
    /// A limit of this machine, and how to work within it.
    Note(String),
    /// Something that will spoil a job or its timings, and how to mend it.
    Warning(String),
}

impl Finding {
    fn fine(found: impl Into<String>) -> Self {
        Self { found: found.into(), verdict: Verdict::Fine }
    }

    fn note(found: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { found: found.into(), verdict: Verdict::Note(advice.into()) }
    }

    fn warning(found: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { found: found.into(), verdict: Verdict::Warning(advice.into()) }
    }

    fn status(&self) -> &'static str {
        match self.verdict {
            Verdict::Fine => "ok",
            Verdict::Note(_) => "note",
            Verdict::Warning(_) => "warning",
        }
    }

    fn advice(&self) -> Option<&str> {
        match &self.verdict {
            Verdict::Fine => None,
            Verdict::Note(advice) | Verdict::Warning(advice) => Some(advice),
        }
    }
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let checks = [
        ("cpus", "CPUs", cpus::count()),
        ("busy_processes", "busy processes", cpus::busy_processes()),
        ("single_copy", "single copy", memory::single_copy()),
        ("shared_memory", "shared memory", memory::shared()),
        ("locked_memory", "locked memory", memory::locked(network::has_rdma_port())),
        ("interfaces", "interfaces", network::interfaces()),
        ("rdma_ports", "RDMA ports", network::rdma_ports()),
        ("mpirun", "mpirun on PATH", programs::mpirun()),
        ("parameters", "parameters", programs::parameters()),
    ];
    let mut table = Table::new(["check", "status", "found", "advice"].map(|key| (key, key)));
    let mut text = String::new();
    for (key, name, finding) in checks {
        table.push(row![key, finding.status(), &finding.found, finding.advice()]);
        text += &format!("{:<8} {name}: {}\n", finding.status(), finding.found);
        for line in info::wrap(finding.advice().unwrap_or("")) {
            text += &format!("{:11}{line}\n", "");
        }
    }
    match args.format {
        Format::Table => Ok(table::print(&table::printable(&text))?),
        format => Ok(table.print(format)?),
    }
}
