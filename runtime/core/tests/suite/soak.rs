//! Random valid programs, on every BTL and wait mode, under the wrapper that delays and refuses sends.
//!
//! A seed gives one list of steps, and each rank does its part of each, in order. The earliest
//! unfinished step always has all its ranks, so the program cannot deadlock. Every message's bytes
//! follow from its step, which is the model that they are checked against.
//!
//! `SOAK_SEEDS=0..1000 cargo test -p glassmpi --test suite soak` runs more seeds, or a single one.

use glassmpi::{
    ANY_SOURCE, ANY_TAG, Comm, Done, Op, Request, Result, World, test_some, wait_all, wait_any,
};
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

use crate::collectives::{compose, moves, reductions, uneven_moves};
use crate::{Setup, pattern};

const STEPS: usize = 60;

/// Tags below this are used again and again, so that only their order tells messages apart.
const FIRST_UNIQUE_TAG: i32 = 3;

const SETUPS: [Setup; 4] =
    [crate::sm::SETUP, crate::sm_copying::SETUP, crate::tcp::SETUP, crate::openib_soft::SETUP];

#[test]
fn random_programs_agree_with_their_model() {
    let seeds = std::env::var("SOAK_SEEDS").unwrap_or("0..32".into());
    let (first, end) = seeds.split_once("..").expect("SOAK_SEEDS is FIRST..END");
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let mut random = SmallRng::seed_from_u64(seed);
        let wait = ["adaptive", "block", "yield", "spin"][seed as usize / 4 % 4];
        // Spinning ranks take turns of a whole time slice, so there are few of them.
        let size = random.random_range(2..=if wait == "spin" { 3 } else { 6 });
        let mut either = |choices: [&'static str; 2]| choices[random.random_range(0..2)];
        let settings = format!(
            "btl_base_chaos_seed={seed} progress_wait={wait} progress_thread={} \
             progress_per_call={} pml_eager_credit={} mpi_preconnect_all={}",
            either(["on", "off"]),
            either(["drain", "one"]),
            either(["64m", "40k"]),
            either(["on", "off"]),
        );
        let outcome =
            SETUPS[seed as usize % 4].try_run(&settings, size, move |world| run(world, seed));
        assert_eq!(outcome, Ok(()), "seed {seed}: {size} ranks, {settings}");
    }
}

/// One rank's state. All ranks draw the same numbers, whether a step concerns them or not.
struct Program {
    random: SmallRng,
    /// This rank's unfinished requests, and the bytes that each must give back.
    requests: Vec<Request<'static, Vec<u8>>>,
    expected: Vec<Vec<u8>>,
}

fn run(world: &World, seed: u64) -> Result<()> {
    let half = world.split(world.rank() as u32 % 2, -(world.rank() as i64))?.unwrap();
    let (twin, mut steps) = (world.dup()?, SmallRng::seed_from_u64(!seed));
    let mut program = Program { random: steps.clone(), requests: Vec::new(), expected: Vec::new() };
    for step in 0..STEPS {
        // The halves may differ in size and so draw differently, which must not affect later steps.
        program.random = SmallRng::seed_from_u64(steps.random());
        let comm = [&**world, &**world, &twin, &half][steps.random_range(0..4)];
        match steps.random_range(0..20) {
            0..11 => program.message(comm, step)?,
            11..13 => program.burst(comm, step)?,
            13..15 => program.funnel(comm, step)?,
            15..17 => program.finish_requests()?,
            _ => program.collective(comm)?,
        }
    }
    program.finish_requests()
}

impl Program {
    fn length(&mut self) -> usize {
        let longest =
            *[0, 40, 40, 2000, 2000, 20_000, 80_000, 600_000].choose(&mut self.random).unwrap();
        self.random.random_range(longest / 2..=longest)
    }

    fn keep(&mut self, request: Request<'static, Vec<u8>>, expected: &[u8]) {
        self.requests.push(request);
        self.expected.push(expected.to_vec());
    }

    /// One message, by any kind of send and any kind of receive.
    fn message(&mut self, comm: &Comm, step: usize) -> Result<()> {
        let [from, to] = [(); 2].map(|()| self.random.random_range(0..comm.size()));
        let [send, receive] = [(); 2].map(|()| self.random.random_range(0..4));
        let (data, tag) =
            (pattern(step, self.length()), self.random.random_range(0..FIRST_UNIQUE_TAG));
        let wanted = if self.random.random() { Some(tag) } else { ANY_TAG };
        if comm.rank() == from {
            match send {
                0 if from != to => comm.send(&data, to, tag)?,
                1 if from != to => comm.ssend(&data, to, tag)?,
                2 => self.keep(comm.issend(data.clone(), to, tag)?, &data),
                _ => self.keep(comm.isend(data.clone(), to, tag)?, &data),
            }
        }
        if comm.rank() == to {
            let mut buffer = vec![0u8; data.len()];
            let status = match receive {
                0 => comm.recv(&mut buffer, from, wanted)?,
                1 => comm.recv(&mut buffer, from, comm.probe(from, wanted)?.tag)?,
                _ => return comm.irecv(buffer, from, wanted).map(|it| self.keep(it, &data)),
            };
            assert!(
                (status.tag, status.bytes) == (tag, data.len()) && buffer == data,
                "step {step}"
            );
        }
        Ok(())
    }

    /// Many messages, received in another order than they were sent in.
    fn burst(&mut self, comm: &Comm, step: usize) -> Result<()> {
        let [from, to] = [(); 2].map(|()| self.random.random_range(0..comm.size()));
        let mut messages: Vec<_> =
            (100..120).map(|tag| (tag, pattern(step + tag as usize, self.length()))).collect();
        for (tag, data) in messages.iter().filter(|_| comm.rank() == from) {
            self.keep(comm.isend(data.clone(), to, *tag)?, data);
        }
        messages.shuffle(&mut self.random);
        for (tag, data) in messages.iter().filter(|_| comm.rank() == to) {
            assert!(comm.recv_vec::<u8>(from, *tag)?.0 == *data, "step {step}");
        }
        Ok(())
    }

    /// A message from everyone to one rank, which takes them as they come.
    fn funnel(&mut self, comm: &Comm, step: usize) -> Result<()> {
        let (to, len, tag) =
            (self.random.random_range(0..comm.size()), self.length(), 1000 + step as i32);
        let own = pattern(step + comm.rank(), len);
        self.keep(comm.isend(own.clone(), to, tag)?, &own);
        let mut missing = Vec::from_iter((0..comm.size()).filter(|_| comm.rank() == to));
        for _ in 0..missing.len() {
            let (data, status) = comm.recv_vec::<u8>(ANY_SOURCE, tag)?;
            assert!(data == pattern(step + status.source, len), "step {step}");
            missing.retain(|&rank| rank != status.source);
        }
        assert!(missing.is_empty(), "{missing:?}");
        Ok(())
    }

    fn collective(&mut self, comm: &Comm) -> Result<()> {
        let (root, len) = (self.random.random_range(0..comm.size()), self.length() / 100);
        match self.random.random_range(0..4) {
            0 => moves(comm, len, root),
            1 => uneven_moves(comm, len, root),
            2 => reductions(comm, len, root, &Op::ordered(compose), compose),
            _ => {
                let (mut copy, mut ranks) = (pattern(comm.rank(), len * 50), [0]);
                comm.scope(|scope| {
                    let started = [
                        scope.ibcast(&mut copy, root)?,
                        scope.iallreduce(&[1], &mut ranks, &Op::sum())?,
                    ];
                    comm.barrier().and(wait_all(started))
                })?;
                assert!(copy == pattern(root, len * 50) && ranks == [comm.size()]);
                Ok(())
            }
        }
    }

    fn finish_requests(&mut self) -> Result<()> {
        let by_testing = self.random.random();
        while !self.requests.is_empty() {
            let done = if by_testing {
                test_some(&mut self.requests)?
            } else {
                Vec::from_iter(wait_any(&mut self.requests)?)
            };
            for (index, Done { buffer, .. }) in done.into_iter().rev() {
                assert!(buffer == self.expected.remove(index));
            }
            std::thread::yield_now();
        }
        Ok(())
    }
}
