//! `lab bugs`, which is also the test of each report for a Rust program.

use serde_json::Value;

use crate::support::Scratch;

#[test]
fn each_program_of_the_gallery_gets_its_report_with_its_own_lines() {
    let gallery = [
        ("receive-first", false, "is in recv at labs/lab/bugs/gallery/receive_first.rs:7"),
        ("large-sends", false, "eager limit"),
        ("flood", false, "eager credit"),
        ("wrong-tag", false, "asks for tag 8"),
        ("one-too-many", false, "from any rank"),
        ("early-wait", false, "and for a receive of up to 80 bytes from rank 1 with tag 2"),
        ("lone-collective", false, "rank 1 never entered"),
        ("never-received", false, "with tag 3"),
        ("lost-request", false, "with tag 99"),
        ("small-sends", true, "no eager buffering"),
        ("wrong-type", true, "wrong_type.rs:9,\n    receives it as 3 x f32"),
        ("wrong-order", true, "reduces with max"),
        ("two-roots", true, "names rank 1 as the root"),
    ];
    let scratch = &Scratch::new();
    let known = scratch.command("lab bugs no-such-bug").fails_saying(&[]).stderr;
    assert!(
        known.contains(&format!("the bugs are {}\n", gallery.map(|it| it.0).join(", "))),
        "{known}"
    );
    std::thread::scope(|scope| {
        for (bug, needs_check, phrase) in gallery {
            scope.spawn(move || {
                let ran = scratch.command("lab bugs --format json").arg(bug).succeeds();
                let found: Value = ran.stdout.parse().unwrap();
                assert_eq!(found["shown"], true, "{ran}");
                assert_eq!(found["tables"]["bugs"][0]["needs_check"], needs_check, "{ran}");
                let text = found["texts"][bug.replace('-', "_")].as_str().unwrap();
                assert!(text.contains(phrase), "expected {phrase:?} in {text}");
            });
        }
    });
}
