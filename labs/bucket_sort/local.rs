//! What a rank does alone: deal keys into buckets, and sort by doing that again and again.

// ANCHOR: deal
/// Copies `keys` to `dealt`, bucket after bucket, and returns how many each bucket has.
/// `bucket_of` is given a key's index and the key.
pub fn deal(
    keys: &[i64],
    dealt: &mut [i64],
    buckets: usize,
    bucket_of: impl Fn(usize, i64) -> usize,
) -> Vec<usize> {
    let mut counts = vec![0; buckets];
    for_each_key(keys, &bucket_of, |bucket, _| counts[bucket] += 1);
    let mut next_free = starts(&counts);
    for_each_key(keys, &bucket_of, |bucket, key| {
        let place = &mut next_free[bucket];
        dealt[*place] = key;
        *place += 1;
    });
    counts
}
// ANCHOR_END: deal

/// Finding four keys' buckets before acting on any lets the CPU work on all four at once.
fn for_each_key(
    keys: &[i64],
    bucket_of: impl Fn(usize, i64) -> usize,
    mut action: impl FnMut(usize, i64),
) {
    let (fours, rest) = keys.as_chunks::<4>();
    for (number, &four) in fours.iter().enumerate() {
        let buckets: [usize; 4] = std::array::from_fn(|at| bucket_of(4 * number + at, four[at]));
        (0..4).for_each(|at| action(buckets[at], four[at]));
    }
    (4 * fours.len()..).zip(rest).for_each(|(index, &key)| action(bucket_of(index, key), key));
}

/// Where each bucket starts, if they lie end to end.
fn starts(counts: &[usize]) -> Vec<usize> {
    let mut end = 0;
    let start = |count| {
        end += count;
        end - count
    };
    counts.iter().map(start).collect()
}

/// So few keys are not worth dealing.
const FEW: usize = 100;

/// So many keys fit in a core's cache, where dealing is quick.
const CACHED: usize = 1 << 17;

/// Sorts `keys`, with `scratch` to work in, which must be as long.
pub fn sort(keys: &mut [i64], scratch: &mut [i64]) {
    if keys.len() <= FEW {
        return keys.sort_unstable();
    }
    let widen = |(least, most): (i64, i64), &key: &i64| (least.min(key), most.max(key));
    let (least, most) = keys.iter().fold((i64::MAX, i64::MIN), widen);
    if least == most {
        return;
    }
    // Which of 2^bits equal ranges a key is in. They run from the least key to beyond the greatest.
    let unused_bits = most.abs_diff(least).leading_zeros();
    let range = |key: i64, bits: u32| {
        ((key.wrapping_sub(least) as u64) << unused_bits >> (64 - bits)) as usize
    };
    if keys.len() > CACHED {
        let mut start = 0;
        for count in deal(keys, scratch, 1 << 10, |_, key| range(key, 10)) {
            let (bucket, home) = (&mut scratch[start..][..count], &mut keys[start..][..count]);
            sort(bucket, home);
            home.copy_from_slice(bucket);
            start += count;
        }
    } else {
        // Many more ranges than keys, numbered with two digits. Dealing keeps the order within a
        // bucket, so dealing by the last digit and then by the first puts the ranges in order.
        let digit = (keys.len().ilog2() + 5) / 2;
        deal(keys, scratch, 1 << digit, |_, key| range(key, 2 * digit) % (1 << digit));
        deal(scratch, keys, 1 << digit, |_, key| range(key, digit));
        let ranges = keys.chunk_by_mut(|&a, &b| range(a, 2 * digit) == range(b, 2 * digit));
        ranges.for_each(|few| few.sort_unstable());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bucket_sort::keys::Distribution;

    #[test]
    fn it_agrees_with_the_standard_sort() {
        for distribution in [Distribution::Uniform, Distribution::Skewed, Distribution::Equal] {
            for (count, extremes) in
                [0, 1, 101, 102, 5003, 200_001].into_iter().zip([0, 2].repeat(3))
            {
                let mut keys: Vec<i64> = (0..count).map(|index| distribution.key(index)).collect();
                keys.extend(&[i64::MAX, i64::MIN][..extremes]);
                let mut expected = keys.clone();
                sort(&mut keys, &mut expected.clone());
                expected.sort_unstable();
                assert!(keys == expected, "{count} {distribution:?} keys");
            }
        }
    }
}
