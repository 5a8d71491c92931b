//! An MPI program for the other tests to launch: this test executable, told to run only `main`.

use std::time::Duration;
use std::{env, process, thread};

use rustix::process::{Signal, getpid, kill_process};

use crate::support::{Command, Scratch};

const ONLY_MAIN: [&str; 5] = ["--exact", "launcher::rank::main", "--ignored", "--nocapture", "-q"];

/// More than any eager limit, so that a transfer has several steps.
pub const MESSAGE_BYTES: usize = 1 << 20;

/// `START` and then the program, whose rank 1 does `deed` at `moment`.
pub fn with_fault(scratch: &Scratch, start: &str, deed: &str, moment: &str) -> Command {
    let command = scratch.command(start).arg(env::current_exe().unwrap()).args(ONLY_MAIN);
    command.env("GLASS_TEST_DEED", deed).env("GLASS_TEST_MOMENT", moment)
}

/// `START` and then the program, which passes one message round a ring.
pub fn under(scratch: &Scratch, start: &str) -> Command {
    with_fault(scratch, start, "nothing", "never")
}

pub fn alone(scratch: &Scratch) -> Command {
    under(scratch, "env")
}

#[test]
#[ignore = "the other tests run this under mpirun"]
fn main() {
    let (Ok(deed), Ok(moment)) = (env::var("GLASS_TEST_DEED"), env::var("GLASS_TEST_MOMENT"))
    else {
        return;
    };
    let is_culprit = env::var("PMI_RANK").is_ok_and(|rank| rank == "1");
    let reach = |now: &str, world: Option<&glassmpi::World>| match deed.as_str() {
        _ if now != moment => {}
        "compute" => {
            println!("pid {}", process::id());
            thread::sleep(Duration::from_secs(100));
        }
        _ if !is_culprit => {}
        "kill" => kill_process(getpid(), Signal::KILL).unwrap(),
        "panic" => panic!("on purpose"),
        "abort" => world.unwrap().abort("on purpose", 7),
        "exit" => process::exit(0),
        other => unreachable!("{other}"),
    };

    reach("before-init", None);
    let world = glassmpi::init().unwrap();
    reach("after-init", Some(&world));

    let (rank, size) = (world.rank(), world.size());
    let (left, right) = ((rank + size - 1) % size, (rank + 1) % size);
    let (sent, mut received) = (vec![rank as u8; MESSAGE_BYTES], vec![0u8; MESSAGE_BYTES]);
    if moment == "mid-transfer" {
        // Once everyone is connected, the culprit goes with a transfer under way in each direction.
        world.barrier().unwrap();
        let requests = (
            world.irecv(received.clone(), left, 1).unwrap(),
            world.isend(sent.clone(), right, 1).unwrap(),
        );
        reach("mid-transfer", Some(&world));
        requests.0.wait().unwrap();
        requests.1.wait().unwrap();
    }
    world.sendrecv(&sent, right, 0, &mut received, left, 0).unwrap();
    assert!(received == vec![left as u8; MESSAGE_BYTES]);

    reach("before-finalize", Some(&world));
    world.finalize().unwrap();
    println!("rank {rank} of {size} is done");
}
