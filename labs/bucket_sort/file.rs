//! Files of keys, one a line. Only rank 0 touches them, so no other host needs to see them.
//!
//! Invariant: the output file is replaced whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Cursor, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use glassmpi::mca::text_file;

use super::Result;
use super::keys::MemoryLimit;

/// A line's limit. It stops us from swallowing a file that is not text.
const MAX_LINE: usize = 1024;

pub fn read(path: &Path, limit: &MemoryLimit) -> Result<Vec<i64>> {
    let name = path.display();
    let unreadable = |error| format!("cannot read {name}: {error}");
    limit.check_file(path, fs::metadata(path).map_err(unreadable)?.len())?;
    let mut lines = open(path).map_err(unreadable)?;
    let (mut keys, mut line) = (Vec::new(), Vec::new());
    for number in 1_u64.. {
        line.clear();
        let mut rest = lines.by_ref().take(MAX_LINE as u64 + 1);
        if rest.read_until(b'\n', &mut line).map_err(unreadable)? == 0 {
            break;
        }
        keys.try_reserve(1).map_err(|_| format!("{name}:{number}: out of memory"))?;
        keys.extend(parse(&line).map_err(|why| format!("{name}:{number}: {why}"))?);
        limit.check_keys(keys.len()).map_err(|why| format!("{name}:{number}: {why}"))?;
    }
    Ok(keys)
}

/// UTF-16, and lines that end in a bare CR, are converted first. Any other file is streamed.
fn open(path: &Path) -> io::Result<Box<dyn BufRead>> {
    let mut file = BufReader::new(File::open(path)?);
    let start = file.fill_buf()?;
    let is_utf16 = matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    if is_utf16 || start.contains(&b'\r') && !start.contains(&b'\n') {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        return Ok(Box::new(Cursor::new(text_file::decode(&bytes))));
    }
    Ok(Box::new(file))
}

/// The key on a line, or none if the line is blank.
fn parse(line: &[u8]) -> Result<Option<i64>, String> {
    let text = String::from_utf8_lossy(line);
    let text = text.trim_matches(|letter: char| letter.is_whitespace() || letter == '\u{feff}');
    let quoted = || text.chars().take(40).collect::<String>();
    match text.parse() {
        _ if line.len() > MAX_LINE => {
            Err(format!("{:?}... is over the limit of {MAX_LINE} bytes a line", quoted()))
        }
        _ if text.is_empty() => Ok(None),
        Ok(key) => Ok(Some(key)),
        Err(_) => Err(format!(
            "{:?} is not a key: each line must have one whole number from {} to {}",
            quoted(),
            i64::MIN,
            i64::MAX
        )),
    }
}

/// Has `fill` write a new file, which then takes the place of `path`.
pub fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let write_to = |file: &File| {
        let mut writer = BufWriter::new(file);
        fill(&mut writer)?;
        Ok(writer.flush()?)
    };
    let attempt = || -> Result<()> {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return write_to(&File::create(path)?); // A pipe or a device cannot be replaced.
        }
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(".bucket_sort").permissions(PermissionsExt::from_mode(0o666));
        let new = builder.tempfile_in(path.parent().unwrap_or(&path))?;
        if let Some(old) = old {
            File::options().append(true).open(&path)?; // A read-only file stays as it is.
            new.as_file().set_permissions(old.permissions())?;
        }
        write_to(new.as_file())?;
        Ok(new.persist(&path).map(drop)?)
    };
    attempt().map_err(|error| format!("cannot write {}: {error}", path.display()).into())
}
