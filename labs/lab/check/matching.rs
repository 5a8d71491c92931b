//! Grades the matching queues on every short series of events, and on some long ones.

use std::fmt;

use glassmpi_labs::exercises::Answers;
use glassmpi_labs::exercises::given::matching::{Message, Receive};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::{Case, Exercise, trying};
use crate::Result;

const NAMED: &[Option<u8>] = &[Some(0), Some(1)];
const ANY_TOO: &[Option<u8>] = &[Some(0), Some(1), None];

pub static EXERCISE: Exercise = Exercise {
    name: "matching",
    cases: &[
        Case {
            name: "sources and tags",
            run: |answers| every_series(answers, &events(1, NAMED), 3),
            hint: "Keep whatever finds no partner, and remove whatever is matched.",
        },
        Case {
            name: "no overtaking",
            run: |answers| every_series(answers, &events(1, &[Some(0)]), 7),
            hint: "Of several that fit, the oldest wins. Does taking one out disturb the others?",
        },
        Case {
            name: "wildcards",
            run: |answers| every_series(answers, &events(1, ANY_TOO), 3),
            hint: "`None` fits anything. A wildcard keeps its place in the queue, neither before \
                   nor behind the receives that name their source and tag.",
        },
        Case {
            name: "communicators",
            run: |answers| every_series(answers, &events(2, ANY_TOO), 2),
            hint: "The contexts must be equal, whatever the wildcards.",
        },
        Case {
            name: "shuffled schedules",
            run: long_series,
            hint: "Follow the trial on paper, with one column for each queue.",
        },
    ],
};

/// A receive is posted, or a message arrives. Only a receive has wildcards.
#[derive(Clone, Copy)]
struct Event {
    is_receive: bool,
    context: u32,
    source_and_tag: [Option<u8>; 2],
}

impl fmt::Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [source, tag] =
            self.source_and_tag.map(|it| it.map_or("any".into(), |it| it.to_string()));
        let kind = if self.is_receive { "receive" } else { "message" };
        let context = if self.context == 0 { "" } else { ", other context" };
        write!(formatter, "{kind} (source {source}, tag {tag}{context})")
    }
}

fn events(contexts: u32, values: &[Option<u8>]) -> Vec<Event> {
    let pairs = values.iter().flat_map(|&source| values.iter().map(move |&tag| [source, tag]));
    let mut events = Vec::new();
    for source_and_tag in pairs {
        for context in 0..contexts {
            let receive = Event { is_receive: true, context, source_and_tag };
            events.push(receive);
            if !source_and_tag.contains(&None) {
                events.push(Event { is_receive: false, ..receive });
            }
        }
    }
    events
}

fn every_series(answers: &Answers, events: &[Event], longest: u32) -> Result<()> {
    for length in 1..=longest {
        for number in 0..events.len().pow(length) {
            let digit = |place| events[number / events.len().pow(place) % events.len()];
            trial(answers, &Vec::from_iter((0..length).map(digit)))?;
        }
    }
    Ok(())
}

/// A series that fails is cut down for as long as it still does.
fn long_series(answers: &Answers) -> Result<()> {
    let (events, mut random) = (events(2, ANY_TOO), SmallRng::seed_from_u64(1));
    for length in (4..100).flat_map(|length| [length; 4]) {
        let mut series =
            Vec::from_iter((0..length).flat_map(|_| events.choose(&mut random).copied()));
        if trial(answers, &series).is_err() {
            let without = |series: &[Event], at: usize| [&series[..at], &series[at + 1..]].concat();
            while let Some(at) =
                (0..series.len()).find(|&at| trial(answers, &without(&series, at)).is_err())
            {
                series.remove(at);
            }
            return Err(trial(answers, &series).err().unwrap_or("its answers vary".into()));
        }
    }
    Ok(())
}

fn trial(answers: &Answers, series: &[Event]) -> Result<()> {
    let numbered = series.iter().zip(1..).map(|(event, number)| format!("{number}: {event}"));
    trying(Vec::from_iter(numbered).join("; "));
    let mut random = SmallRng::seed_from_u64(2);
    let ids = Vec::from_iter(series.iter().map(|_| random.random::<u64>()));
    let (mut queues, mut is_matched) = ((answers.matching)(), vec![false; series.len()]);

    for (now, event) in series.iter().enumerate() {
        let (id, context, [source, tag]) = (ids[now], event.context, event.source_and_tag);
        let given = if let (false, Some(source), Some(tag)) = (event.is_receive, source, tag) {
            let message = Message { id, context, source: source.into(), tag: tag.into() };
            queues.arrive(message).map(|receive| receive.id)
        } else {
            let (source, tag) = (source.map(Into::into), tag.map(Into::into));
            queues.post(Receive { id, context, source, tag }).map(|message| message.id)
        };
        let due = (0..now).find(|&then| !is_matched[then] && !clash(&series[then], event));
        if given != due.map(|then| ids[then]) {
            let name = |id: Option<u64>| match ids.iter().position(|&known| Some(known) == id) {
                Some(index) => format!("number {}", index + 1),
                None => if id.is_some() { "an unknown id" } else { "nothing" }.into(),
            };
            let (given, due) = (name(given), name(due.map(|then| ids[then])));
            return Err(format!("number {} should match {due}, but got {given}", now + 1).into());
        }
        if let Some(then) = due {
            (is_matched[then], is_matched[now]) = (true, true);
        }
    }
    Ok(())
}

fn clash(one: &Event, other: &Event) -> bool {
    let mut fields = one.source_and_tag.iter().zip(&other.source_and_tag);
    one.is_receive == other.is_receive
        || one.context != other.context
        || fields.any(|pair| matches!(pair, (Some(one), Some(other)) if one != other))
}
