//! The check that follows every sort: are the keys in order, and are they the same keys?

use glassmpi::{Comm, Op};

use super::Result;
use super::keys::scramble;

/// The number of some keys and the sum of their hashes, neither of which depends on their order.
#[derive(Clone, Copy)]
pub struct Fingerprint([u64; 2]);

impl Fingerprint {
    pub fn of(keys: &[i64]) -> Self {
        let hashes = keys.iter().map(|&key| scramble(key as u64));
        Self([keys.len() as u64, hashes.fold(0, u64::wrapping_add)])
    }

    fn of_all_ranks(self, comm: &Comm) -> Result<[u64; 2]> {
        let mut sum = [0; 2];
        comm.allreduce(&self.0, &mut sum, &Op::sum())?;
        Ok(sum)
    }
}

// ANCHOR: check
pub fn order_and_content(comm: &Comm, keys: &[i64], before: Fingerprint) -> Result<()> {
    // The greatest key on any earlier rank. Asking the neighbour would not do: it may have none.
    let mut earlier = [i64::MIN];
    comm.exscan(&[keys.last().copied().unwrap_or(i64::MIN)], &mut earlier, &Op::max())?;
    let same_keys = before.of_all_ranks(comm)? == Fingerprint::of(keys).of_all_ranks(comm)?;
    if !earlier.iter().chain(keys).is_sorted() {
        return Err("wrong result: the keys are out of order".into());
    }
    if !same_keys {
        return Err("wrong result: keys were lost, repeated or changed".into());
    }
    Ok(())
}
// ANCHOR_END: check

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use glassmpi::World;
    use glassmpi::rte::run_as_threads;

    use super::*;

    /// What three ranks say, if they started with 2, 4 and 6 and now have these keys.
    fn complaints(now: [&'static [i64]; 3]) -> String {
        let rank = move |job| {
            let world = World::of(job);
            let before = Fingerprint::of(&[2 + 2 * world.rank() as i64]);
            let verdict = order_and_content(&world, now[world.rank()], before);
            world.finalize().unwrap();
            verdict.err().map_or(String::new(), |error| error.to_string())
        };
        run_as_threads(3, &Default::default(), Duration::from_secs(60), rank).unwrap().concat()
    }

    #[test]
    fn the_check_catches_each_kind_of_wrong_result() {
        assert_eq!(complaints([&[], &[2, 4], &[6]]), "");
        assert!(complaints([&[4, 2], &[6], &[]]).contains("out of order"));
        assert!(complaints([&[2, 6], &[], &[4]]).contains("out of order"));
        assert!(complaints([&[2], &[], &[6]]).contains("lost"));
        assert!(complaints([&[3], &[3], &[6]]).contains("changed"));
    }
}
