//! What a script's directives ask for, in whichever dialect: PBS Pro's, Torque's or NCI's.
//!
//! Invariant: as in qsub, the last of two like settings wins, and late directives don't count.

use std::path::Path;
use std::time::Duration;

use super::resources::{self, Chunk};
use super::script::{Script, Setting};
use crate::Result;

#[derive(Default)]
pub(super) struct Request {
    /// Every setting that counts, with its line.
    pub settings: Vec<(usize, Setting)>,
    /// Each directive that cannot be read: its line, and why.
    pub mistakes: Vec<(usize, String)>,
    /// The chunks of `select` or `nodes`.
    pub selected: Vec<Chunk>,
    /// The CPUs of the whole job, as NCI asks for them.
    pub cpus: Option<u64>,
    /// The bytes of memory of the whole job.
    pub memory: Option<u64>,
    pub walltime: Option<Duration>,
}

impl Request {
    pub fn of(script: &Script) -> Self {
        let mut request = Self::default();
        for directive in script.directives.iter().filter(|directive| !directive.is_late) {
            let added = directive.settings.clone().and_then(|settings| {
                settings.into_iter().try_for_each(|setting| request.add(directive.line, setting))
            });
            request.mistakes.extend(added.err().map(|why| (directive.line, why)));
        }
        request
    }

    /// The request, unless some directive of the script at `path` cannot be read.
    pub fn whole(self, path: &Path) -> Result<Self> {
        let describe = |(line, why): &(usize, String)| format!("{}:{line}: {why}", path.display());
        let mistakes: Vec<String> = self.mistakes.iter().map(describe).collect();
        if mistakes.is_empty() { Ok(self) } else { Err(mistakes.join("\n").into()) }
    }

    pub fn add(&mut self, line: usize, setting: Setting) -> Result<(), String> {
        self.read_value(&setting).map_err(|why| format!("in `{setting}`, {why}"))?;
        self.settings.push((line, setting));
        Ok(())
    }

    fn read_value(&mut self, Setting { name, value }: &Setting) -> Result<(), String> {
        match name.as_str() {
            "select" | "nodes" => self.selected = resources::chunks(value, name == "nodes")?,
            "ncpus" | "procs" => self.cpus = Some(resources::count(value, 1)?),
            "mem" => self.memory = Some(resources::memory(value)?),
            "walltime" => self.walltime = Some(resources::walltime(value)?),
            "-j" if !["oe", "eo", "n"].contains(&value.as_str()) => {
                return Err("the value should be oe, eo or n".into());
            }
            "-N" if value.contains(|c: char| c == '/' || c.is_whitespace()) => {
                return Err("a job's name can have no space or /".into());
            }
            _ => {}
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Option<&(usize, Setting)> {
        self.settings.iter().rfind(|(_, setting)| setting.name == name)
    }

    /// The value of an option or a resource, such as `-N` or `place`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.find(name).map(|(_, setting)| setting.value.as_str())
    }

    pub fn line_of(&self, name: &str) -> Option<usize> {
        self.find(name).map(|&(line, _)| line)
    }

    /// Whether `place` has this word in it, as `scatter:excl` has `excl`.
    pub fn is_placed(&self, how: &str) -> bool {
        self.get("place").is_some_and(|place| place.split(':').any(|word| word == how))
    }

    /// The job's chunks. A bare number of CPUs is one chunk with a rank on each, as at NCI.
    pub fn chunks(&self) -> Vec<Chunk> {
        if !self.selected.is_empty() {
            return self.selected.clone();
        }
        let cpus = self.cpus.unwrap_or(1);
        vec![Chunk { mpiprocs: Some(cpus), ..Chunk::of_cpus(cpus) }]
    }

    /// The sum of `each` over every chunk.
    pub fn total(&self, each: impl Fn(&Chunk) -> u64) -> u64 {
        let totals =
            self.chunks().into_iter().map(|chunk| chunk.count.saturating_mul(each(&chunk)));
        totals.fold(0, u64::saturating_add)
    }

    /// The variables of `-v`. One with no value is to be copied from the submitter.
    pub fn variables(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let lists = self.settings.iter().filter(|(_, setting)| setting.name == "-v");
        let items = lists.flat_map(|(_, setting)| split_outside_quotes(&setting.value));
        items.map(|item| match item.split_once('=') {
            Some((name, value)) => (name.trim(), Some(value.trim_matches(['"', '\'']))),
            None => (item.trim(), None),
        })
    }
}

fn split_outside_quotes(list: &str) -> impl Iterator<Item = &str> {
    let mut quote = None;
    list.split(move |letter| {
        match (quote, letter) {
            (Some(open), _) if letter == open => quote = None,
            (None, '"' | '\'') => quote = Some(letter),
            _ => {}
        }
        letter == ',' && quote.is_none()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_setting_before_the_first_command_wins() {
        let text =
            "#PBS -l nodes=9\n#PBS -l select=2:mpiprocs=3+1 -N a -v \"A,B='1,2'\"\ndate\n#PBS -N b";
        let request = Request::of(&Script::parse(text.as_bytes()));
        assert_eq!((request.total(Chunk::slots), request.get("-N")), (7, Some("a")));
        assert_eq!(request.variables().collect::<Vec<_>>(), [("A", None), ("B", Some("1,2"))]);
    }
}
