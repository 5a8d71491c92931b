//! Lays one rank's records out as slices, the bars of a trace viewer.
//!
//! Invariant: two slices on one track are either apart or one inside the other, or the viewer drops
//! them. Only calls have a measured end, so a step is drawn until the next record that it did not
//! cause. Calls that overlap, from several threads, get a track each.

use super::Record;

/// Where and how long a record is drawn.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Slice {
    pub track: usize,
    pub end: u64,
}

/// A slice for each of `records`, which are one rank's, oldest first.
pub(super) fn lay_out(records: &[Record]) -> Vec<Slice> {
    let last = records.iter().map(|record| record.end.unwrap_or(record.start)).max().unwrap_or(0);
    let mut slices: Vec<Slice> = Vec::with_capacity(records.len());
    // For each track, the records whose slices are still open, outermost first.
    let mut tracks: Vec<Vec<usize>> = vec![Vec::new()];
    let in_call = |open: &Vec<usize>| open.first().is_some_and(|&at| records[at].is_call());

    for (at, record) in records.iter().enumerate() {
        for open in &mut tracks {
            if in_call(open) && slices[open[0]].end <= record.start {
                open.clear();
            }
        }
        let under_parent = tracks.iter().enumerate().find_map(|(track, open)| {
            let depth = open.iter().position(|&at| Some(records[at].id) == record.parent)?;
            Some((track, depth + 1))
        });
        let (track, depth) = if record.is_call() {
            (tracks.iter().position(|open| !in_call(open)).unwrap_or(tracks.len()), 0)
        } else {
            // A step that progress took belongs to whichever call was driving progress.
            let under_call = tracks.iter().position(in_call).map(|track| (track, 1));
            under_parent.or(under_call).unwrap_or((0, 0))
        };
        if track == tracks.len() {
            tracks.push(Vec::new());
        }
        let open = &mut tracks[track];
        for closed in open.drain(depth..) {
            slices[closed].end = slices[closed].end.min(record.start);
        }
        let end = if record.is_call() {
            record.end.unwrap_or(last + 1)
        } else if in_call(open) {
            slices[open[0]].end
        } else {
            // The progress thread's steps have no call to bound them: they end with their last.
            open.iter().for_each(|&outer| slices[outer].end = record.start + 1);
            record.start + 1
        };
        slices.push(Slice { track, end });
        open.push(at);
    }
    slices
}
