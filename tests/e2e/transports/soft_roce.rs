//! `openib` on a real verbs device. `tests/rigs/check-soft-roce` makes the devices: `rxe0`, which is
//! active, and `rxe2`, which is down.

use super::{assert_one_notice, sorts};
use crate::support::Scratch;

/// Root is exempt from `ulimit -l` unless it gives this capability up.
const UNPRIVILEGED: &str = "setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock";

/// One rank a node, so that the choice is between `openib` and `tcp`.
const TWO_NODES: &str = "mpirun -np 2 --virtual-nodes 2 --report transports";

#[test]
#[ignore = "needs the Soft-RoCE rig"]
fn it_sorts_alone_within_the_usual_limit_on_locked_memory() {
    let mpirun = format!("{UNPRIVILEGED} mpirun -np 4 -mca btl openib --report transports");
    let ran = sorts(&format!("ulimit -l 8192; {mpirun} bucket_sort"));
    assert!(ran.stdout.contains("rxe0:1 (RoCE)") && !ran.stdout.contains("emulated"), "{ran}");
    assert_eq!(ran.stderr, "");
    println!("{ran}");
}

#[test]
#[ignore = "needs the Soft-RoCE rig"]
fn it_is_the_default_between_nodes_and_can_get() {
    let ran = sorts(&format!("{TWO_NODES} -mca btl_openib_rendezvous get bucket_sort"));
    assert!(ran.stdout.contains("rxe0:1 (RoCE)") && ran.stderr.is_empty(), "{ran}");
}

#[test]
#[ignore = "needs the Soft-RoCE rig"]
fn too_little_locked_memory_gives_a_slower_path_or_the_size_that_is_needed() {
    let mpirun = format!("{UNPRIVILEGED} mpirun -mca btl openib");
    let ran =
        sorts(&format!("ulimit -l 300; {mpirun} -np 2 -mca btl_openib_credits 2 bucket_sort"));
    assert!(ran.stderr.contains("in fragments"), "{ran}");
    assert!(ran.stderr.contains("`ulimit -l` allows 300 KiB"), "{ran}");

    for limit in [0, 64, 1024] {
        let line = format!("ulimit -l {limit}; {mpirun} -np 4 bucket_sort 100");
        let allows = format!("`ulimit -l` allows {limit} KiB");
        Scratch::new().shell(&line).fails_saying(&["rxe0:1", &allows, "KiB is needed"]);
    }
}

#[test]
#[ignore = "needs the Soft-RoCE rig"]
fn a_bad_device_port_or_gid_is_named() {
    for (setting, phrases) in [
        ("if_include rxe9", ["\"rxe9\" is not known", "rxe0:1"]),
        ("if_include rxe0:2", ["\"rxe0:2\" is not known", "rxe0:1"]),
        ("if_include rxe2", ["port rxe2:1 is down", "cannot reach rank"]),
        ("gid_index 9", ["port rxe0:1 cannot be opened", "1 is ::ffff:10.0.0.1"]),
    ] {
        let line =
            format!("mpirun -np 2 -mca btl self,openib -mca btl_openib_{setting} bucket_sort");
        Scratch::new().command(&line).fails_saying(&phrases);
    }
}

#[test]
#[ignore = "needs the Soft-RoCE rig"]
fn a_build_without_the_feature_says_so_once() {
    let program = std::env::var("SORT_WITHOUT_IBVERBS").unwrap();
    let ran = sorts(&format!("{TWO_NODES} '{program}'"));
    assert_one_notice(&ran, &["rxe0:1 is active", "--features ibverbs"]);
}
