//! Ranks that must not be accused, and what `--timeout` and Ctrl-C say of them.

use rustix::process::Signal;

use super::{Program, is_clean};

#[test]
fn a_job_that_is_only_slow_is_left_alone() {
    let program = Program::new("innocent");
    let cases: &[(_, _, &[_])] = &[
        ("-np 3", "computing", &[]),
        ("-np 3", "sleeping", &[]),
        ("-np 2 --virtual-nodes 2 --link tcp=1s:1Gbit", "token", &[]),
        ("-np 2", "multiple", &[]),
        ("-np 3", "wildcard", &[]),
        ("-np 3", "waitany", &[]),
        ("-np 3 --mca coll_tuned_bcast_algorithm pipeline", "background", &[]),
        ("-np 3", "window", &[]),
    ];
    std::thread::scope(|scope| {
        let typist = "(sleep 2; echo) | mpirun --oversubscribe -np 2 ./innocent reading";
        scope.spawn(|| is_clean(&program.scratch.shell(typist).run()));
        program.run(cases, is_clean);
    });
}

#[test]
fn what_cannot_be_proved_runs_to_the_time_limit_and_is_then_described() {
    let cases: &[(_, _, &[_])] = &[
        ("-np 2 --timeout 3 --mca mpi_check off", "polling", &["time limit of 3 s\n"]),
        ("-np 2 --timeout 3", "serialized", &["is in MPI_Recv", "1 other thread that could still"]),
        (
            "-np 2 --timeout 3",
            "polling",
            &["not blocked", "unfinished: a receive of up to 4 bytes from rank 1 with tag 6"],
        ),
        ("-np 2 --timeout 3", "stopped", &["is in MPI_Recv at @stopped", "rank 1: no answer"]),
    ];
    Program::new("innocent").run(cases, |ran| {
        assert!(ran.status == 110 && !ran.stderr.contains("deadlock"), "{ran}");
    });
}

#[test]
fn ctrl_c_says_what_each_rank_was_waiting_for() {
    let program = Program::new("innocent");
    let mut running = program.job("-np 3", "reading").spawn();
    assert_eq!(running.read_line(), "reading");
    running.signal(Signal::INT);
    let _stays_open = running.stdin.take();
    let ran = running.wait();
    assert_eq!(ran.status, 130, "{ran}");
    for phrase in
        ["SIGINT", "rank 0: running", "is in MPI_Ssend at @reading", "to rank 0 with tag 3"]
    {
        program.assert_says(&ran, phrase);
    }
}

#[test]
fn what_the_standard_allows_passes_the_strict_check() {
    Program::new("innocent")
        .run(&[("--check -np 1", "unusual", &[]), ("--check -np 3", "unusual", &[])], is_clean);
}
