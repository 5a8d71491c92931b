//! Random nests of constructors, against the standard's own definition: a flat list of elements.

use proptest::prelude::*;

use super::*;

/// Each basic element's displacement and size, and the bounds that resizing has set.
#[derive(Clone, Debug, Default)]
struct Model {
    elements: Vec<(isize, usize)>,
    markers: Vec<(isize, isize)>,
}

impl Model {
    fn add(&mut self, other: &Self, by: isize) {
        self.elements.extend(other.elements.iter().map(|&(at, size)| (at + by, size)));
        self.markers.extend(other.markers.iter().map(|&(lower, upper)| (lower + by, upper + by)));
    }

    fn offsets(&self) -> Vec<isize> {
        self.elements.iter().flat_map(|&(at, size)| at..at + size as isize).collect()
    }

    fn bounds(&self) -> (isize, isize) {
        let data = self.elements.iter().map(|&(at, size)| (at, at + size as isize));
        let all: Vec<_> =
            if self.markers.is_empty() { data.collect() } else { self.markers.clone() };
        all.into_iter().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
    }
}

fn named(name: &str) -> TypeMap {
    TypeMap::of(predefined::ALL.iter().find(|predefined| predefined.name == name).unwrap())
}

fn any_type() -> impl Strategy<Value = (TypeMap, Model)> {
    let basic = prop::sample::select(&["MPI_CHAR", "MPI_INT", "MPI_DOUBLE"][..]).prop_map(|name| {
        (named(name), Model { elements: vec![(0, named(name).size)], markers: Vec::new() })
    });
    // Strides and shifts that are the sizes of the basic types make runs that must be merged.
    let distance = || prop_oneof![Just(1), Just(4), Just(8), -40..40isize];
    basic.prop_recursive(4, 16, 3, move |inner| {
        let repeated =
            (inner.clone(), 0..4usize, distance()).prop_map(|((map, each), count, stride)| {
                let mut model = Model::default();
                (0..count as isize).for_each(|index| model.add(&each, index * stride));
                (map.repeated(count, stride).unwrap(), model)
            });
        let resized =
            (inner.clone(), distance(), 0..40isize).prop_map(|((map, model), lower, extent)| {
                (
                    map.resized(lower, extent).unwrap(),
                    Model { markers: vec![(lower, lower + extent)], ..model },
                )
            });
        let joined = prop::collection::vec((inner, distance()), 0..4).prop_map(|parts| {
            let mut model = Model::default();
            parts.iter().for_each(|((_, part), by)| model.add(part, *by));
            let maps: Vec<_> =
                parts.into_iter().map(|((map, _), by)| map.shifted(by).unwrap()).collect();
            (TypeMap::joined(&maps).unwrap(), model)
        });
        prop_oneof![repeated, resized, joined]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_type_map_agrees_with_its_list_of_elements((map, model) in any_type(), cut in 0..64usize) {
        const MIDDLE: isize = 1024;
        let offsets = model.offsets();
        prop_assert_eq!(map.size, offsets.len());
        prop_assert_eq!((map.bounds.lower, map.bounds.upper), model.bounds());

        let mut memory: Vec<u8> = (0..2 * MIDDLE).map(|at| (at % 251) as u8).collect();
        let expected: Vec<u8> = offsets.iter().map(|at| memory[(MIDDLE + at) as usize]).collect();
        let mut after = memory.clone();
        offsets.iter().take(cut).for_each(|at| after[(MIDDLE + at) as usize] = 255);
        // SAFETY: no generated type reaches `MIDDLE` bytes from its origin.
        let origin = unsafe { Address::new(memory.as_mut_ptr()) }.offset(MIDDLE);
        let (buffer, mut packed) = (Buffer::laid_out(origin, map.size, map.layout), vec![0; map.size]);
        buffer.pack(&mut packed);
        prop_assert_eq!(packed, expected);
        buffer.unpack(&vec![255; cut]);
        prop_assert_eq!(memory, after);

        let sizes = model.elements.iter().cycle().take(64).map(|&(_, size)| size);
        let ends = sizes.scan(0, |end, size| { *end += size; Some(*end) });
        let whole = std::iter::once(0).chain(ends).position(|end| end == cut);
        prop_assert_eq!(map.signature.elements_in(cut), whole);
    }
}

#[test]
fn pairs_are_laid_out_as_c_lays_them_out() {
    let shape = |name| (named(name).size, named(name).extent());
    assert_eq!(shape("MPI_2INT"), (8, 8));
    assert_eq!(shape("MPI_SHORT_INT"), (6, 8));
    assert_eq!(shape("MPI_DOUBLE_INT"), (12, 16));
    assert_eq!(shape("MPI_LONG_DOUBLE_INT"), (20, 32));
}

#[test]
fn a_type_without_gaps_needs_no_copy_however_it_was_made() {
    let int = named("MPI_INT");
    let halves = [int.contiguous(3).unwrap(), int.contiguous(2).unwrap().shifted(12).unwrap()];
    assert!(
        Datatype::new(TypeMap::joined(&halves).unwrap().repeated(7, 20).unwrap(), None).is_dense()
    );
    assert!(!Datatype::new(int.repeated(2, 8).unwrap(), None).is_dense());
}

#[test]
fn a_type_too_large_for_64_bits_is_refused() {
    let huge = named("MPI_DOUBLE").contiguous(1 << 31).unwrap();
    assert_eq!(huge.size, 1 << 34);
    assert!(huge.contiguous(1 << 30).is_none());
    assert!(huge.repeated(3, isize::MIN / 2).is_none());
}
