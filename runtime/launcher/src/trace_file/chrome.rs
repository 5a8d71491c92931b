//! A [`Trace`] as JSON in Chrome's trace event format, and back.
//!
//! A rank is a "process", a record is a complete event (`X`), and a message is a pair of flow
//! events (`s` and `f`). `book/src/reference/trace-format.md` describes every field.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use glassmpi::Rank;
use glassmpi::trace::{Cause, Layer};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::nesting::{self, Slice};
use super::{Error, RankInfo, Record, Trace, VERSION};
use crate::source_lines::Place;

const FORMAT: &str = "glassmpi-trace";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document<Header, Events> {
    other_data: Header,
    trace_events: Events,
}

#[derive(Deserialize)]
struct Header {
    ranks: Vec<RankInfo>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "ph")]
#[expect(clippy::large_enum_variant, reason = "nearly every event is a record")]
enum TraceEvent<'a> {
    #[serde(rename = "X")]
    Record {
        name: Cow<'a, str>,
        cat: Layer,
        pid: u32,
        tid: usize,
        ts: f64,
        dur: f64,
        args: Args<'a>,
    },
    /// Names and arrows, which are worked out from the records.
    #[serde(other)]
    Derived,
}

#[derive(Serialize, Deserialize)]
struct Args<'a> {
    id: u32,
    #[serde(flatten)]
    place: Cow<'a, Place>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<Cause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    joins: Option<Cause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    peer: Option<Rank>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    by_progress: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    returned: bool,
}

fn microseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e3
}

fn nanoseconds(microseconds: f64) -> u64 {
    (microseconds * 1e3).round() as u64
}

/// Writes one event a line, so that `grep` and `head` work on the file.
pub(super) fn write(trace: &Trace, mut out: impl Write) -> io::Result<()> {
    let header = json!({"format": FORMAT, "version": VERSION, "ranks": trace.ranks});
    write!(out, "{{\"otherData\":{header},\n\"displayTimeUnit\":\"ns\",\n\"traceEvents\":[")?;
    let mut events = EventList { out, separator: "\n" };
    for (rank, info) in trace.ranks.iter().enumerate() {
        let mut name = format!("rank {rank} on {}", info.node_label());
        if info.lost > 0 {
            name += &format!(", oldest {} records lost", info.lost);
        }
        events.add(
            &json!({"ph": "M", "name": "process_name", "pid": rank, "args": {"name": name}}),
        )?;
    }

    let mut arrow_ends: HashMap<Cause, Vec<(&str, usize)>> = HashMap::new();
    for (arrow, message) in trace.messages().enumerate() {
        if let Some(sent) = message.sent {
            arrow_ends.entry(sent.id).or_default().push(("s", arrow));
            arrow_ends.entry(message.matched.id).or_default().push(("f", arrow));
        }
    }
    // Viewers take a thread's number to be unique in the whole file.
    let mut first_thread = trace.ranks.len();
    for records in trace.records.chunk_by(|a, b| a.rank() == b.rank()) {
        let slices = nesting::lay_out(records);
        for (record, &Slice { track, end }) in records.iter().zip(&slices) {
            let tid = first_thread + track;
            events.add(&slice_of(record, tid, end))?;
            for (phase, arrow) in arrow_ends.get(&record.id).into_iter().flatten() {
                events.add(&json!({
                    "ph": phase, "name": "message", "cat": "message", "id": arrow, "bp": "e",
                    "pid": record.id.rank, "tid": tid, "ts": microseconds(record.start),
                }))?;
            }
        }
        first_thread += slices.iter().map(|slice| slice.track + 1).max().unwrap_or(0);
    }
    events.out.write_all(b"\n]}\n")?;
    events.out.flush()
}

struct EventList<W> {
    out: W,
    separator: &'static str,
}

impl<W: Write> EventList<W> {
    fn add(&mut self, event: &impl Serialize) -> io::Result<()> {
        self.out.write_all(std::mem::replace(&mut self.separator, ",\n").as_bytes())?;
        Ok(serde_json::to_writer(&mut self.out, event)?)
    }
}

fn slice_of(record: &Record, tid: usize, end: u64) -> TraceEvent<'_> {
    TraceEvent::Record {
        name: Cow::from(&record.name),
        cat: record.layer,
        pid: record.id.rank,
        tid,
        ts: microseconds(record.start),
        dur: microseconds(end - record.start),
        args: Args {
            id: record.id.id,
            place: Cow::Borrowed(&record.place),
            parent: record.parent,
            joins: record.joins,
            peer: record.peer,
            bytes: record.bytes,
            why: record.why.as_deref().map(Cow::from),
            by_progress: record.by_progress,
            returned: record.end.is_some(),
        },
    }
}

fn record_of(event: TraceEvent<'_>) -> Option<Record> {
    let TraceEvent::Record { name, cat, pid, ts, dur, args, .. } = event else { return None };
    Some(Record {
        id: Cause { rank: pid, id: args.id },
        parent: args.parent,
        joins: args.joins,
        layer: cat,
        name: name.into_owned(),
        place: args.place.into_owned(),
        start: nanoseconds(ts),
        end: args.returned.then(|| nanoseconds(ts).saturating_add(nanoseconds(dur))),
        peer: args.peer,
        bytes: args.bytes,
        why: args.why.map(Cow::into_owned),
        by_progress: args.by_progress,
    })
}

pub(super) fn parse(path: &Path, bytes: &[u8]) -> Result<Trace, Error> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let damaged = |why: String| Error::Damaged(path.into(), why);
    let unreadable = |error: serde_json::Error| match error.is_eof() {
        true => damaged(format!("it stops short at line {}", error.line())),
        false => damaged(error.to_string()),
    };

    // The version comes first, since a newer file's events may not parse at all.
    let outline: serde_json::Result<Document<serde_json::Value, serde::de::IgnoredAny>> =
        serde_json::from_slice(bytes);
    let names_format = bytes.windows(FORMAT.len()).take(256).any(|at| at == FORMAT.as_bytes());
    match outline {
        Ok(outline) if outline.other_data["format"] == FORMAT => {
            match outline.other_data["version"].as_u64() {
                Some(version) if version <= VERSION.into() => {}
                Some(version) => return Err(Error::Newer(path.into(), version)),
                None => return Err(damaged("it has no version number".into())),
            }
        }
        Err(error) if names_format || error.is_eof() => return Err(unreadable(error)),
        _ => return Err(Error::Foreign(path.into())),
    }

    let document: Document<Header, Vec<TraceEvent<'_>>> =
        serde_json::from_slice(bytes).map_err(unreadable)?;
    let mut records: Vec<Record> =
        document.trace_events.into_iter().filter_map(record_of).collect();
    records.sort_by_key(|record| (record.rank(), record.start));
    let trace = Trace::new(document.other_data.ranks, records);
    let size = trace.ranks.len();
    let mut ranks = trace.records.iter().flat_map(|record| [Some(record.rank()), record.peer]);
    if let Some(rank) = ranks.find_map(|rank| rank.filter(|&rank| rank >= size)) {
        return Err(damaged(format!("a record names rank {rank}, but the job had {size} ranks")));
    }
    if trace.positions.len() < trace.records.len() {
        return Err(damaged("two records of one rank have the same id".into()));
    }
    Ok(trace)
}
