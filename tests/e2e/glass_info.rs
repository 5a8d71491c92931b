//! `glass info` and `glass doctor`: what the runtime has, and what this machine has.

use serde_json::Value;

use crate::support::{Scratch, programs_folder};

#[test]
fn grep_for_btl_gives_one_line_for_each() {
    let ran = Scratch::new().shell("glass info | grep btl").succeeds();
    let names: Vec<_> =
        ran.stdout.lines().filter_map(|line| line.split_whitespace().nth(2)).collect();
    assert_eq!(names, ["self", "sm", "tcp", "openib"], "{ran}");
    assert!(ran.stdout.contains("vader"), "{ran}");
}

#[test]
fn a_parameter_shows_its_value_source_and_help() {
    let scratch = Scratch::new();
    scratch.write(".glassmpi/mca-params.conf", "\u{feff}btl_tcp_eager_limit = 1k\r\n");
    let shown = |words: &str, variables: &[(&str, &str)]| {
        let command = scratch.command(&format!("glass info --param btl tcp --format json {words}"));
        let command =
            variables.iter().fold(command, |command, (name, value)| command.env(name, value));
        let rows: Vec<Value> = serde_json::from_str(&command.succeeds().stdout).unwrap();
        let row = rows.iter().find(|row| row["name"] == "btl_tcp_eager_limit").unwrap();
        assert!(row["help"].as_str().unwrap().contains("longest message"));
        format!("{} from {}", row["value"], row["source"])
    };
    let theirs = ("OMPI_MCA_btl_tcp_eager_limit", "2k");
    let ours = ("GLASS_MCA_btl_tcp_eager_limit", "3k");
    for (found, value, source) in [
        (shown("", &[]), "1k", "mca-params.conf"),
        (shown("", &[theirs]), "2k", "OMPI_MCA"),
        (shown("", &[theirs, ours]), "3k", "GLASS_MCA"),
        (shown("-mca btl_tcp_eager_limit 4k", &[ours]), "4k", "command line"),
    ] {
        assert!(found.contains(value) && found.contains(source), "{found}");
    }
    let text = scratch.command("glass info --param btl vader").succeeds();
    assert!(text.stdout.contains("btl_sm_eager_limit = "), "{text}");
}

#[test]
fn a_misspelt_component_gets_the_nearest_name() {
    let scratch = Scratch::new();
    let info = |words| scratch.command("glass info --param").args(words);
    info(["btl", "tpc"]).fails_saying(&["did you mean \"tcp\"", "vader"]);
    info(["blt", "all"]).fails_saying(&["did you mean \"btl\""]);
}

#[test]
fn the_doctor_finds_a_foreign_mpirun_a_forgotten_setting_and_a_limit() {
    let scratch = Scratch::new();
    let examine = |before: &str| {
        let ran = scratch.shell(&format!("{before} glass doctor --format json")).succeeds();
        serde_json::from_str::<Vec<Value>>(&ran.stdout).unwrap()
    };
    let finding = |findings: &[Value], check: &str| {
        let row = findings.iter().find(|row| row["check"] == check).unwrap();
        format!("{} {} {}", row["status"].as_str().unwrap(), row["found"], row["advice"])
    };
    let healthy = examine("");
    assert!(finding(&healthy, "mpirun").starts_with("ok"), "{healthy:?}");
    assert!(finding(&healthy, "parameters").starts_with("ok"), "{healthy:?}");

    let foreign = scratch.script("bin/mpirun", "true");
    let ill = examine("ulimit -f 1024; OMPI_MCA_btl=self,tcp");
    let mpirun = finding(&ill, "mpirun");
    assert!(
        mpirun.starts_with("warning") && mpirun.contains(foreign.to_str().unwrap()),
        "{mpirun}"
    );
    assert!(mpirun.contains(programs_folder().to_str().unwrap()), "{mpirun}");
    assert!(finding(&ill, "parameters").contains("self,tcp"), "{ill:?}");
    assert!(finding(&ill, "shared_memory").contains("ulimit -f unlimited"), "{ill:?}");
}
