//! Ranks that never spin, and whose sleep has no timeout. One lost wake-up is a hang.

use glassmpi::{Op, wait_all};

use crate::{Setup, pattern};

pub fn no_wake_up_is_lost(setup: Setup) {
    setup.run_with("progress_wait=block progress_thread=off", 3, |world| {
        let (rank, size) = (world.rank(), world.size());
        let (right, left) = ((rank + 1) % size, (rank + size - 1) % size);
        for round in 0..1500 {
            let mut token = [0];
            world.sendrecv(&[round], right, 0, &mut token, left, 0)?;
            assert_eq!(token, [round]);
            if round % 5 == 0 {
                world.allreduce(&[round], &mut token, &Op::sum())?;
                world.bcast(&mut token, round % size)?;
                assert_eq!(token, [round * size]);
            }
            // A burst that fills the transport, so that senders sleep for want of room too.
            if round % 100 == 0 {
                let lengths = [9000; 80].into_iter().chain([400_000]);
                let send = |len| world.isend(pattern(round, len), right, 1).unwrap();
                let sends: Vec<_> = lengths.clone().map(send).collect();
                for len in lengths {
                    assert!(world.recv_vec::<u8>(left, 1)?.0 == pattern(round, len));
                }
                wait_all(sends)?;
            }
        }
        Ok(())
    });
}

/// Tasks run without the engine's lock, while other threads come and go as its poller.
pub fn threads_and_tasks_share_the_engine(setup: Setup) {
    setup.run_with("progress_wait=block", 2, |world| {
        let comms = [world.dup()?, world.dup()?, world.dup()?];
        let reduce_often = |comm: &glassmpi::Comm| {
            let op = Op::commutative(|left: usize, right| {
                std::thread::yield_now();
                left + right
            });
            for round in 0..100 {
                let (own, mut sum) = ([round], [0]);
                comm.scope(|scope| scope.iallreduce(&own, &mut sum, &op).map(drop)).unwrap();
                assert_eq!(sum, [2 * round]);
                comm.barrier().unwrap();
            }
        };
        std::thread::scope(|threads| {
            for comm in &comms {
                threads.spawn(|| reduce_often(comm));
            }
        });
        Ok(())
    });
}
