//! Type signatures: the basic types in a message, in order, on which both ends must agree.
//!
//! A signature can be as long as its message, so the ends compare a digest. Invariant: the digest
//! depends only on the sequence of basic types, and not on how a program grouped them.

use std::hash::BuildHasher;

/// The basic types in one element of a buffer.
#[derive(Clone, Debug)]
pub enum Signature {
    /// A type with no parts.
    Basic {
        /// Two basic types agree if their names do.
        name: &'static str,
        /// Its bytes.
        size: usize,
    },
    /// Some parts in order, so many times over.
    Repeated(Vec<Signature>, usize),
}

/// The type of a buffer's elements.
#[derive(Clone, Debug)]
pub struct Datatype {
    /// What the program calls it, if it has a name.
    pub name: Option<String>,
    /// What is in it.
    pub signature: Signature,
}

/// How much of a signature is spelt out in a report.
const LONGEST_DESCRIPTION: usize = 120;

impl Datatype {
    /// A Rust type. An array is its elements, and anything else is itself, since its fields are not
    /// known.
    pub fn of<T>() -> Self {
        let whole = std::any::type_name::<T>();
        let (mut name, mut count) = (whole, 1usize);
        while let Some((element, len)) =
            name.strip_prefix('[').and_then(|it| it.strip_suffix(']')?.rsplit_once("; "))
        {
            (name, count) = (element, count.saturating_mul(len.parse().unwrap_or(1)));
        }
        let basic = Signature::Basic { name, size: size_of::<T>().checked_div(count).unwrap_or(0) };
        Self { name: Some(whole.into()), signature: Signature::Repeated(vec![basic], count) }
    }

    /// The digest of the first `bytes` of a buffer of these.
    pub(super) fn digest(&self, bytes: usize) -> u64 {
        let (size, one) = (self.signature.size().max(1), self.signature.digest_of(usize::MAX));
        one.times(bytes / size).then(self.signature.digest_of(bytes % size)).sum
    }

    /// `bytes` of these, as in "3 x MPI_INT".
    pub(super) fn describe(&self, bytes: usize) -> String {
        describe(bytes, self.signature.size(), &self.title())
    }

    pub(super) fn title(&self) -> String {
        let mut title = self.name.clone().unwrap_or_else(|| self.signature.spell());
        if let Some((end, _)) = title.char_indices().nth(LONGEST_DESCRIPTION) {
            title.replace_range(end.., "...");
        }
        title
    }
}

pub(super) fn describe(bytes: usize, element_size: usize, title: &str) -> String {
    match bytes.checked_div(element_size) {
        Some(count) if count * element_size == bytes => format!("{count} x {title}"),
        _ => format!("{bytes} bytes of {title}"),
    }
}

impl Signature {
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Basic { size, .. } => *size,
            Self::Repeated(parts, times) => parts.iter().map(Self::size).sum::<usize>() * times,
        }
    }

    // ANCHOR: digest
    /// The digest of its first `bytes`, or of all of it. It takes time for each part, not each element.
    fn digest_of(&self, bytes: usize) -> Digest {
        match self {
            _ if bytes == 0 || self.size() == 0 => Digest::EMPTY,
            Self::Basic { name, size } => Digest::of((name, bytes.min(*size))),
            Self::Repeated(parts, times) => {
                let start_of_one = |mut bytes: usize| {
                    parts.iter().fold(Digest::EMPTY, |so_far, part| {
                        let digest = so_far.then(part.digest_of(bytes));
                        bytes = bytes.saturating_sub(part.size());
                        digest
                    })
                };
                let (bytes, size) = (bytes.min(self.size()), self.size() / times);
                start_of_one(size).times(bytes / size).then(start_of_one(bytes % size))
            }
        }
    }
    // ANCHOR_END: digest

    fn spell(&self) -> String {
        match self {
            Self::Basic { name, .. } => (*name).into(),
            Self::Repeated(parts, times) => {
                let parts = parts.iter().take(LONGEST_DESCRIPTION).map(Self::spell);
                match (Vec::from_iter(parts).join(", "), times) {
                    (parts, 1) if !parts.contains(' ') => parts,
                    (parts, 1) => format!("{{{parts}}}"),
                    (parts, _) => format!("{{{times} x {parts}}}"),
                }
            }
        }
    }
}

/// A polynomial hash, which can be worked out for a sequence from those of its two halves.
#[derive(Clone, Copy)]
struct Digest {
    sum: u64,
    /// The base to the power of the sequence's length.
    shift: u64,
}

impl Digest {
    const EMPTY: Self = Self { sum: 0, shift: 1 };
    const PRIME: u64 = (1 << 61) - 1;
    const BASE: u64 = 0x1234_5678_9abc_def1;

    fn of(element: impl std::hash::Hash) -> Self {
        Self { sum: rustc_hash::FxBuildHasher.hash_one(element) % Self::PRIME, shift: Self::BASE }
    }

    fn then(self, next: Self) -> Self {
        let shifted =
            |it: u64| (u128::from(it) * u128::from(next.shift) % u128::from(Self::PRIME)) as u64;
        Self { sum: (shifted(self.sum) + next.sum) % Self::PRIME, shift: shifted(self.shift) }
    }

    fn times(self, count: usize) -> Self {
        match count {
            0 => Self::EMPTY,
            _ if count % 2 == 1 => self.times(count - 1).then(self),
            _ => self.then(self).times(count / 2),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn signature() -> impl Strategy<Value = Signature> {
        let basics = [("int", 4), ("float", 4), ("double", 8)];
        let basic = prop::sample::select(
            basics.map(|(name, size)| Signature::Basic { name, size }).to_vec(),
        );
        basic.prop_recursive(3, 12, 3, |part| {
            let parts = prop::collection::vec(part, 0..3);
            (parts, 0..4usize).prop_map(|(parts, times)| Signature::Repeated(parts, times))
        })
    }

    /// For each byte, the name of the basic type that it is in.
    fn bytes_of(signature: &Signature) -> Vec<&'static str> {
        match signature {
            Signature::Basic { name, size } => vec![*name; *size],
            Signature::Repeated(parts, times) => {
                Vec::from_iter(parts.iter().flat_map(bytes_of)).repeat(*times)
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn digests_agree_just_when_the_spelt_out_signatures_do(
            both in [signature(), signature()],
            len in 0..40usize,
        ) {
            let start = |it: &Signature| Vec::from_iter(bytes_of(it).into_iter().cycle().take(len));
            let starts = [start(&both[0]), start(&both[1])];
            if starts.iter().all(|start| start.len() == len) {
                let [left, right] = both.map(|signature| Datatype { name: None, signature }.digest(len));
                prop_assert_eq!(left == right, starts[0] == starts[1]);
            }
        }
    }

    #[test]
    fn a_rust_array_is_its_elements() {
        assert_eq!(Datatype::of::<[[f64; 3]; 2]>().digest(96), Datatype::of::<f64>().digest(96));
        assert_ne!(Datatype::of::<[i64; 3]>().digest(96), Datatype::of::<f64>().digest(96));
        assert_eq!(Datatype::of::<[f64; 0]>().digest(0), Datatype::of::<u8>().digest(0));
    }
}
