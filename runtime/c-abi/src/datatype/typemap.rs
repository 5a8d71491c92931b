//! A type map, and the four steps from which every constructor builds one: repeat, shift, join and
//! resize.
//!
//! Invariant: the size and all bounds fit in an `isize`; a step that would break this gives `None`.
//! Open MPI: `opal_datatype_add`.

use super::{Family, Layout, Predefined, Signature};

/// From the lowest address to just past the highest.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounds {
    pub lower: isize,
    pub upper: isize,
}

impl Bounds {
    fn new(lower: isize, upper: isize) -> Option<Self> {
        upper.checked_sub(lower).map(|_| Self { lower, upper })
    }

    #[inline]
    pub fn extent(self) -> isize {
        self.upper - self.lower
    }

    /// The bounds of `count` copies, which must be at least one.
    pub fn repeated(self, count: usize, stride: isize) -> Option<Self> {
        let last = isize::try_from(count - 1).ok()?.checked_mul(stride)?;
        Self::new(self.lower.checked_add(last.min(0))?, self.upper.checked_add(last.max(0))?)
    }

    fn shifted(self, by: isize) -> Option<Self> {
        Self::new(self.lower.checked_add(by)?, self.upper.checked_add(by)?)
    }

    fn around(all: impl Iterator<Item = Self>) -> Option<Self> {
        let union =
            |a: Self, b: Self| Self { lower: a.lower.min(b.lower), upper: a.upper.max(b.upper) };
        let Self { lower, upper } = all.reduce(union).unwrap_or_default();
        Self::new(lower, upper)
    }
}

#[derive(Clone, Debug)]
pub struct TypeMap {
    pub layout: Layout,
    pub signature: Signature,
    /// The bytes of data.
    pub size: usize,
    /// These say where the next element of an array goes.
    pub bounds: Bounds,
    /// Where the data really is.
    pub true_bounds: Bounds,
    /// The predefined type that it is made of, if there is just one.
    pub made_of: Option<&'static Predefined>,
    alignment: usize,
    /// Bounds that the program set outrank those of mere data, and get no padding.
    is_resized: bool,
}

impl TypeMap {
    pub fn of(predefined: &'static Predefined) -> Self {
        let (size, alignment, made_of) =
            (predefined.size, predefined.alignment(), Some(predefined));
        if let Family::Pair(value, index) = predefined.family {
            let index = Self::of(index).shifted(value.size.max(index.size) as isize);
            let pair = index.and_then(|index| Self::joined(&[Self::of(value), index])?.padded());
            return Self { made_of, ..pair.expect("a pair is far too small to overflow") };
        }
        let bounds = Bounds { lower: 0, upper: size as isize };
        let (layout, signature) = (Layout::run(0, size), Signature::Basic(predefined, 1));
        Self {
            layout,
            signature,
            size,
            bounds,
            true_bounds: bounds,
            made_of,
            alignment,
            is_resized: false,
        }
    }

    #[inline]
    pub fn extent(&self) -> isize {
        self.bounds.extent()
    }

    /// `count` copies, each `stride` bytes after the one before.
    pub fn repeated(&self, count: usize, stride: isize) -> Option<Self> {
        if count == 0 || (self.size == 0 && !self.is_resized) {
            return Self::joined(&[]);
        }
        Some(Self {
            size: isize::try_from(self.size.checked_mul(count)?).ok()? as usize,
            bounds: self.bounds.repeated(count, stride)?,
            true_bounds: self
                .true_bounds
                .repeated(if self.size == 0 { 1 } else { count }, stride)?,
            layout: self.layout.repeated(count, stride),
            signature: self.signature.repeated(count),
            ..*self
        })
    }

    /// `count` copies, as in an array.
    pub fn contiguous(&self, count: usize) -> Option<Self> {
        self.repeated(count, self.extent())
    }

    pub fn shifted(self, by: isize) -> Option<Self> {
        let (bounds, true_bounds) = (self.bounds.shifted(by)?, self.true_bounds.shifted(by)?);
        Some(Self { layout: self.layout.shifted(by), bounds, true_bounds, ..self })
    }

    pub fn joined(parts: &[Self]) -> Option<Self> {
        let with_data = || parts.iter().filter(|part| part.size > 0);
        let is_resized = parts.iter().any(|part| part.is_resized);
        let bounding =
            parts.iter().filter(|part| if is_resized { part.is_resized } else { part.size > 0 });
        let first = with_data().next().and_then(|part| part.made_of);
        Some(Self {
            size: parts.iter().try_fold(0isize, |sum, part| sum.checked_add_unsigned(part.size))?
                as usize,
            bounds: Bounds::around(bounding.map(|part| part.bounds))?,
            true_bounds: Bounds::around(with_data().map(|part| part.true_bounds))?,
            layout: Layout::sequence(with_data().map(|part| part.layout.clone())),
            signature: Signature::sequence(with_data().map(|part| part.signature.clone())),
            made_of: first.filter(|_| with_data().all(|part| part.made_of == first)),
            alignment: with_data().map(|part| part.alignment).max().unwrap_or(1),
            is_resized,
        })
    }

    pub fn resized(self, lower: isize, extent: isize) -> Option<Self> {
        Some(Self {
            bounds: Bounds::new(lower, lower.checked_add(extent)?)?,
            is_resized: true,
            ..self
        })
    }

    /// Rounds the extent up, as a C compiler pads the end of a struct.
    pub fn padded(self) -> Option<Self> {
        let padding =
            if self.is_resized { 0 } else { (-self.extent()).rem_euclid(self.alignment as isize) };
        let bounds = Bounds::new(self.bounds.lower, self.bounds.upper.checked_add(padding)?)?;
        Some(Self { bounds, ..self })
    }
}
