//! `lab rank poller`: several threads post large transfers, and one thread polls them all.

use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread;
use std::time::{Duration, Instant};

use glassmpi::mca::parse;
use glassmpi::{Request, Tag, World};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::{Result, harness, rank};

/// A thread posts one send and one receive in each such stretch of time.
pub const PERIOD: Duration = Duration::from_millis(25);

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Milliseconds from one call of test_some to the next
    #[arg(long, value_name = "MS", default_value = "1", value_parser = harness::count)]
    interval: usize,
    #[command(flatten)]
    load: Load,
}

#[derive(clap::Args, Clone, Copy)]
pub struct Load {
    /// How many threads post transfers on each rank
    #[arg(long, value_name = "N", default_value = "4")]
    #[arg(value_parser = |text: &str| parse::number(text, 1..=16))]
    pub threads: usize,
    /// How many messages each thread sends, and receives
    #[arg(long, value_name = "N", default_value = "8")]
    #[arg(value_parser = |text: &str| parse::number(text, 1..=32))]
    pub messages: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Measured {
    /// For each of rank 0's sends and receives, from its posting until test_some reported it.
    pub transfer_ms: Vec<f64>,
    /// The calls of test_some that had a request to look at.
    pub polls: usize,
}

/// One message each way. Both ranks draw the same times and sizes.
struct Planned {
    due: Duration,
    send: Vec<u8>,
    recv: Vec<u8>,
}

type Posted = (Instant, Request<'static, Vec<u8>>);

pub fn run(world: &World, args: &Args) -> Result<()> {
    let partner = rank::partner(world)?;
    let plans: Vec<_> = (0..args.load.threads).map(|tag| plan(tag, args.load.messages)).collect();
    world.sendrecv(&[0_u8], partner, 0, &mut [0_u8], partner, 0)?; // Makes the connection.
    world.barrier()?;

    let (start, (to_poller, posted)) = (Instant::now(), mpsc::channel());
    let measured = thread::scope(|scope| {
        for (tag, plan) in (0..).zip(plans) {
            let to_poller = to_poller.clone();
            scope.spawn(move || {
                let posted = post(world, partner, tag, plan, start, &to_poller);
                posted.unwrap_or_else(|error| world.abort(error.to_string(), 1));
            });
        }
        drop(to_poller);
        // Real ranks do not poll in step, so rank 1 starts half an interval late.
        let interval = Duration::from_millis(args.interval as u64);
        thread::sleep(interval * world.rank() as u32 / 2);
        poll(&posted, interval)
    })?;
    if world.rank() == 0 { rank::report(&measured) } else { Ok(()) }
}

fn plan(thread: usize, messages: usize) -> Vec<Planned> {
    let mut random = SmallRng::seed_from_u64(thread as u64);
    let draw = |number| {
        let due = PERIOD.mul_f64(number as f64 + random.random::<f64>());
        let bytes = random.random_range(400_000..=800_000);
        Planned { due, send: vec![SENT; bytes], recv: vec![!SENT; bytes] }
    };
    (0..messages).map(draw).collect()
}

const SENT: u8 = 0x5A;

// ANCHOR: threads
fn post(
    world: &World,
    partner: usize,
    tag: Tag,
    plan: Vec<Planned>,
    start: Instant,
    to_poller: &Sender<Posted>,
) -> Result<()> {
    for Planned { due, send, recv } in plan {
        thread::sleep(due.saturating_sub(start.elapsed()));
        to_poller.send((Instant::now(), world.irecv(recv, partner, tag)?))?;
        to_poller.send((Instant::now(), world.isend(send, partner, tag)?))?;
    }
    Ok(())
}

fn poll(posted: &Receiver<Posted>, interval: Duration) -> Result<Measured> {
    let (mut since, mut requests, mut buffers) = (Vec::new(), Vec::new(), Vec::new());
    let mut measured = Measured { transfer_ms: Vec::new(), polls: 0 };
    loop {
        match posted.try_recv() {
            Ok((when, request)) => {
                since.push(when);
                requests.push(request);
                continue;
            }
            Err(TryRecvError::Disconnected) if requests.is_empty() => break,
            Err(_) => {}
        }
        measured.polls += usize::from(!requests.is_empty());
        for (index, done) in glassmpi::test_some(&mut requests)?.into_iter().rev() {
            measured.transfer_ms.push(since.remove(index).elapsed().as_secs_f64() * 1e3);
            buffers.push(done.buffer);
        }
        thread::sleep(interval);
    }
    // ANCHOR_END: threads
    let intact = vec![SENT; 800_000];
    match buffers.iter().all(|buffer| intact.starts_with(buffer)) {
        true => Ok(measured),
        false => Err("a message arrived damaged".into()),
    }
}
