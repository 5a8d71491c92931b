//! Jobs on machines that are short of something, or that forbid something. `bucket_sort` checks its
//! own result, so a status of 0 means that the data was right.

use std::time::Duration;

use crate::support::{Scratch, repository};

#[test]
fn a_flooded_receiver_stays_small_and_loses_nothing() {
    let scratch = Scratch::new();
    scratch.compile_c(repository("tests/c/faults/flood.c"));
    // A million small messages, with and without waiting, and then 10 GB of eager-sized ones.
    for (btl, flood) in [
        ("sm", "1000000 8"),
        ("sm", "1000000 8 isend"),
        ("sm", "625000 16000"),
        ("tcp", "10000 60000"),
    ] {
        let job = scratch.command(&format!("mpirun -np 2 --mca btl self,{btl} ./flood {flood}"));
        let ran = job.timeout(Duration::from_secs(300)).succeeds();
        assert!(ran.stdout.trim().parse::<u32>().unwrap() < 256, "{ran}");
    }
}

#[test]
fn a_forbidden_system_call_costs_only_speed() {
    let scratch = Scratch::new();
    scratch.compile_c(repository("tests/c/faults/deny.c"));
    for (call, notice) in [
        ("process_vm_readv", "copies large messages twice"),
        ("process_vm_writev", "copies large messages without the sender's help"),
        ("memfd_create", "BTL sm is unavailable"),
    ] {
        let ran =
            scratch.command(&format!("./deny {call} mpirun -np 3 bucket_sort 200000")).succeeds();
        assert_eq!(ran.stderr.matches(notice).count(), 1, "{ran}");
    }
    // Only one end of each pair is restricted here.
    scratch.script("one", "[ $PMI_RANK = 1 ] && exec ./deny process_vm_readv \"$@\"; exec \"$@\"");
    scratch.command("mpirun -np 3 ./one bucket_sort 200000").succeeds();
}

/// The limit on file size applies to shared memory, so it can stand for a machine that has little.
#[test]
fn with_little_memory_a_job_runs_or_says_what_it_needs() {
    let scratch = Scratch::new();
    let limits = ["-f 1", "-f 100", "-f 600", "-f 1100", "-v 60000", "-v 200000"];
    for (limit, btl) in
        limits.into_iter().flat_map(|limit| [(limit, "^openib"), (limit, "self,sm")])
    {
        scratch.script("limited", &format!("ulimit {limit}; exec bucket_sort 100000"));
        let ran = scratch.command(&format!("mpirun -np 4 --mca btl {btl} ./limited")).run();
        let explained = ran.status == 1 && ran.stderr.contains("ulimit");
        assert!(ran.status == 0 || explained, "ulimit {limit}: {ran}");
    }
}
