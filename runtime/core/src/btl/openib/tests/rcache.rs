//! What the registration cache keeps, and what it does when locked memory runs out.

use super::super::rcache::Rcache;
use super::*;
use crate::btl::{Access, Rdma, Region};

/// Registers and releases `region`, and gives the key that it had.
fn use_once(rcache: &mut Rcache, verbs: &mut dyn Verbs, region: Region) -> Option<u64> {
    // SAFETY: the tests' memory outlives their providers, and no transfer touches it.
    let keys = unsafe { rcache.register(verbs, region, Access::Destination) }.ok()?;
    rcache.release(verbs, keys);
    Some(keys.into())
}

#[test]
fn only_adopted_memory_stays_registered_and_only_until_it_is_disowned() {
    let mut memory = vec![0; 3000];
    let (all, mut verbs) = (Region::of_mut(&mut memory), open_verbs(&jobs(1, &[])[0]));
    let (mut rcache, verbs, block) =
        (Rcache::new(usize::MAX), verbs.as_mut(), all.part(1000, 1000));
    rcache.adopt(block);
    for outside in [all.part(0, 1000), all.part(999, 2), all.part(1999, 2), all.part(2000, 1)] {
        use_once(&mut rcache, verbs, outside).unwrap();
        assert_eq!(rcache.registered_bytes(), 0);
    }
    let key = use_once(&mut rcache, verbs, block.part(0, 10)).unwrap();
    assert_eq!(use_once(&mut rcache, verbs, block.part(500, 500)), Some(key));
    assert_eq!(rcache.registered_bytes(), 1000);

    rcache.disown(verbs, block);
    assert_eq!(rcache.registered_bytes(), 0);
    assert_ne!(use_once(&mut rcache, verbs, block).unwrap(), key);
    assert_eq!(rcache.registered_bytes(), 0);
}

#[test]
fn the_registration_that_has_been_idle_longest_makes_room() {
    let mut memory = vec![0; 9000];
    let (all, mut verbs) = (Region::of_mut(&mut memory), open_verbs(&jobs(1, &[])[0]));
    let (mut rcache, verbs) = (Rcache::new(2000), verbs.as_mut());
    let [a, b, c, huge] =
        [all.part(0, 1000), all.part(1000, 1000), all.part(2000, 1000), all.part(3000, 6000)];
    [a, b, c, huge].into_iter().for_each(|block| rcache.adopt(block));
    let keys = [a, b, a, c, a, b].map(|block| use_once(&mut rcache, verbs, block).unwrap());
    assert!(keys[0] == keys[2] && keys[0] == keys[4] && keys[1] != keys[5], "{keys:?}");

    assert_eq!(use_once(&mut rcache, verbs, huge), None);
    assert_eq!(rcache.registered_bytes(), 2000, "what could never fit evicts nothing");
    assert!(use_once(&mut rcache, verbs, huge.part(0, 1500)).is_some());
}

#[test]
fn without_locked_memory_a_transfer_is_refused_and_a_frame_names_the_limit() {
    let (mut memory, job) = (vec![0; 1 << 20], &jobs(1, &[])[0]);
    let sizes = Sizes::of(job);
    let verbs = soft::Soft::open(0, sizes.needs(1), Some(64 << 10)).unwrap();
    let mut end = End { btl: Openib::new(job, Box::new(verbs), sizes), inbox: Inbox::default() };
    end.meet(&[card_of(&end.btl)]);
    // SAFETY: the memory outlives the BTL.
    assert_eq!(unsafe { end.btl.register(0, Region::of_mut(&mut memory), Access::Source) }, None);

    let frame = Frame { header: b"x", payload: &[], may_wait: false, cause: Cause::NONE };
    let error = end.btl.try_send(0, frame).unwrap_err().to_string();
    assert!(
        error.contains("`ulimit -l` allows 64 KiB of locked memory and up to 1825 KiB"),
        "{error}"
    );
}
