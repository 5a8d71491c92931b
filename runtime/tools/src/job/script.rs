//! A PBS script, split into directives and commands as qsub splits it.
//!
//! Invariant: any bytes give a script. What qsub would refuse or ignore is kept and marked, so that
//! `check` can name it.

use std::path::Path;

use glassmpi::mca::text_file;

use crate::Result;

/// The options of qsub, in PBS Pro or Torque, that take a value.
const TAKES_A_VALUE: &str = "aAbcCdDeFjJkKlLmMNopPqrRStTuvwW";
/// And those that take none.
const STANDS_ALONE: &str = "fGhInVxXz";

/// A batch script.
pub(super) struct Script {
    /// Its text, with Unix line ends and no byte-order mark.
    pub text: String,
    /// Every line that starts with `#PBS`.
    pub directives: Vec<Directive>,
    /// The number of the first line that is neither blank nor a comment.
    pub first_command: Option<usize>,
    /// Whether the file had carriage returns.
    pub had_returns: bool,
    /// Whether the file had a byte-order mark.
    pub had_mark: bool,
}

/// One `#PBS` line.
pub(super) struct Directive {
    pub line: usize,
    /// Whether it comes after the first command, where PBS no longer looks.
    pub is_late: bool,
    /// What followed a `#` on the line, which PBS refuses.
    pub comment: Option<String>,
    /// Its options, or what is wrong with them.
    pub settings: Result<Vec<Setting>, String>,
}

/// One option, such as `-N sort`, or one resource of a `-l` list, such as `walltime=10:00`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Setting {
    /// `-N` or `walltime`.
    pub name: String,
    /// Empty if there is none.
    pub value: String,
}

impl std::fmt::Display for Setting {
    /// Writes it as qsub reads it.
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { name, value } = self;
        match (name.starts_with('-'), value.is_empty()) {
            (true, true) => write!(formatter, "{name}"),
            (true, false) => write!(formatter, "{name} {}", quoted(value)),
            (false, true) => write!(formatter, "-l {name}"),
            (false, false) => write!(formatter, "-l {name}={}", quoted(value)),
        }
    }
}

/// `value` as one word of a directive.
pub(super) fn quoted(value: &str) -> String {
    if value.starts_with('#') || value.contains(|c: char| c.is_whitespace() || "'\"".contains(c)) {
        format!("\"{}\"", value.replace('"', r#""'"'""#))
    } else {
        value.into()
    }
}

impl Script {
    pub fn read(path: &Path) -> Result<Self> {
        use std::io::Read;
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(text_file::MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let script = Self::parse(&bytes);
        if bytes.len() as u64 > text_file::MAX_BYTES || script.text.contains('\0') {
            let (path, limit) = (path.display(), text_file::MAX_BYTES >> 20);
            return Err(
                format!("{path} is not a script: that is text, of at most {limit} MiB").into()
            );
        }
        Ok(script)
    }

    pub fn parse(bytes: &[u8]) -> Self {
        let text = text_file::decode(bytes);
        let first_command = commands(&text).next().map(|(line, _)| line);
        let directive = |(line, text): (usize, &str)| {
            let rest = text.trim_start().strip_prefix("#PBS")?;
            let (words, comment) = split_words(rest);
            let is_late = first_command.is_some_and(|first| first < line);
            let settings = words.and_then(parse_options);
            Some(Directive { line, is_late, comment: comment.map(String::from), settings })
        };
        let directives = (1..).zip(text.lines()).filter_map(directive).collect();
        let marks: [&[u8]; 3] = [b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];
        let had_mark = marks.iter().any(|mark| bytes.starts_with(mark));
        Self { text, directives, first_command, had_returns: bytes.contains(&b'\r'), had_mark }
    }

    /// The lines that the shell will run, trimmed, with their numbers.
    pub fn commands(&self) -> impl Iterator<Item = (usize, &str)> {
        commands(&self.text)
    }

    /// What follows `#!` on the first line.
    pub fn interpreter(&self) -> Option<&str> {
        self.text.lines().next()?.strip_prefix("#!").map(str::trim)
    }
}

fn commands(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = (1..).zip(text.lines().map(str::trim));
    lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

/// The words of a directive without their quotes, and the comment after them.
fn split_words(text: &str) -> (Result<Vec<String>, String>, Option<&str>) {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for (at, letter) in text.char_indices() {
        match (quote, letter) {
            (Some(open), _) if letter == open => quote = None,
            (None, '"' | '\'') => (quote, word) = (Some(letter), word.or(Some(String::new()))),
            (None, '#') if word.is_none() => return (Ok(words), Some(text[at..].trim_end())),
            (None, _) if letter.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(letter),
        }
    }
    words.extend(word);
    (quote.map_or(Ok(words), |open| Err(format!("a {open} is never closed"))), None)
}

fn parse_options(words: Vec<String>) -> Result<Vec<Setting>, String> {
    let (mut settings, mut words) = (Vec::new(), words.into_iter());
    while let Some(word) = words.next() {
        let mut letters = word.chars();
        let flag = match (letters.next(), letters.next()) {
            (Some('-'), Some(flag)) => flag,
            (Some('\u{2010}'..='\u{2015}' | '\u{2212}'), _) => {
                return Err(format!("{word:?} starts with a typographic dash; type a plain -"));
            }
            _ => {
                return Err(format!(
                    "{word:?} is not an option; a value or list has no spaces in it"
                ));
            }
        };
        let (name, attached) = (format!("-{flag}"), letters.as_str());
        if STANDS_ALONE.contains(flag) && attached.is_empty() {
            settings.push(Setting { name, value: String::new() });
            continue;
        }
        if !TAKES_A_VALUE.contains(flag) {
            return Err(format!("qsub has no option {word:?}"));
        }
        let value = if attached.is_empty() { words.next() } else { Some(attached.into()) };
        let value =
            value.filter(|value| !value.is_empty()).ok_or(format!("{name} needs a value"))?;
        match flag {
            'l' => settings.extend(parse_resources(&value)?),
            _ => settings.push(Setting { name, value }),
        }
    }
    Ok(settings)
}

/// The resources of one `-l` list.
pub(super) fn parse_resources(list: &str) -> Result<Vec<Setting>, String> {
    let resource = |item: &str| {
        let (name, value) = item.split_once('=').unwrap_or((item, ""));
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        let setting = is_name.then(|| Setting { name: name.to_lowercase(), value: value.into() });
        setting
            .ok_or(format!("{item:?} in {list:?} is not a resource; write name=value,name=value"))
    };
    list.split(',').map(resource).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn settings(line: &str) -> Result<Vec<String>, String> {
        let settings = Script::parse(line.as_bytes()).directives.remove(0).settings?;
        Ok(settings.iter().map(Setting::to_string).collect())
    }

    #[test]
    fn options_come_attached_quoted_and_several_to_a_line() {
        let found = settings("\t#PBS -V -lwalltime=1:00,wd -o 'my #1 log' -N a#b").unwrap();
        assert_eq!(found, ["-V", "-l walltime=1:00", "-l wd", "-o \"my #1 log\"", "-N a#b"]);
    }

    #[test]
    fn a_wrong_option_is_explained() {
        for (line, expected) in [
            ("#PBS \u{2013}l wd", "typographic dash"),
            ("#PBS -l mem=1gb ncpus=2", "\"ncpus=2\" is not an option"),
            ("#PBS -l mem=1gb, ncpus=2", "is not a resource"),
            ("#PBS -N", "-N needs a value"),
            ("#PBS --nodes=2", "no option"),
            ("#PBS -N 'x", "never closed"),
        ] {
            assert!(settings(line).unwrap_err().contains(expected), "{line}");
        }
    }

    #[test]
    fn directives_count_until_the_first_command() {
        let script = Script::parse(b"#!/bin/sh\n\n# PBS -N a\n#PBS -N b # why\ndate\n#PBS -N c");
        let found: Vec<_> = script
            .directives
            .iter()
            .map(|one| (one.line, one.is_late, one.comment.as_deref()))
            .collect();
        assert_eq!(found, [(4, false, Some("# why")), (6, true, None)]);
    }

    proptest! {
        #![proptest_config(crate::job::seeded())]
        #[test]
        fn any_value_survives_being_written_and_read(value in "[a-c '\"#=,\\\\é-]{1,12}") {
            let setting = Setting { name: "-o".into(), value };
            let script = Script::parse(format!("#PBS {setting}").as_bytes());
            prop_assert_eq!(&script.directives[0].settings, &Ok(vec![setting]));
        }
    }
}
