//! Matching: which receive gets which message.
//!
//! MPI's rule: a message takes the oldest receive that it fits, and a receive takes the oldest
//! message that fits it. Invariant: no posted receive fits any unexpected message.
//! Open MPI: `match_one` in `pml_ob1_recvfrag.c`, which walks lists where this looks up keys.

use super::Envelope;
use super::queue::Queue;

// ANCHOR: pattern
/// The envelopes that a receive accepts: an envelope in which source and tag may be wildcards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(pub Envelope);

impl Pattern {
    pub const ANY_SOURCE: u32 = u32::MAX;
    pub const ANY_TAG: i32 = -1;

    /// The four patterns that accept `envelope`.
    fn all_for(envelope: Envelope) -> [Self; 4] {
        let (source, tag) = (Self::ANY_SOURCE, Self::ANY_TAG);
        let context = envelope.context;
        let (any_source, any_tag) = (Envelope { source, ..envelope }, Envelope { tag, ..envelope });
        [envelope, any_source, any_tag, Envelope { context, source, tag }].map(Self)
    }

    pub fn accepts(self, envelope: Envelope) -> bool {
        Self::all_for(envelope).contains(&self)
    }

    #[inline]
    fn has_wildcard(self) -> bool {
        self.0.source == Self::ANY_SOURCE || self.0.tag == Self::ANY_TAG
    }
}
// ANCHOR_END: pattern

/// The receives `R` that wait for a message, and the messages `M` that wait for a receive.
pub struct Matching<R, M> {
    /// Each has its number in the order of posting.
    posted: Queue<Pattern, (u64, R)>,
    posts: u64,
    posted_wildcards: usize,
    unexpected: Queue<Envelope, M>,
}

impl<R, M> Default for Matching<R, M> {
    fn default() -> Self {
        Self {
            posted: Queue::default(),
            posts: 0,
            posted_wildcards: 0,
            unexpected: Queue::default(),
        }
    }
}

impl<R: PartialEq, M> Matching<R, M> {
    // ANCHOR: matching
    /// Takes the oldest receive that accepts an arriving message: one look-up, or four.
    #[inline(always)]
    pub fn take_receive(&mut self, envelope: Envelope) -> Option<R> {
        let mut pattern = Pattern(envelope);
        if self.posted_wildcards > 0 {
            pattern = self.pattern_for(envelope)?;
            self.posted_wildcards -= usize::from(pattern.has_wildcard());
        }
        self.posted.pop(pattern).map(|(_, receive)| receive)
    }

    fn pattern_for(&mut self, envelope: Envelope) -> Option<Pattern> {
        let posted = self.posted.by_key();
        let with_age = |pattern| Some((pattern, posted.front(pattern)?.0));
        let candidates = Pattern::all_for(envelope).into_iter().filter_map(with_age);
        candidates.min_by_key(|&(_, posted_at)| posted_at).map(|(pattern, _)| pattern)
    }

    /// Takes the oldest unexpected message that a new receive accepts.
    #[inline(always)]
    pub fn take_message(&mut self, pattern: Pattern) -> Option<M> {
        let envelope = if pattern.has_wildcard() { self.search(pattern)? } else { pattern.0 };
        self.unexpected.pop(envelope)
    }

    /// A wildcard has to search, and the first hit is the oldest with its envelope too.
    #[inline(never)]
    fn search(&self, pattern: Pattern) -> Option<Envelope> {
        self.unexpected.iter().map(|(envelope, _)| envelope).find(|&it| pattern.accepts(it))
    }
    // ANCHOR_END: matching

    /// The message that `take_message` would take.
    pub fn probe(&self, pattern: Pattern) -> Option<&M> {
        let envelope = if pattern.has_wildcard() { self.search(pattern)? } else { pattern.0 };
        self.unexpected.front(envelope)
    }

    /// Keeps a receive for which `take_message` found nothing.
    #[inline(always)]
    pub fn keep_receive(&mut self, pattern: Pattern, receive: R) {
        self.posts += 1;
        self.posted_wildcards += usize::from(pattern.has_wildcard());
        self.posted.push(pattern, (self.posts, receive));
    }

    /// Keeps a message for which `take_receive` found nothing.
    #[inline]
    pub fn keep_message(&mut self, envelope: Envelope, message: M) {
        self.unexpected.push(envelope, message);
    }

    /// The unexpected messages, oldest first.
    pub fn messages(&self) -> impl Iterator<Item = &M> {
        self.unexpected.iter().map(|(_, message)| message)
    }

    /// Withdraws a posted receive.
    pub fn cancel(&mut self, pattern: Pattern, receive: R) {
        if self.posted.by_key().remove(pattern, |(_, posted)| *posted == receive).is_some() {
            self.posted_wildcards -= usize::from(pattern.has_wildcard());
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[derive(Clone, Copy, Debug)]
    enum Step {
        Arrive(Envelope),
        Post(Pattern),
        Cancel(prop::sample::Index),
    }

    fn step() -> impl Strategy<Value = Step> {
        let envelope = |(context, source, tag)| Envelope { context, source, tag };
        let source = prop_oneof![0..3u32, Just(Pattern::ANY_SOURCE)];
        prop_oneof![
            4 => (0..2u32, 0..3u32, 0..3).prop_map(envelope).prop_map(Step::Arrive),
            4 => (0..2u32, source, -1..3).prop_map(envelope).prop_map(Pattern).prop_map(Step::Post),
            1 => any::<prop::sample::Index>().prop_map(Step::Cancel),
        ]
    }

    /// The standard's words, written apart from `Pattern::accepts`.
    fn fits(Pattern(wanted): Pattern, envelope: Envelope) -> bool {
        wanted.context == envelope.context
            && [envelope.source, Pattern::ANY_SOURCE].contains(&wanted.source)
            && [envelope.tag, Pattern::ANY_TAG].contains(&wanted.tag)
    }

    fn take_first<K: Copy>(list: &mut Vec<(K, usize)>, fits: impl Fn(K) -> bool) -> Option<usize> {
        list.iter().position(|&(key, _)| fits(key)).map(|index| list.remove(index).1)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_queues_agree_with_two_plain_lists(steps in prop::collection::vec(step(), 0..200)) {
            let mut matching = Matching::default();
            let (mut posted, mut unexpected) = (Vec::new(), Vec::new());
            for (id, step) in steps.into_iter().enumerate() {
                match step {
                    Step::Arrive(envelope) => {
                        let expected = take_first(&mut posted, |pattern| fits(pattern, envelope));
                        prop_assert_eq!(matching.take_receive(envelope), expected);
                        if expected.is_none() {
                            matching.keep_message(envelope, id);
                            unexpected.push((envelope, id));
                        }
                    }
                    Step::Post(pattern) => {
                        let expected = take_first(&mut unexpected, |message| fits(pattern, message));
                        prop_assert_eq!(matching.probe(pattern).copied(), expected);
                        prop_assert_eq!(matching.take_message(pattern), expected);
                        if expected.is_none() {
                            matching.keep_receive(pattern, id);
                            posted.push((pattern, id));
                        }
                    }
                    Step::Cancel(which) if !posted.is_empty() => {
                        let (pattern, id) = posted.remove(which.index(posted.len()));
                        matching.cancel(pattern, id);
                    }
                    Step::Cancel(_) => {}
                }
            }
        }
    }
}
