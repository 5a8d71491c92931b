//! The queue of posted receives, and that of unexpected messages.
//!
//! Most programs receive in the order of sending, and then the oldest item is always the one that
//! is wanted. So items just stand in line, until one is wanted out of order or the line grows long.
//! From then until the queue is empty again they are [`Hashed`].
//! Invariant: `line` or `hashed` is empty.

use std::collections::VecDeque;
use std::hash::Hash;

use super::hashed::Hashed;

/// A longer line is hashed anyway, so that no one look-up has to pay for hashing more.
const LONGEST_LINE: usize = 256;

pub struct Queue<K, T> {
    line: VecDeque<(K, T)>,
    hashed: Hashed<K, T>,
}

impl<K, T> Default for Queue<K, T> {
    fn default() -> Self {
        Self { line: VecDeque::new(), hashed: Hashed::default() }
    }
}

impl<K: Copy + Eq + Hash, T> Queue<K, T> {
    // ANCHOR: queue
    #[inline(always)]
    pub fn push(&mut self, key: K, item: T) {
        if self.hashed.is_empty() && self.line.len() < LONGEST_LINE {
            self.line.push_back((key, item));
        } else {
            self.by_key().push(key, item);
        }
    }

    /// Removes the oldest item with this key.
    #[inline(always)]
    pub fn pop(&mut self, key: K) -> Option<T> {
        match self.line.front() {
            Some((oldest, _)) if *oldest == key => self.line.pop_front().map(|(_, item)| item),
            None if self.hashed.is_empty() => None,
            _ => self.by_key().pop(key),
        }
    }
    // ANCHOR_END: queue

    /// The item that `pop` would remove.
    pub fn front(&self, key: K) -> Option<&T> {
        let in_line = self.line.iter().find(|(other, _)| *other == key);
        in_line.map(|(_, item)| item).or_else(|| self.hashed.front(key))
    }

    /// The items, for looking up out of order.
    #[inline(always)]
    pub fn by_key(&mut self) -> &mut Hashed<K, T> {
        if !self.line.is_empty() {
            self.hash_the_line();
        }
        &mut self.hashed
    }

    #[inline(never)]
    fn hash_the_line(&mut self) {
        self.line.drain(..).for_each(|(key, item)| self.hashed.push(key, item));
    }

    /// Every item, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (K, &T)> {
        self.line.iter().map(|(key, item)| (*key, item)).chain(self.hashed.iter())
    }
}
