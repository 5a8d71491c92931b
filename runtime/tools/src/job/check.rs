//! `glass job check`: the mistakes that PBS reports late, obscurely or not at all.
//!
//! An error is something that makes qsub refuse the script, or the job do the wrong thing. A warning
//! is something that may be meant.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use glassmpi_launcher::row;
use glassmpi_launcher::table::{self, Format, Table};

use super::request::Request;
use super::resources::Chunk;
use super::script::Script;
use crate::Result;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The PBS scripts to check
    #[arg(required = true, value_name = "SCRIPT")]
    scripts: Vec<PathBuf>,
    /// How to print the findings: `table` gives a line for each, as a compiler does
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) struct Finding {
    line: usize,
    severity: &'static str,
    problem: String,
    fix: String,
}

const ERROR: &str = "error";
const WARNING: &str = "warning";

impl Finding {
    pub fn describe(&self, path: &Path) -> String {
        let Self { line, severity, problem, fix } = self;
        format!("{}:{line}: {severity}: {problem}\n    {fix}", path.display())
    }
}

pub(super) fn run(args: &Args) -> Result<ExitCode> {
    let mut table =
        Table::new(["file", "line", "severity", "problem", "fix"].map(|key| (key, key)));
    let (mut text, mut status) = (String::new(), ExitCode::SUCCESS);
    for path in &args.scripts {
        let script = Script::read(path)?;
        let findings = findings(&script, &Request::of(&script));
        if findings.is_empty() {
            text += &format!("{}: no problems found\n", path.display());
        }
        for finding in findings {
            text += &(finding.describe(path) + "\n");
            let Finding { line, severity, problem, fix } = finding;
            table.push(row![path.display().to_string(), line, severity, problem, fix]);
            if severity == ERROR {
                status = ExitCode::FAILURE;
            }
        }
    }
    match args.format {
        Format::Table => table::print(&table::printable(&text))?,
        format => table.print(format)?,
    }
    Ok(status)
}

/// Everything that is wrong with a script, from its first line to its last.
pub(super) fn findings(script: &Script, request: &Request) -> Vec<Finding> {
    let mut checker = Checker { script, request, findings: Vec::new() };
    checker.check_file();
    checker.check_directives();
    checker.check_resources();
    checker.check_commands();
    checker.findings.sort_by_key(|finding| finding.line);
    checker.findings
}

struct Checker<'a> {
    script: &'a Script,
    request: &'a Request,
    findings: Vec<Finding>,
}

impl Checker<'_> {
    fn error(&mut self, line: usize, problem: impl Into<String>, fix: impl Into<String>) {
        let (problem, fix) = (problem.into(), fix.into());
        self.findings.push(Finding { line, severity: ERROR, problem, fix });
    }

    fn warn(&mut self, line: usize, problem: impl Into<String>, fix: impl Into<String>) {
        let (problem, fix) = (problem.into(), fix.into());
        self.findings.push(Finding { line, severity: WARNING, problem, fix });
    }

    fn check_file(&mut self) {
        let resave = "run dos2unix on it, or save it as plain UTF-8 with Unix (LF) line ends";
        if self.script.had_returns {
            self.error(1, "the file has Windows (CRLF) line ends, which qsub refuses", resave);
        }
        if self.script.had_mark {
            self.error(1, "the file starts with a byte-order mark, which hides its #!", resave);
        }
        if self.script.interpreter().is_none() {
            let problem = "there is no #! line, so PBS uses your login shell and Slurm refuses it";
            self.warn(1, problem, "make #!/bin/bash the very first line");
        }
        if self.script.first_command.is_none() {
            self.error(1, "the script has no commands", "start from batch/minimal.pbs");
        }
    }

    fn check_directives(&mut self) {
        let Self { script, request, .. } = *self;
        for directive in &script.directives {
            if let Some(first) = script.first_command.filter(|_| directive.is_late) {
                let problem = "this directive comes after the first command, so PBS ignores it";
                self.error(directive.line, problem, format!("move it above line {first}"));
            }
            if let Some(comment) = &directive.comment {
                let problem = format!("qsub refuses a comment on a directive: {comment:?}");
                self.error(directive.line, problem, "put the comment on a line of its own");
            }
        }
        for (line, why) in &request.mistakes {
            self.error(*line, why, "qsub will refuse this directive; correct it");
        }
        for (line, text) in (1..).zip(script.text.lines().map(str::trim)) {
            let Some(comment) = text.strip_prefix('#') else { continue };
            if text.starts_with("#PBS") && text.contains('\u{a0}') {
                let problem = "this directive has a no-break space, as text from a web page does";
                self.error(line, problem, "type its spaces again");
            }
            let mut words = comment.split_whitespace();
            let (first, second) = (words.next().unwrap_or(""), words.next().unwrap_or(""));
            if first.eq_ignore_ascii_case("pbs")
                && second.starts_with('-')
                && !text.starts_with("#PBS")
            {
                let fix = "write #PBS, in capitals with no space, or ##PBS to turn it off";
                self.warn(line, "this looks like a directive, but is a comment", fix);
            }
            if first == "SBATCH" && script.directives.is_empty() {
                let fix = "submit it with sbatch, or start from batch/minimal.pbs";
                return self.error(line, "this is a Slurm script, with no #PBS lines", fix);
            }
        }
    }

    fn check_resources(&mut self) {
        let request = self.request;
        let top = self.script.directives.first().map_or(1, |directive| directive.line);
        let line = request.line_of("select").or(request.line_of("nodes")).unwrap_or(top);
        for Chunk { cpus, mpiprocs, .. } in &request.selected {
            match mpiprocs {
                None if *cpus > 1 => {
                    let problem =
                        format!("no mpiprocs, so each chunk of {cpus} CPUs gets one MPI slot");
                    let fix =
                        format!("add :mpiprocs={cpus}, or :mpiprocs=1 if that is what you want");
                    self.error(line, problem, fix);
                }
                Some(ranks) if ranks > cpus => {
                    let problem =
                        format!("mpiprocs={ranks} is more than ncpus={cpus}, so ranks share CPUs");
                    self.warn(line, problem, format!("ask for ncpus={ranks}"));
                }
                _ => {}
            }
        }
        // `wd` marks a script for NCI, where a bare number of CPUs is the right way to ask.
        let is_for_nci = request.get("wd").is_some();
        for name in ["ncpus", "mem", "mpiprocs"] {
            if let (Some(line), Some(_)) = (request.line_of(name), request.get("select")) {
                let problem = format!("PBS refuses a job-wide {name} together with select");
                self.error(line, problem, format!("move it inside: select=N:{name}=..."));
            }
        }
        if let (Some(line), Some(cpus @ 2..)) = (request.line_of("ncpus"), request.cpus)
            && request.selected.is_empty()
            && request.get("mpiprocs").is_none()
            && !is_for_nci
        {
            let problem = "no mpiprocs: except at NCI, a bare ncpus gets one MPI slot";
            self.warn(line, problem, format!("write -l select=1:ncpus={cpus}:mpiprocs={cpus}"));
        }
        if request.walltime.is_none() && request.mistakes.is_empty() {
            let problem = "no walltime, so the job gets the queue's default and may wait longer";
            self.warn(top, problem, "add #PBS -l walltime=00:05:00, or what it needs");
        }
    }

    fn check_commands(&mut self) {
        let Self { script, request, .. } = *self;
        let mut has_folder = ["wd", "-d", "-w"].iter().any(|name| request.get(name).is_some());
        let mut needs_folder = script.first_command;
        for (line, text) in script.commands() {
            let text = text.split(" #").next().unwrap_or(text);
            let words: Vec<&str> =
                text.split([' ', '\t', ';', '(', '&']).filter(|word| !word.is_empty()).collect();
            let launches = text.to_lowercase().contains("mpirun") || text.contains("mpiexec");
            let is_to_known_folder = |folder: &str| {
                folder == "--" || folder.trim_matches(['"', '\'']).starts_with(['/', '$', '~'])
            };
            for pair in words.windows(2) {
                match *pair {
                    ["cd" | "pushd", folder] if is_to_known_folder(folder) => has_folder = true,
                    ["cargo", "run" | "build" | "install"] if words[0] != "echo" => {
                        let problem =
                            "the job runs cargo, but compute nodes often have no internet";
                        self.warn(line, problem, "run `cargo build --release` before qsub");
                    }
                    ["-np" | "-n", ranks] if launches => self.check_ranks(line, text, ranks),
                    _ => {}
                }
            }
            if has_folder {
                needs_folder = None;
            }
        }
        if let Some(line) = needs_folder {
            let problem = "no cd to the work folder: PBS starts a job in your home folder";
            self.error(line, problem, "make cd \"$PBS_O_WORKDIR\" the first command");
        }
    }

    fn check_ranks(&mut self, line: usize, command: &str, ranks: &str) {
        let slots = self.request.total(Chunk::slots);
        let is_known = self.request.mistakes.is_empty() && !self.request.selected.is_empty();
        if is_known
            && ranks.parse().is_ok_and(|ranks: u64| ranks > slots)
            && !command.contains("oversubscribe")
        {
            let problem = format!("{ranks} ranks do not fit in the job's {slots} MPI slots");
            self.error(line, problem, "ask for more chunks or mpiprocs, or start fewer ranks");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "#!/bin/bash\n#PBS -l select=2:ncpus=2:mpiprocs=2\n#PBS -l walltime=60\n\
                        cd \"$PBS_O_WORKDIR\"\nmpirun -np 4 ./a.out\n";

    fn found_in(text: &str) -> Vec<String> {
        let script = Script::parse(text.as_bytes());
        let findings = findings(&script, &Request::of(&script));
        findings.iter().map(|finding| finding.describe(Path::new("f"))).collect()
    }

    #[test]
    fn each_mistake_is_found_alone_and_on_its_line() {
        assert_eq!(found_in(GOOD), [""; 0]);
        for (good, bad, expected) in [
            ("\n", "\r\n", "f:1: error: the file has Windows (CRLF)"),
            ("#!", "\u{feff}#!", "f:1: error: the file starts with a byte-order mark"),
            ("#!/bin/bash", "", "f:1: warning: there is no #!"),
            ("a.out\n", "a.out\n#PBS -N x", "f:6: error: this directive comes after"),
            ("=60", "=60 # a minute", "f:3: error: qsub refuses a comment"),
            ("-l wall", "-l\u{a0}wall", "f:3: error: this directive has a no-break space"),
            ("=60", "=1m", "f:3: error: in `-l walltime=1m`"),
            ("=60", "=60,mem=1gb", "f:3: error: PBS refuses a job-wide mem"),
            ("=60", "=60\n# PBS -N x", "f:4: warning: this looks like a directive"),
            ("#PBS -l walltime=60", "", "f:2: warning: no walltime"),
            ("=2:ncpus=2:mpiprocs=2", "=4:ncpus=2", "f:2: error: no mpiprocs"),
            ("select=2:ncpus=2:mpiprocs=2", "ncpus=4", "f:2: warning: no mpiprocs"),
            ("mpiprocs=2", "mpiprocs=3", "f:2: warning: mpiprocs=3 is more than"),
            ("cd \"", "date # cd \"", "f:4: error: no cd"),
            ("$PBS_O_WORKDIR", "build", "f:4: error: no cd"),
            ("-np 4", "-np 5", "f:5: error: 5 ranks do not fit in the job's 4"),
            ("./a.out", "cargo run", "f:5: warning: the job runs cargo"),
        ] {
            let found = found_in(&GOOD.replace(good, bad));
            assert!(found.len() == 1 && found[0].starts_with(expected), "{bad}: {found:?}");
        }
    }

    #[test]
    fn the_other_dialects_are_no_mistake() {
        let torque = "#!/bin/sh\n#PBS -l nodes=2:ppn=2,walltime=60,mem=1gb\ncd /scratch\ndate";
        let nci = "#!/bin/sh\n#PBS -l ncpus=96,mem=8GB,walltime=60,wd -P ab12\nmpirun -np 96 a";
        assert_eq!([found_in(torque), found_in(nci)].concat(), [""; 0]);
    }
}
