//! The `tcp` and `openib` BTLs and the emulated links, under real programs.

mod openib;
#[cfg(feature = "ibverbs")]
mod soft_roce;
mod tcp;

use crate::support::{Ran, Scratch};

/// Runs `line`, a shell command that ends in `bucket_sort`, and checks what that has written.
///
/// Between two ranks each message is some 160 KB long, and between four some 40 KB.
#[track_caller]
fn sorts(line: &str) -> Ran {
    let scratch = Scratch::new();
    let keys: Vec<i64> = (0..80_000).map(|n| n * 48_271 % 80_021 - 40_000).collect();
    let lines = |keys: &[i64]| keys.iter().map(|key| format!("{key}\n")).collect::<String>();
    scratch.write("keys", lines(&keys));
    let command = scratch.shell(&format!("{line} --reps 1 --input keys --output sorted"));
    // Long enough for an emulated CPU.
    let ran = command.timeout(std::time::Duration::from_secs(300)).succeeds();
    let mut sorted = keys;
    sorted.sort_unstable();
    assert!(scratch.read("sorted") == lines(&sorted), "{ran}");
    ran
}

/// Asserts that stderr is one line, with each of `phrases`.
#[track_caller]
fn assert_one_notice(ran: &Ran, phrases: &[&str]) {
    assert_eq!(ran.stderr.lines().count(), 1, "{ran}");
    assert!(phrases.iter().all(|phrase| ran.stderr.contains(phrase)), "{ran}");
}
