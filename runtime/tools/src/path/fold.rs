//! Shortens a path to what a reader needs: a ring allgather on four ranks has some 120 steps.
//!
//! Invariant: each kind of step that moves or decides about data is shown at least once. What goes
//! is repetition, and the routine journey of a header through the BML and the BTL.

use std::collections::HashSet;

use glassmpi::trace::Layer;
use glassmpi_launcher::trace_file::Record;

use super::Step;

/// An algorithm's rounds each keep a line, since their peers and sizes are its idea. Up to here.
const MOST_ROUNDS_LISTED: usize = 8;

/// The PML's site for a frame that is all header.
const SEND_HEADER: &str = "send_header";

/// What makes two steps alike. Below the BML, a reason holds figures that differ every time.
type Kind<'a> = (Layer, &'a str, Option<&'a str>);

fn kind(record: &Record) -> Kind<'_> {
    let why = record.why.as_deref().filter(|_| !matches!(record.layer, Layer::Btl | Layer::Verbs));
    (record.layer, &record.name, why)
}

/// A frame had to wait, for a connection or for room.
fn is_hold_up(record: &Record) -> bool {
    record.name == "queue" || record.name.contains("connect")
}

/// A step that the timing of this one run brought about.
fn is_chance(record: &Record) -> bool {
    is_hold_up(record) || record.name == "unexpected"
}

/// The step at `at`, and all its effects.
fn subtree<'p, 'a>(path: &'p [Step<'a>], at: usize) -> impl Iterator<Item = &'p Step<'a>> {
    let effects = path[at + 1..].iter().take_while(move |step| step.depth > path[at].depth);
    [&path[at]].into_iter().chain(effects)
}

pub(super) fn fold<'a>(path: &[Step<'a>]) -> Vec<Step<'a>> {
    without_repeats(&without_carriage(path))
}

/// Leaves out how headers travelled, but for the first one that was held up.
fn without_carriage<'a>(path: &[Step<'a>]) -> Vec<Step<'a>> {
    let (mut kept, mut ancestors) = (Vec::new(), Vec::<&Record>::new());
    let (mut at, mut held_up) = (0, None);
    while let Some(step) = path.get(at) {
        ancestors.truncate(step.depth);
        if let Some(header) = ancestors.last().filter(|parent| parent.name == SEND_HEADER)
            && step.record.layer == Layer::Bml
        {
            if subtree(path, at).any(|step| is_hold_up(step.record)) {
                held_up.get_or_insert(header.id);
            }
            if held_up != Some(header.id) {
                at += subtree(path, at).count();
                continue;
            }
        }
        ancestors.push(step.record);
        kept.push(step.clone());
        at += 1;
    }
    kept
}

/// Cuts off each subtree that has no new kind of step, and counts long runs of them.
fn without_repeats<'a>(path: &[Step<'a>]) -> Vec<Step<'a>> {
    let (mut kept, mut seen) = (Vec::<Step<'a>>::new(), HashSet::new());
    let mut at = 0;
    while let Some(step) = path.get(at) {
        let is_old = |record| is_chance(record) || seen.contains(&kind(record));
        if !(seen.contains(&kind(step.record)) && subtree(path, at).all(|step| is_old(step.record)))
        {
            seen.insert(kind(step.record));
            kept.push(step.clone());
            at += 1;
            continue;
        }
        let size = subtree(path, at).count();
        match sibling_to_fold_into(&kept, step) {
            Some(sibling) => kept[sibling].folded.push(step.record),
            None => kept.push(Step { repeats: size > 1, ..step.clone() }),
        }
        at += size;
    }
    kept
}

fn sibling_to_fold_into(kept: &[Step<'_>], step: &Step<'_>) -> Option<usize> {
    let since_parent = kept.iter().enumerate().rev().take_while(|(_, up)| up.depth >= step.depth);
    let mut siblings = since_parent.filter(|(_, other)| other.depth == step.depth);
    let (latest, sibling) = siblings.next()?;
    let folds = match step.record.layer {
        Layer::Coll => siblings.nth(MOST_ROUNDS_LISTED - 2).is_some(),
        _ => kind(sibling.record) == kind(step.record),
    };
    folds.then_some(latest)
}
