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
    for (index, &key) in keys.iter().enumerate() {
        counts[bucket_of(index, key)] += 1;
    }
    let mut next_free = starts(&counts);
    for (index, &key) in keys.iter().enumerate() {
        let place = &mut next_free[bucket_of(index, key)];
        dealt[*place] = key;
        *place += 1;
    }
    counts
}
// ANCHOR_END: deal

/// Where each bucket starts, if they lie end to end.
fn starts(counts: &[usize]) -> Vec<usize> {
    let mut end = 0;
    let start = |count| {
        end += count;
        end - count
    };
    counts.iter().map(start).collect()
}

/// A bucket of up to this many keys is not worth dealing again.
const FEW: usize = 32;

/// The ends of more buckets than this would push one another out of the cache.
const MAX_BUCKETS: usize = 4096;

/// Sorts `keys`, with `scratch` to work in, which must be as long.
pub fn sort(keys: &mut [i64], scratch: &mut [i64]) {
    let widen = |(least, most): (i64, i64), &key: &i64| (least.min(key), most.max(key));
    let (least, most) = keys.iter().fold((i64::MAX, i64::MIN), widen);
    if least >= most {
        return;
    }
    // Each bucket covers 2^shift values, so that finding a key's bucket needs no division.
    let buckets = keys.len().next_power_of_two().min(MAX_BUCKETS);
    let shift = (most.abs_diff(least).ilog2() + 1).saturating_sub(buckets.ilog2());
    let bucket_of = |_, key: i64| (key.wrapping_sub(least) as u64 >> shift) as usize;
    let mut start = 0;
    for count in deal(keys, scratch, buckets, bucket_of) {
        if count > FEW {
            sort(&mut scratch[start..][..count], &mut keys[start..][..count]);
        }
        start += count;
    }
    insertion_sort(scratch, keys);
}

/// Quick here, because every key is already within [`FEW`] places of its own.
fn insertion_sort(nearly_sorted: &[i64], sorted: &mut [i64]) {
    for (mut place, &key) in nearly_sorted.iter().enumerate() {
        while place > 0 && sorted[place - 1] > key {
            sorted[place] = sorted[place - 1];
            place -= 1;
        }
        sorted[place] = key;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bucket_sort::keys::Distribution;

    #[test]
    fn it_agrees_with_the_standard_sort() {
        for distribution in [Distribution::Uniform, Distribution::Skewed, Distribution::Equal] {
            for (count, extremes) in [0, 1, 2, 33, 5000, 200_000].into_iter().zip([0, 2].repeat(3))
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
