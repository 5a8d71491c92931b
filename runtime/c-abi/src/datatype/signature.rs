//! A type signature: the basic types in a datatype, in order, without their places.
//!
//! The two ends of a message must agree on this, and on nothing else.

use std::sync::Arc;

use super::Predefined;

#[derive(Clone, Debug, PartialEq)]
pub enum Signature {
    Basic(&'static Predefined, usize),
    /// Some parts in order, so many times over.
    Parts(Arc<[Signature]>, usize),
}

impl Signature {
    pub fn repeated(&self, count: usize) -> Self {
        match self {
            Self::Basic(basic, times) => Self::Basic(basic, times * count),
            Self::Parts(parts, times) => Self::Parts(parts.clone(), times.saturating_mul(count)),
        }
    }

    pub fn sequence(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut merged: Vec<Self> = Vec::new();
        for part in parts.into_iter().filter(|part| part.size() > 0) {
            match (merged.last_mut(), &part) {
                (Some(Self::Basic(last, times)), Self::Basic(next, more)) if last == next => {
                    *times += more
                }
                _ => merged.push(part),
            }
        }
        match &merged[..] {
            [only] => only.clone(),
            _ => Self::Parts(merged.into(), 1),
        }
    }

    /// Its bytes, and its basic elements.
    fn totals(&self) -> (usize, usize) {
        match self {
            Self::Basic(basic, times) => (basic.size * times, *times),
            Self::Parts(parts, times) => {
                let totals = parts.iter().map(Self::totals);
                let (size, elements) =
                    totals.fold((0, 0), |sum, part| (sum.0 + part.0, sum.1 + part.1));
                (size * times, elements * times)
            }
        }
    }

    fn size(&self) -> usize {
        self.totals().0
    }

    /// The basic elements in `bytes` of this signature over and over, unless that ends inside one.
    pub fn elements_in(&self, bytes: usize) -> Option<usize> {
        match self {
            _ if bytes == 0 => Some(0),
            Self::Basic(basic, _) => bytes.is_multiple_of(basic.size).then(|| bytes / basic.size),
            Self::Parts(parts, _) => {
                let (size, elements) = Self::Parts(parts.clone(), 1).totals();
                let (mut found, mut rest) = (bytes.checked_div(size)? * elements, bytes % size);
                for part in parts.iter() {
                    let share = rest.min(part.size());
                    (found, rest) = (found + part.elements_in(share)?, rest - share);
                }
                Some(found)
            }
        }
    }
}
