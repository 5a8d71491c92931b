//! Items that can be read in order of arrival, or by key in constant time.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use rustc_hash::FxHashMap;
use slab::Slab;

const NONE: u32 = u32::MAX;

/// Each item is on two linked lists: that of all items, and that of the items with its key.
pub struct Hashed<K, T> {
    nodes: Slab<Node<K, T>>,
    /// The oldest and the newest item of each key.
    by_key: FxHashMap<K, (u32, u32)>,
    oldest: u32,
    newest: u32,
}

struct Node<K, T> {
    key: K,
    item: T,
    older: u32,
    newer: u32,
    next_with_key: u32,
}

impl<K, T> Default for Hashed<K, T> {
    fn default() -> Self {
        Self { nodes: Slab::new(), by_key: FxHashMap::default(), oldest: NONE, newest: NONE }
    }
}

impl<K: Copy + Eq + Hash, T> Hashed<K, T> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    #[inline(never)]
    pub fn push(&mut self, key: K, item: T) {
        let node = Node { key, item, older: self.newest, newer: NONE, next_with_key: NONE };
        let index = self.nodes.insert(node) as u32;
        *self.link_after(self.newest) = index;
        self.newest = index;
        match self.by_key.entry(key) {
            Entry::Vacant(entry) => drop(entry.insert((index, index))),
            Entry::Occupied(mut entry) => {
                let newest = std::mem::replace(&mut entry.get_mut().1, index);
                self.nodes[newest as usize].next_with_key = index;
            }
        }
    }

    /// The oldest item with this key.
    #[inline]
    pub fn front(&self, key: K) -> Option<&T> {
        self.by_key.get(&key).map(|&(oldest, _)| &self.nodes[oldest as usize].item)
    }

    /// Removes the oldest item with this key.
    #[inline(always)]
    pub fn pop(&mut self, key: K) -> Option<T> {
        let Entry::Occupied(mut entry) = self.by_key.entry(key) else { return None };
        let node = self.nodes.remove(entry.get().0 as usize);
        match node.next_with_key {
            NONE => drop(entry.remove()),
            next => entry.get_mut().0 = next,
        }
        Some(self.unlink(node))
    }

    /// Removes the oldest item with this key that is `wanted`, by walking that key's list.
    pub fn remove(&mut self, key: K, wanted: impl Fn(&T) -> bool) -> Option<T> {
        if wanted(self.front(key)?) {
            return self.pop(key);
        }
        let (oldest, newest) = self.by_key.get_mut(&key)?;
        let mut before = *oldest as usize;
        while !wanted(&self.nodes.get(self.nodes[before].next_with_key as usize)?.item) {
            before = self.nodes[before].next_with_key as usize;
        }
        let node = self.nodes.remove(self.nodes[before].next_with_key as usize);
        self.nodes[before].next_with_key = node.next_with_key;
        if node.next_with_key == NONE {
            *newest = before as u32;
        }
        Some(self.unlink(node))
    }

    /// Every item, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (K, &T)> {
        let node = |index: u32| self.nodes.get(index as usize);
        let nodes = std::iter::successors(node(self.oldest), move |older| node(older.newer));
        nodes.map(|node| (node.key, &node.item))
    }

    #[inline]
    fn unlink(&mut self, node: Node<K, T>) -> T {
        *self.link_after(node.older) = node.newer;
        match self.nodes.get_mut(node.newer as usize) {
            Some(newer) => newer.older = node.older,
            None => self.newest = node.older,
        }
        node.item
    }

    #[inline]
    fn link_after(&mut self, index: u32) -> &mut u32 {
        self.nodes.get_mut(index as usize).map_or(&mut self.oldest, |node| &mut node.newer)
    }
}
