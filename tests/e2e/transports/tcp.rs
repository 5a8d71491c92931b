//! `tcp` on one host. `tests/rigs/check-tcp` has what needs two.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

use super::sorts;
use crate::support::Scratch;

/// The addresses on which process `pid` listens.
fn listeners_of(pid: &str) -> Vec<(Ipv4Addr, u16)> {
    let descriptors = std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
    let targets: Vec<_> = descriptors.filter_map(|entry| entry.path().read_link().ok()).collect();
    let listener = |line: &str| {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let (ip, port) = fields[1].split_once(':')?;
        let is_listening = fields[3] == "0A";
        (is_listening && targets.contains(&format!("socket:[{}]", fields[9]).into())).then(|| {
            let ip = u32::from_str_radix(ip, 16).unwrap().to_ne_bytes();
            (ip.into(), u16::from_str_radix(port, 16).unwrap())
        })
    };
    std::fs::read_to_string("/proc/net/tcp").unwrap().lines().filter_map(listener).collect()
}

#[test]
fn a_job_on_one_host_listens_only_on_loopback_and_a_stranger_changes_nothing() {
    let scratch = Scratch::new();
    scratch.command("mkfifo keys").succeeds();
    scratch.script("bin/rank", "echo $$; exec bucket_sort --input keys --output sorted");
    let mut job = scratch.command("mpirun -np 2 -mca btl self,tcp rank").spawn();
    let pids = [job.read_line(), job.read_line()];
    // This returns when rank 0 has opened the other end, so every rank listens by then.
    let mut keys = std::fs::File::options().write(true).open(scratch.path("keys")).unwrap();

    let strangers = pids.map(|pid| {
        let [(ip, port)] = listeners_of(&pid)[..] else { panic!("expected one listener") };
        assert_eq!(ip, Ipv4Addr::LOCALHOST);
        let mut stranger = TcpStream::connect((ip, port)).unwrap();
        stranger.write_all(&b"GET / HTTP/1.0\r\n".repeat(8)).unwrap();
        stranger
    });
    keys.write_all(b"3\n1\n2\n").unwrap();
    drop(keys);
    let ran = job.wait();
    assert!(ran.status == 0 && ran.stderr.is_empty(), "{ran}");
    assert_eq!(scratch.read("sorted"), "1\n2\n3\n");
    for mut stranger in strangers {
        stranger.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        assert_eq!(stranger.read(&mut [0]).unwrap_or(0), 0, "a stranger gets no byte");
    }
}

#[test]
fn a_rank_that_is_short_of_descriptors_takes_more_or_says_how_many_it_needs() {
    let job = |limit: &str| {
        let rank = format!("bash -c 'ulimit {limit}; exec bucket_sort \"$@\"' bucket_sort");
        format!("mpirun -np 10 -mca btl self,tcp {rank}")
    };
    sorts(&job("-Sn 14"));
    let ran = Scratch::new().shell(&(job("-n 14") + " 100")).fails_saying(&["try: ulimit -n "]);
    let advised = ran.stderr.split("try: ulimit ").nth(1).unwrap().lines().next().unwrap();
    sorts(&job(advised));
}

#[test]
fn a_mistake_in_the_choice_of_interfaces_is_named() {
    for (settings, phrase) in [
        ("include lo0", "did you mean \"lo\""),
        ("include 10.0.0.0/33", "neither a name"),
        ("include lo -mca btl_tcp_if_exclude eth", "keep only one"),
    ] {
        let line = format!("mpirun -np 2 -mca btl_tcp_if_{settings} bucket_sort 100");
        Scratch::new().command(&line).fails_saying(&["btl_tcp_if_include=", phrase]);
    }
}
