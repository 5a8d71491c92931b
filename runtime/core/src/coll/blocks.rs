//! A buffer cut into one block a rank, so that algorithms speak of ranks and never of offsets.
//!
//! Invariant: every block lies inside the buffer, and those that can be written do not overlap.

use std::ops::Range;

use smallvec::SmallVec;

use super::layout::{Layout, two_parts};
use super::scratch::Scratch;
use crate::{Rank, Result};

/// A receive buffer with one block a rank.
#[derive(Debug)]
pub struct Blocks<'a> {
    bytes: &'a mut [u8],
    pub(super) layout: Layout,
}

/// A send buffer with one block a rank. The blocks may overlap.
#[derive(Clone, Debug)]
pub struct SendBlocks<'a> {
    bytes: &'a [u8],
    pub(super) layout: Layout,
}

impl<'a> Blocks<'a> {
    /// `count` equal blocks, end to end.
    #[inline(always)]
    pub fn even(bytes: &'a mut [u8], count: usize) -> Result<Self> {
        Ok(Self { layout: Layout::even(bytes.len(), count)?, bytes })
    }

    /// One block for each range, in any order, with gaps or empty, but not overlapping.
    pub fn placed(bytes: &'a mut [u8], ranges: Vec<Range<usize>>) -> Result<Self> {
        let layout = Layout::placed(bytes.len(), ranges)?;
        layout.check_no_overlap()?;
        Ok(Self { bytes, layout })
    }

    /// `count` blocks, end to end, as equal as whole elements of `width` bytes allow.
    pub(super) fn nearly_even(bytes: &'a mut [u8], width: usize, count: usize) -> Self {
        Self { layout: Layout::nearly_even(bytes.len(), width, count), bytes }
    }

    /// The number of blocks.
    #[inline]
    pub fn count(&self) -> usize {
        self.layout.count()
    }

    /// Whether these blocks were made by [`Self::even`].
    #[inline]
    pub fn is_even(&self) -> bool {
        self.layout.is_even()
    }

    /// One rank's block.
    #[inline(always)]
    pub fn block(&self, rank: Rank) -> &[u8] {
        &self.bytes[self.layout.range(rank)]
    }

    /// One rank's block, to write.
    #[inline(always)]
    pub fn block_mut(&mut self, rank: Rank) -> &mut [u8] {
        &mut self.bytes[self.layout.range(rank)]
    }

    /// Two different ranks' blocks at once, most often one to send and one to receive into.
    #[inline]
    pub fn pair(&mut self, first: Rank, second: Rank) -> (&mut [u8], &mut [u8]) {
        two_parts(self.bytes, self.layout.range(first), self.layout.range(second))
    }

    /// The blocks of several ranks as one slice. Not for [`Self::placed`] blocks.
    #[inline(always)]
    pub(super) fn span(&mut self, ranks: Range<Rank>) -> &mut [u8] {
        &mut self.bytes[self.layout.span(ranks)]
    }

    /// Two spans that share no rank.
    pub(super) fn spans(
        &mut self,
        first: Range<Rank>,
        second: Range<Rank>,
    ) -> (&mut [u8], &mut [u8]) {
        two_parts(self.bytes, self.layout.span(first), self.layout.span(second))
    }

    /// Copies `data` into a rank's block. In place there is none, as it is there already.
    #[inline(always)]
    pub(super) fn fill(&mut self, rank: Rank, data: Option<&[u8]>) {
        if let Some(data) = data {
            self.block_mut(rank).copy_from_slice(data);
        }
    }

    /// The block of `own`, and those of all other ranks going down from it round the ring.
    pub(super) fn own_and_others(
        &mut self,
        own: Rank,
    ) -> (&mut [u8], impl Iterator<Item = (Rank, &mut [u8])> + Send) {
        let mut blocks: SmallVec<[(Rank, &mut [u8]); 4]> = SmallVec::new();
        let (mut rest, mut position) = (&mut *self.bytes, 0);
        for rank in self.layout.ranks_by_position() {
            let range = self.layout.range(rank);
            let (block, after) = rest[range.start - position..].split_at_mut(range.len());
            blocks.push((rank, block));
            (rest, position) = (after, range.end);
        }
        blocks.sort_unstable_by_key(|&(rank, _)| (rank <= own, rank));
        let (_, own) = blocks.pop().expect("a communicator has at least one rank");
        (own, blocks.into_iter().rev())
    }

    /// A copy of the blocks, kept in `scratch`, to send while these are overwritten.
    pub(super) fn copy_to<'s>(&self, scratch: &'s mut Scratch) -> SendBlocks<'s> {
        let bytes = scratch.resize(self.bytes.len());
        for rank in 0..self.count() {
            bytes[self.layout.range(rank)].copy_from_slice(self.block(rank));
        }
        SendBlocks { bytes, layout: self.layout.clone() }
    }
}

impl<'a> SendBlocks<'a> {
    /// `count` equal blocks, end to end.
    #[inline(always)]
    pub fn even(bytes: &'a [u8], count: usize) -> Result<Self> {
        Ok(Self { layout: Layout::even(bytes.len(), count)?, bytes })
    }

    /// One block for each range, in any order, with gaps or empty.
    pub fn placed(bytes: &'a [u8], ranges: Vec<Range<usize>>) -> Result<Self> {
        Ok(Self { layout: Layout::placed(bytes.len(), ranges)?, bytes })
    }

    /// The number of blocks.
    #[inline]
    pub fn count(&self) -> usize {
        self.layout.count()
    }

    /// Whether these blocks were made by [`Self::even`].
    #[inline]
    pub fn is_even(&self) -> bool {
        self.layout.is_even()
    }

    /// One rank's block.
    #[inline(always)]
    pub fn block(&self, rank: Rank) -> &'a [u8] {
        &self.bytes[self.layout.range(rank)]
    }

    /// The blocks of several ranks as one slice. Not for [`Self::placed`] blocks.
    #[inline(always)]
    pub(super) fn span(&self, ranks: Range<Rank>) -> &'a [u8] {
        &self.bytes[self.layout.span(ranks)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_that_do_not_fit_are_refused_with_their_values() {
        let mut bytes = [0; 10];
        let complaint = |blocks: Result<Blocks>| blocks.unwrap_err().to_string();
        assert!(complaint(Blocks::even(&mut bytes, 3)).contains("10 bytes cannot be cut into 3"));
        assert!(complaint(Blocks::even(&mut bytes, 0)).contains("into 0"));
        let outside = complaint(Blocks::placed(&mut bytes, vec![0..2, 8..11]));
        assert!(outside.contains("rank 1's block, bytes 8..11, is not inside"), "{outside}");
        let overlap = complaint(Blocks::placed(&mut bytes, vec![4..8, 5..5, 0..5]));
        assert!(overlap.contains("rank 2's block, bytes 0..5, overlaps rank 0's"), "{overlap}");
    }

    #[test]
    fn empty_blocks_may_lie_anywhere_and_send_blocks_may_overlap() {
        let mut bytes = [1, 2, 3, 4];
        assert_eq!(SendBlocks::placed(&bytes, vec![0..3, 1..4]).unwrap().block(1), [2, 3, 4]);
        let mut blocks = Blocks::placed(&mut bytes, vec![3..4, 1..1, 0..2, 99..99]).unwrap();
        let (own, others) = blocks.own_and_others(2);
        assert_eq!(own, [1, 2]);
        let others: Vec<_> = others.map(|(rank, block)| (rank, block.to_vec())).collect();
        assert_eq!(others, [(1, vec![]), (0, vec![4]), (3, vec![])]);
    }
}
