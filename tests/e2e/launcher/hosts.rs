//! Hostfiles, allocations and maps. No host is contacted.

use crate::support::{Command, Scratch};

fn plan(scratch: &Scratch, options: &str) -> Command {
    scratch.command(&format!("mpirun --do-not-launch --format json {options}"))
}

/// Such as `a:0-1 b:2`.
#[track_caller]
fn map(command: Command) -> String {
    let rows: Vec<serde_json::Value> = serde_json::from_str(&command.succeeds().stdout).unwrap();
    let show = |row: &serde_json::Value| format!("{}:{}", row["node"], row["ranks"]);
    rows.iter().map(show).collect::<Vec<_>>().join(" ").replace('"', "")
}

#[test]
fn every_way_to_name_the_hosts_gives_the_same_map() {
    let scratch = Scratch::new();
    for (flag, text) in [
        ("-hostfile", "a slots=2 max_slots=4\nb slots=3\n"),
        ("--hostfile", "\u{feff}# ours\r\n\r\n\ta\tslots = 2 # small\r\nme@b:3"),
        ("-machinefile", "a\na\nb\nb\nb\n"),
        ("--machinefile", "a\nb:2\na\nb"),
        ("-f", "a:2\nb:3\n"),
    ] {
        scratch.write("hosts", text);
        assert_eq!(map(plan(&scratch, &format!("{flag} hosts"))), "a:0-1 b:2-4", "{text:?}");
    }
    for options in ["-host a,a,b:3", "-H a:2 -H b:3"] {
        assert_eq!(map(plan(&scratch, options)), "a:0-1 b:2-4");
    }
}

#[test]
fn ranks_are_dealt_out_as_asked() {
    let scratch = Scratch::new();
    for (options, expected) in [
        ("-np 3", "a:0-1 b:2"),
        ("--map-by slot -np 6", "a:0-2 b:3-5"),
        ("--map-by node", "a:0,2 b:1,3"),
        ("-bynode -np 3", "a:0,2 b:1"),
        ("-npernode 3", "a:0-2 b:3-5"),
        ("-pernode", "a:0 b:1"),
    ] {
        assert_eq!(map(plan(&scratch, &format!("-host a:2,b:2 {options}"))), expected, "{options}");
    }
}

#[test]
fn the_map_can_be_shown_before_a_launch() {
    let ran = Scratch::new().command("mpirun --display-map -host localhost:2 echo ran").succeeds();
    assert!(ran.stdout.contains("localhost") && ran.stdout.ends_with("ran\nran\n"), "{ran}");
}

#[test]
fn a_wrong_hostfile_is_named_with_its_line() {
    let scratch = Scratch::new();
    scratch.write("hosts", "a\n\nb slot=2\n");
    plan(&scratch, "-hostfile hosts").fails_saying(&["hosts:3", "b slot=2", "\"slots\""]);
    plan(&scratch, "-hostfile absent").fails_saying(&["cannot read absent"]);
    for name in ["-oProxyCommand=x", "a;b", "$(x)", "-l@a"] {
        plan(&scratch, "").arg(format!("--host={name}")).fails_saying(&["is not a"]);
    }
}

#[test]
fn an_allocation_gives_the_hosts_and_may_be_overfilled_only_on_request() {
    let scratch = Scratch::new();
    let nodefile = scratch.write("nodes", "a\na\nb\n");
    let pbs = |options: &str| plan(&scratch, options).env("PBS_NODEFILE", &nodefile);
    let slurm = |options: &str| {
        plan(&scratch, options).env("SLURM_JOB_NODELIST", "a,b").env("SLURM_TASKS_PER_NODE", "2,1")
    };
    for (inside, name) in [(&pbs as &dyn Fn(&str) -> Command, "PBS"), (&slurm, "Slurm")] {
        assert_eq!(map(inside("")), "a:0-1 b:2");
        assert_eq!(map(inside("-hostfile nodes -np 2")), "a:0-1");
        assert_eq!(map(inside("-host b")), "b:0");
        inside("-np 4").fails_saying(&[name, "only 3", "--oversubscribe"]);
        assert_eq!(map(inside("-np 5 --oversubscribe")), "a:0-2 b:3-4");
        inside("-host c").fails_saying(&["c is not among", "a, b"]);
    }
}

#[test]
fn absurd_counts_are_refused_with_the_limit() {
    let scratch = Scratch::new();
    for count in ["0", "-1", "many", "16385", "99999999999999999999999"] {
        scratch.command(&format!("mpirun -np {count} true")).fails_saying(&["limit of 16384"]);
    }
    scratch.command("mpirun -np 10000 true").fails_saying(&["limit of 2048"]);
    scratch.command("mpirun --virtual-nodes 10000 true").fails_saying(&["limit of 2048"]);
    scratch.write("hosts", "a slots=4000000000\n");
    plan(&scratch, "-hostfile hosts").fails_saying(&["hosts:1", "limit of 16384"]);
    plan(&scratch, "-host a:16000,b:16000").fails_saying(&["limit of 16384"]);
    plan(&scratch, "-hostfile /dev/zero").fails_saying(&["limit of 16 MiB"]);
}

#[test]
fn virtual_nodes_share_the_ranks_evenly_and_say_that_they_are_emulated() {
    let scratch = Scratch::new();
    let expected = "vnode0 (emulated):0-2 vnode1 (emulated):3-4";
    assert_eq!(map(plan(&scratch, "--virtual-nodes 2 -np 5")), expected);
    plan(&scratch, "--link tcp=gige").fails_saying(&["--virtual-nodes"]);
    plan(&scratch, "--virtual-nodes 2 --link tcp=gigee").fails_saying(&["gige"]);
}
